"""Each job on a GPU: its input, our call, and the plain torch for it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import fastmetrics as fm
from benchmarks.gpu import plain
from benchmarks.gpu.inputs import VOID, Inputs, Tensors


class Case(NamedTuple):
    name: str
    title: str
    inputs: Callable[[Inputs], Tensors]
    ours: Callable[..., Any]
    plain: Callable[..., Any]
    tolerance: float = 0.0
    """The mean difference allowed between plain torch's values and ours."""
    least_gain: float = 1.0
    """The target, in times the speed of plain torch."""
    rounding: float = 0.0
    """The share by which the CPU's values may differ. It is 0 for all that is made of counts and ranks."""


def reid(*given: Any) -> Any:
    return fm.reid.from_embeddings(*given).ap


def accept_rate(*given: Any) -> float:
    return fm.verification.from_embeddings(*given[:4], far=0.001).tar[0.001]


def best_scores(users: Any, items: Any) -> Any:
    return fm.recsys.top_k(users, items, 20)[1]


def ndcg(*given: Any) -> Any:
    return fm.recsys.from_embeddings(*given, k=20).per_user["ndcg"][20]


def confusion_updates(pred: Any, target: Any) -> Any:
    accumulator = fm.confusion.Accumulator(10)
    for guess, truth in zip(pred.split(256), target.split(256), strict=True):
        accumulator.update(target=truth, pred=guess)
    return accumulator.compute().matrix


def top_5_updates(scores: Any, target: Any) -> float:
    accumulator = fm.topk.Accumulator(5)
    for batch in zip(scores.split(256), target.split(256), strict=True):
        accumulator.update(*batch)
    return accumulator.compute().accuracy[5]


def auc(scores: Any, target: Any) -> Any:
    return fm.roc.from_scores(scores, target).per_class_auc


def generative(metrics: str, *sets: Any) -> list[float]:
    return list(fm.generative.from_features(*sets, metrics=metrics).flat().values())


CASES = [
    Case("reid-large", "Re-ID, 3,368 x 515,913 x 512", lambda make: make.market(500_000), reid, plain.reid, 1e-4, 3),
    Case(
        "reid-large-untrained",
        "The same, untrained model",
        lambda make: make.market(500_000, np.inf),
        reid,
        plain.reid,
        1e-4,
    ),
    Case("reid", "Re-ID, 3,368 x 15,913 x 512", Inputs.market, reid, plain.reid, 1e-4),
    Case("reid-ten-classes", "The same, 10 identities", Inputs.ten_classes, reid, plain.reid, 1e-4),
    Case(
        "reid-distances",
        "Re-ID, 3,368 x 15,913 distances",
        Inputs.market_distances,
        lambda *given: fm.reid.from_distances(*given).ap,
        plain.reid_of_distances,
        1e-4,
    ),
    Case("verification", "TAR, 3,368 x 15,913 x 512", Inputs.market, accept_rate, plain.accept_rate, 1e-4),
    Case(
        "top-k",
        "Top 20, 10,000 x 1,000,000 x 64",
        lambda make: make.factors(10_000, 10**6),
        best_scores,
        plain.best_scores,
        1e-4,
        3,
    ),
    Case(
        "top-k-few",
        "The same for 256 users",
        lambda make: make.factors(256, 10**6),
        best_scores,
        plain.best_scores,
        1e-4,
    ),
    Case(
        "recsys",
        "NDCG@20, 29,858 x 40,981 x 64",
        lambda make: make.interactions(29_858, 40_981),
        ndcg,
        plain.ndcg,
        1e-4,
    ),
    Case(
        "recsys-scores",
        "NDCG@20, 8,192 x 40,981 scores",
        lambda make: make.interaction_scores(8192, 40_981),
        lambda *given: fm.recsys.from_scores(*given, k=20).per_user["ndcg"][20],
        plain.ndcg_of_scores,
        1e-4,
    ),
    Case(
        "confusion",
        "Confusion, 500 x 1,024 x 2,048 uint8 masks",
        lambda make: make.masks(500),
        lambda target, pred: (
            fm.confusion.from_labels(target=target, pred=pred, num_classes=19, ignore_index=VOID).matrix
        ),
        plain.confusion,
    ),
    Case(
        "confusion-logits",
        "Confusion, 8 x 19 x 1,024 x 2,048 logits",
        lambda make: make.mask_logits(8),
        lambda target, logits: fm.confusion.from_scores(logits, target, ignore_index=VOID).matrix,
        plain.confusion,
    ),
    Case(
        "confusion-updates",
        "100 confusion updates of 256 labels",
        lambda make: make.labels(25_600, 10),
        confusion_updates,
        plain.confusion_updates,
    ),
    Case(
        "multilabel",
        "Several labels, 1,000,000 x 80",
        lambda make: make.binary(10**6, 80),
        lambda *given: fm.confusion.from_scores(*given, multilabel=True).tp,
        plain.true_positives,
    ),
    Case(
        "top-5",
        "Top-5 accuracy, 50,000 x 1,000",
        lambda make: make.logits(50_000, 1000),
        lambda *given: fm.topk.from_scores(*given).accuracy[5],
        plain.top_5,
        1e-9,
    ),
    Case(
        "top-5-updates",
        "100 top-5 updates of 256 x 1,000",
        lambda make: make.logits(25_600, 1000),
        top_5_updates,
        partial(plain.top_5, batch=256),
        1e-9,
    ),
    Case(
        "lanes",
        "Lanes, 2,782 x 200 x 72 x 4",
        lambda make: make.logits(2782, 200, 72, 4),
        lambda *given: list(fm.lanes.from_scores(*given).accuracy.values()),
        plain.lane_accuracy,
        1e-9,
    ),
    Case("auc", "AUC of 10,000,000 scores", lambda make: make.binary(10**7), auc, plain.auc, 1e-6),
    Case(
        "auc-classes",
        "AUC of 50,000 x 1,000 scores",
        lambda make: make.probabilities(50_000, 1000),
        auc,
        plain.auc,
        1e-6,
    ),
    Case(
        "rprecision",
        "R-precision, 30,000 x 100 x 256",
        Inputs.captions,
        lambda *given: fm.rprecision.from_candidates(*given).hits,
        plain.caption_hits,
        1e-3,
    ),
    Case(
        "frechet",
        "FID from 2,048 x 2,048 statistics",
        Inputs.statistics,
        lambda *given: fm.fid.from_stats(given[:2], given[2:]).value,
        plain.frechet,
        1e-6,
        rounding=1e-7,
    ),
    Case(
        "fid",
        "FID, 50,000 a side x 2,048",
        lambda make: make.features(50_000),
        lambda *sets: fm.fid.from_features(*sets).value,
        plain.fid,
        1e-6,
        rounding=1e-7,
    ),
    Case(
        "kid",
        "KID, 100 subsets of 1,000 x 2,048",
        lambda make: make.features(10_000),
        partial(generative, "kid"),
        plain.kid,
        1e-3,
        rounding=1e-7,
    ),
    Case(
        "balls",
        "Precision, recall, density and coverage, 10,000 a side x 2,048",
        lambda make: make.features(10_000),
        partial(generative, "prdc"),
        plain.balls,
        1e-3,
    ),
]
