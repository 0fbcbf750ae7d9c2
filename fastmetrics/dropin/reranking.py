"""``re_ranking``, which torchreid and fast-reid both export."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.run import Run, spans
from fastmetrics.reid.options import KReciprocal
from fastmetrics.reid.reranking import encode, neighbours_needed

BLOCK_PAIRS = 2**21


def re_ranking(
    q_g_dist: ArrayLike, q_q_dist: ArrayLike, g_g_dist: ArrayLike, k1: int = 20, k2: int = 6, lambda_value: float = 0.3
) -> NDArray[np.float32]:
    """The k-reciprocal re-ranking of torchreid and fast-reid.

    Parameters
    ----------
    q_g_dist, q_q_dist, g_g_dist : array
        The distances between the sides, and within each. As in the originals, they are squared first.
    k1, k2 : int, default 20 and 6
        As in `fm.reid.KReciprocal`.
    lambda_value : float, default 0.3
        Share of the original distance.

    Returns
    -------
    numpy.ndarray
        The re-ranked queries x gallery distances.

    Examples
    --------
    >>> from fastmetrics.dropin.torchreid import re_ranking
    >>> re_ranking([[0.9, 0.1]], [[0.0]], [[0.0, 0.8], [0.8, 0.0]], k1=1, k2=1).argmin(axis=1)
    array([1])
    """
    method = KReciprocal(k1, k2, lambda_value)
    pooled = _Pooled(q_g_dist, q_q_dist, g_g_dist)
    queries, items = pooled.between.shape
    final = np.empty((queries, items), np.float32)
    if not final.size:
        return final
    count = queries + items
    others = np.empty((count, neighbours_needed(method, count)), np.int64)
    largest = np.empty(count)
    for rows in pooled.blocks():
        squares = pooled.squares(rows)
        largest[rows] = squares.max(axis=1)
        if not np.isfinite(largest[rows]).all():
            raise InputError("the distances have NaN or infinity; check the model's output")
        np.fill_diagonal(squares[:, rows], np.inf)
        others[rows] = _least(squares, others.shape[1])
    largest[largest == 0] = 1

    def distances_of(lists: ItemLists) -> Floats:
        return pooled.listed_squares(lists) / largest[lists.owners()]

    def fill(backend: Backend, run: Run) -> None:
        codes = encode(backend, run, method, others, distances_of, (np.arange(queries), np.arange(queries, count)))
        first = 0
        while first < queries:
            rest = slice(first, min(first + max(BLOCK_PAIRS // items, 1), queries))
            lists, similarities = backend.overlaps(codes, rest, None, BLOCK_PAIRS, run)
            rows = slice(first, first + len(lists.lengths))
            block = np.square(pooled.between[rows], dtype=np.float64) * (method.mix / largest[rows, None])
            block += 1 - method.mix
            block[lists.owners(), lists.items] -= (1 - method.mix) * similarities
            final[rows] = block
            first = rows.stop

    dispatch.call("Ranking", None, fill, {})
    return final


class _Pooled:
    """The square matrix that the three would make. The originals read a row of it from its column."""

    def __init__(self, *given: ArrayLike) -> None:
        names = "q_g_dist", "q_q_dist", "g_g_dist"
        self.between, of_queries, of_items = (
            arrays.to_host(arrays.numbers(value, name, axes="rows x columns", host=True))
            for value, name in zip(given, names, strict=True)
        )
        queries, items = self.between.shape
        if (of_queries.shape, of_items.shape) != ((queries, queries), (items, items)):
            raise InputError(
                f"q_g_dist has shape {self.between.shape}, so q_q_dist and g_g_dist must have {(queries, queries)} and "
                f"{(items, items)}, not {of_queries.shape} and {of_items.shape}"
            )
        self._queries = queries
        self._count = queries + items
        self._quarters = (of_queries.T, self.between), (self.between.T, of_items.T)

    def blocks(self) -> list[slice]:
        """Of rows that are all queries, or all items."""
        length = BLOCK_PAIRS // self._count
        return [*spans(self._queries, length), *spans(self._count, length, self._queries)]

    def squares(self, rows: slice) -> Floats:
        is_item = rows.start >= self._queries
        own = slice(rows.start - is_item * self._queries, rows.stop - is_item * self._queries)
        block = np.empty((rows.stop - rows.start, self._count))
        block[:, : self._queries], block[:, self._queries :] = (quarter[own] for quarter in self._quarters[is_item])
        with np.errstate(over="ignore"):
            return np.square(block, out=block)

    def listed_squares(self, lists: ItemLists) -> Floats:
        rows, columns = lists.owners(), lists.items
        found = np.empty(len(rows))
        for row_side, column_side in np.ndindex(2, 2):
            inside = ((rows >= self._queries) == row_side) & ((columns >= self._queries) == column_side)
            at = rows[inside] - row_side * self._queries, columns[inside] - column_side * self._queries
            found[inside] = self._quarters[row_side][column_side][at]
        return np.square(found)


def _least(values: Floats, k: int) -> NDArray[np.int64]:
    """Each row's k least columns in order, with the lower column first among equals."""
    rows, columns = np.nonzero(values <= np.partition(values, k - 1, axis=1)[:, k - 1, None])
    ranked = columns[np.lexsort((values[rows, columns], rows))]
    return ranked[np.searchsorted(rows, np.arange(len(values)))[:, None] + np.arange(k)]
