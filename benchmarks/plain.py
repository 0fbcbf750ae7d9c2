"""The few lines of NumPy or torch that people write instead, each in the fastest form that we found."""

from typing import Any

import numpy as np

from fastmetrics.primitives.run import spans

BLOCK_PAIRS = 2**24
"""The plain code works on blocks of rows, which is faster than one large matrix and always fits."""


def average_precisions(
    query: Any, gallery: Any, query_ids: Any, gallery_ids: Any, metric: str = "cosine", stable: bool = False
) -> Any:
    """The product, ``argsort`` and AP. A `stable` sort is for hash codes, whose scores fit NumPy's radix sort."""
    query, gallery = _as_floats(query), _as_floats(gallery)
    if metric == "cosine":  # a query's own norm changes no rank
        factors = -1 / np.sqrt(np.vecdot(gallery, gallery))
    squares = np.vecdot(gallery, gallery) / 2 if metric == "euclidean" else None
    found = []
    for rows in spans(len(query), BLOCK_PAIRS // len(gallery)):
        distances = query[rows] @ gallery.T
        if metric == "cosine":
            distances *= factors
        else:
            np.subtract(0 if squares is None else squares, distances, out=distances)
        order = (2 * distances).astype(np.int16).argsort(axis=1, kind="stable") if stable else distances.argsort(axis=1)
        found.append(precisions_of(gallery_ids[order] == query_ids[rows, None]))
    return np.concatenate(found)


def precisions_of(is_match: Any) -> Any:
    owners, places = is_match.nonzero()
    counts = np.bincount(owners, minlength=len(is_match))
    hits = np.arange(1, len(owners) + 1) - (np.cumsum(counts) - counts)[owners]
    return np.bincount(owners, hits / (places + 1), len(is_match)) / np.where(counts, counts, np.nan)


def best_scores(queries: Any, items: Any, k: int) -> Any:
    """torch's product and ``topk``."""
    import torch

    queries, items = torch.from_numpy(_as_floats(queries)), torch.from_numpy(_as_floats(items))
    blocks = spans(len(queries), max(BLOCK_PAIRS // len(items), 64))
    return torch.cat([(queries[rows] @ items.T).topk(k).values for rows in blocks]).numpy()


def auc(scores: Any, target: Any) -> float:
    """Without ties."""
    positives = np.count_nonzero(target)
    below = target[scores.argsort()].nonzero()[0].sum() - positives * (positives - 1) / 2
    return below / positives / (len(target) - positives)


def _as_floats(rows: Any) -> Any:
    return rows if rows.dtype == np.float64 else rows.astype(np.float32, copy=False)
