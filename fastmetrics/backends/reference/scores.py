"""True scores, a row at a time.

``np.vecdot`` sums every pair in the same order. A matrix product does not, so identical items would not tie.
"""

from collections.abc import Iterator

import numpy as np

from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Metric, Scores, TrueScores
from fastmetrics.primitives.run import Run, spans

QUERIES_AT_ONCE = 16
"""They stay in cache while the items stream past."""


def laid_out(rows: Array, run: Run) -> Array:
    return rows


def norms(rows: Array, run: Run) -> Floats:
    rows = np.ascontiguousarray(rows, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.sqrt(np.vecdot(rows, rows))


def norms_and_products(
    items: Array, queries: Array, query_norms: Floats, metric: Metric, run: Run
) -> tuple[Floats, None]:
    return norms(items, run), None


def prepare(scores: Embeddings, run: Run) -> Embeddings:
    return scores


def score_items(scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
    found = [
        next(score_rows(scores.take_rows(row).take_items(lists.items[lists.entries(row)])))
        for row in spans(scores.shape[0], 1)
    ]
    return np.concatenate(found) if found else np.zeros(0)


def score_rows(scores: Scores) -> Iterator[TrueScores]:
    """Each row's true scores for all items."""
    return _matrix_rows(scores) if isinstance(scores, Matrix) else _embedding_rows(scores)


def _matrix_rows(matrix: Matrix) -> Iterator[TrueScores]:
    for row in np.asarray(matrix.values):
        if row.dtype.kind in "iu" and row.dtype.itemsize == 8:
            signed = (row - np.uint64(2**63) if row.dtype.kind == "u" else row).astype(np.int64)
            yield ~signed if matrix.lower_is_better else signed
        else:
            yield -row.astype(np.float64) if matrix.lower_is_better else row.astype(np.float64)


def _embedding_rows(embeddings: Embeddings) -> Iterator[TrueScores]:
    items = np.ascontiguousarray(embeddings.items, np.float64)
    for rows in spans(len(embeddings.queries), QUERIES_AT_ONCE):
        queries = np.ascontiguousarray(embeddings.queries[rows], np.float64)
        if embeddings.metric == "euclidean":
            differences = (items - query for query in queries)
            block = np.stack([-np.vecdot(difference, difference) for difference in differences])
        else:
            block = np.vecdot(items[:, None], queries[None]).T
        if embeddings.metric == "cosine":
            block = block / np.outer(embeddings.query_norms[rows], embeddings.item_norms)
        yield from block if embeddings.bias is None else block + embeddings.bias
