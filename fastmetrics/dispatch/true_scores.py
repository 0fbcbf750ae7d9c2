"""True scores in NumPy, with the same bits as the kernels give."""

import numpy as np

from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import SUMS, Embeddings
from fastmetrics.primitives.run import spans

PAIRS_AT_ONCE = 2**11
"""Their partial sums stay in cache."""
GATHERED_VALUES = 2**17


def norms(rows: Array) -> Floats:
    columns = _columns(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(_true_sums(columns, columns, distance=False))


def of_all(scores: Embeddings) -> Floats:
    """rows x items."""
    queries, items = _columns(scores.queries), _columns(scores.items)
    sums = np.empty(scores.shape)
    for rows in spans(len(sums), PAIRS_AT_ONCE // max(len(scores.items), 1)):
        sums[rows] = _true_sums(queries[:, rows, None], items[:, None], distance=scores.metric == "euclidean")
    return _finished(scores, sums, np.arange(len(sums))[:, None], np.arange(len(scores.items)))


def of_pairs(scores: Embeddings, rows: Ints, items: Ints) -> Floats:
    all_queries, all_items = np.asarray(scores.queries), np.asarray(scores.items)
    sums = np.empty(len(rows))
    for pairs in spans(len(rows), GATHERED_VALUES // scores.width):
        sides = _columns(all_queries[rows[pairs]]), _columns(all_items[items[pairs]])
        sums[pairs] = _true_sums(*sides, distance=scores.metric == "euclidean")
    return _finished(scores, sums, rows, items)


def _columns(rows: Array) -> Floats:
    return np.ascontiguousarray(np.asarray(rows).T, np.float64)


def _true_sums(a: Floats, b: Floats, *, distance: bool) -> Floats:
    """Dot products or squared distances along axis 0. Partial sums that would stay 0 are left out."""
    width = len(a)
    lanes = min(SUMS, 2 ** (width - 1).bit_length())
    sums = np.zeros((lanes, *np.broadcast_shapes(a.shape[1:], b.shape[1:])))
    for columns in spans(width, SUMS):
        terms = np.square(a[columns] - b[columns]) if distance else a[columns] * b[columns]
        sums[: len(terms)] += terms
    while half := len(sums) // 2:
        sums = sums[:half] + sums[half:]
    return sums[0]


def _finished(scores: Embeddings, sums: Floats, rows: Ints, items: Ints) -> Floats:
    if scores.metric == "euclidean":
        sums = -sums
    if scores.metric == "cosine":
        sums /= scores.query_norms[rows] * scores.item_norms[items]
    return sums if scores.bias is None else sums + scores.bias[items]
