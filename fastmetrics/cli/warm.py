"""``fastmetrics warm``."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import fastmetrics as fm
from fastmetrics.cli import launch, synthetic
from fastmetrics.cli.flags import command_of

Jobs = Iterator[Callable[..., Any]]
"""Calls that are large enough to take the paths of real ones. Each type of number has kernels of its own."""


@command_of()
def warm() -> None:
    """Compile the usual CPU kernels now, so that later programs only load them.

    \b
    Example:
      fastmetrics warm
    """
    launch.leave_to_main()
    families = {"Re-ID": _reid, "recommenders": _recsys, "classifiers and masks": _labels, "generative": _generative}
    for name, jobs in families.items():
        began = time.perf_counter()
        for job in jobs(np.random.default_rng(0)):
            job(backend="cpu")
        print(f"{name}: ready after {time.perf_counter() - began:.1f} s", flush=True)


def _reid(rng: np.random.Generator) -> Jobs:
    labels: dict[str, Any] = synthetic.market_labels(rng)
    query_ids, gallery_ids = labels["query_ids"], labels["gallery_ids"]
    query, gallery = synthetic.clustered_embeddings(rng, query_ids, gallery_ids)
    yield partial(fm.reid.from_embeddings, query, gallery, **labels)
    yield partial(fm.reid.from_embeddings, query, gallery, **labels, metric="euclidean")
    yield partial(fm.reid.from_embeddings, query, gallery, **labels, rerank=fm.reid.KReciprocal())
    yield partial(fm.reid.from_embeddings, query[:10], gallery[:500], np.arange(10), np.arange(500) % 10)
    yield partial(fm.reid.from_embeddings, query[:500], gallery, np.arange(500) % 10, gallery_ids % 10)
    yield partial(fm.reid.from_distances, 100 - query[:1000] @ gallery.T, query_ids[:1000], gallery_ids)
    yield partial(fm.reid.from_distances, 100 - query[:100] @ gallery.T, np.arange(100) % 4, gallery_ids % 4)
    yield partial(fm.recsys.top_k, query, np.vstack([gallery, -gallery]), 100)
    yield partial(fm.reid.leave_one_out, gallery, gallery_ids)
    yield partial(fm.verification.all_pairs, query, query_ids)
    yield partial(fm.verification.from_scores, query.ravel(), rng.random(query.size) < 0.1, folds=2)
    yield partial(fm.reid.leave_one_out, query[:, :64] > 0, query[:, :21] > 0, metric="hamming")


def _recsys(rng: np.random.Generator) -> Jobs:
    users, items = (rng.standard_normal((rows, 64), np.float32) for rows in (4000, 50_000))
    relevant = rng.integers(0, len(items), len(users))
    yield partial(fm.recsys.from_embeddings, users, items, relevant, k=20)
    yield partial(fm.recsys.from_embeddings, users, items, relevant, k=20, auc=True)
    yield partial(fm.recsys.top_k, users, items, 20)
    yield partial(fm.recsys.top_k, users[:8], items, 20)
    yield partial(fm.recsys.from_scores, users[:256] @ items.T, relevant[:256], k=20)


def _labels(rng: np.random.Generator) -> Jobs:
    for classes in (10, 1000):
        target = rng.integers(0, classes, 10_000)
        for dtype in (np.float32, np.float64):
            scores = rng.dirichlet(np.ones(classes), len(target)).astype(dtype)
            yield partial(fm.classification.from_scores, scores, target)
            yield partial(fm.roc.from_scores, scores[:, 0], target == 0, sample_weight=target + 1)
            yield partial(fm.roc.from_scores, scores.ravel(), rng.random(scores.size) < 0.1)
    masks = rng.integers(0, 20, (2, 4, 512, 512))
    for target, pred in (masks, masks.astype(np.uint8)):
        yield partial(fm.confusion.from_labels, target=target, pred=pred, num_classes=20)
        yield partial(fm.confusion.from_labels, target=target, pred=pred, num_classes=20, per_image=True)
    regions = (masks[:, :, :16, :16] % 4).repeat(32, axis=2).repeat(32, axis=3)
    for target, pred in (regions, regions.astype(np.uint8)):
        yield partial(fm.segmentation.from_masks, target=[target], pred=[pred], metrics=["surface", "objects"])
    yield partial(fm.roc.from_batches, lambda: [(masks[0].astype(np.float32), regions[0] == 1)], regions=True)
    yield partial(fm.confusion.from_scores, rng.standard_normal((4, 20, 512, 512), np.float32), masks[0])


def _generative(rng: np.random.Generator) -> Jobs:
    real, generated = rng.standard_normal((2, 4000, 512), np.float32)
    yield partial(fm.generative.from_features, real, generated, kid_subsets=2)
    yield partial(fm.rprecision.from_embeddings, real, generated)
