"""Evaluators inside other frameworks, beside each framework's own."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.harness import Case, Job, Rival, bare_product, scaled
from fastmetrics.dropin.fastreid import ReidEvaluator
from fastmetrics.primitives.run import spans


def clusters(labels: Any, width: int, noise: float) -> Any:
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((len(labels), width), np.float32)
    centres = rng.standard_normal((labels.max() + 1, width), np.float32)
    for part in spans(len(rows), 10_000):
        rows[part] = noise * rows[part] + centres[labels[part]]
        rows[part] /= np.linalg.norm(rows[part], axis=1, keepdims=True)
    return rows


def metric_learning(scale: float) -> Job:
    """Stanford Online Products' test set, with the k that the host's docs advise for a large set."""
    import torch
    from pytorch_metric_learning.utils import accuracy_calculator

    from fastmetrics.dropin.pytorch_metric_learning import WITHIN_R, AccuracyCalculator

    count = scaled(60_502, scale**0.5, 200)
    labels = np.random.default_rng(1).integers(0, count * 11_316 // 60_502, count)
    rows = clusters(labels, 128, 1.3)

    def by(kind: Any) -> list[float]:
        calculator = kind(include=WITHIN_R, k="max_bin_count")
        return list(calculator.get_accuracy(torch.from_numpy(rows), torch.from_numpy(labels)).values())

    host = Rival("the host", lambda: by(accuracy_calculator.AccuracyCalculator), tolerance=1e-4)
    return Job(lambda: by(AccuracyCalculator), None, bare_product(rows, rows, 0.2), lambda: [host])


def retrieval(scale: float) -> Job:
    """After encoding: the model only looks its rows up."""
    import torch
    from sentence_transformers import util
    from sentence_transformers.sentence_transformer import evaluation

    from fastmetrics.dropin.sentence_transformers import InformationRetrievalEvaluator

    queries, documents = scaled(5000, scale**0.5, 20), scaled(500_000, scale**0.5, 2000)
    topics = np.concatenate([np.arange(queries), np.arange(documents) // 2])
    rows = clusters(topics, 384, 2.0)
    query_texts = {f"q{query}": query for query in range(queries)}
    corpus = {f"d{document}": queries + document for document in range(documents)}
    relevant = {f"q{query}": {f"d{2 * query}", f"d{2 * query + 1}"} for query in range(queries)}

    def evaluator(kind: Any) -> Any:
        made = kind(query_texts, corpus, relevant, score_functions={"cosine": util.cos_sim})
        made.embed_inputs = lambda _, texts, *__, **___: torch.from_numpy(rows[texts[0] : texts[-1] + 1])

        def values() -> list[float]:
            by_metric = made.compute_all_metrics(None)["cosine"]
            return [value for by_cutoff in by_metric.values() for value in by_cutoff.values()]

        return values

    host = Rival("the host", evaluator(evaluation.InformationRetrievalEvaluator), tolerance=1e-4)
    floors = bare_product(rows[:queries], rows[queries:], 0.1)
    return Job(evaluator(InformationRetrievalEvaluator), None, floors, lambda: [host])


def fast_reid_evaluator(scale: float) -> Job:
    """Market-1501 with its 500,000 distractors. The evaluator's own copy of the features counts as input."""
    queries, items = scaled(3368, scale**0.5, 20), scaled(515_913, scale**0.5, 400)
    rng = np.random.default_rng(1)
    ids = np.arange(queries + items)
    known = min(len(ids), 6 * queries)
    ids[:known] = rng.integers(0, queries // 4, known)
    rows, cams = clusters(ids, 512, 2.2), rng.integers(0, 6, len(ids))
    off = SimpleNamespace(ENABLED=False)
    cfg = SimpleNamespace(TEST=SimpleNamespace(METRIC="cosine", ROC=off, AQE=off, RERANK=off))
    evaluator = ReidEvaluator(cfg, queries)
    for batch in spans(len(ids), 128):
        evaluator.process({"targets": ids[batch], "camids": cams[batch]}, rows[batch])
    return Job(lambda: list(evaluator.evaluate().values()), None, bare_product(rows[:queries], rows[queries:], 0.1))


CASES = [
    Case(
        "host-metric-learning",
        "pytorch-metric-learning's AccuracyCalculator, 60,502 x 128",
        metric_learning,
        (("the host", 15),),
        check_scale=None,
    ),
    Case(
        "host-retrieval",
        "sentence-transformers' retrieval evaluator, 5,000 x 500,000 x 384",
        retrieval,
        (("the host", 4),),
        check_scale=None,
    ),
    Case(
        "host-fast-reid",
        "fast-reid's ReidEvaluator, 3,368 x 515,913 x 512",
        fast_reid_evaluator,
        most_megabytes=300,
        check_scale=None,
    ),
]
