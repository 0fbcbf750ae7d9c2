"""True scores of chosen pairs."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.runtime import tiles, transposing
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import convert, decode, load, load_up_to, prefetch, splat, store, total
from fastmetrics.core.arrays import Array, BFloat16, Floats, Ints
from fastmetrics.primitives.ranking import SUMS, Embeddings, ItemLists, Matrix, Scores, TrueScores, row_blocks
from fastmetrics.primitives.run import Run, spans

LOOK_AHEAD = 4
"""Pairs between asking for an item's row and using it."""
TILE_BYTES = 2**19
TILED_PAIRS = 2**18
"""Of one task."""
BYTES_AHEAD = 2**12
"""Short rows are asked for earlier, since the wait for memory is the same."""


@helper
def _terms(a: Any, b: Any, distance: bool) -> Any:
    a, b = convert(decode(a), np.float64), convert(decode(b), np.float64)
    return (a - b) * (a - b) if distance else a * b


@helper
def true_sum(a: Array, a_row: int, b: Array, b_row: int, distance: bool) -> float:
    """The dot product of two `stored` rows, or their squared distance: the one summation that defines a score."""
    width = a.shape[1]
    whole = width & -SUMS
    a_at = a_row * width
    b_at = b_row * width
    sums = splat(0.0, SUMS)
    for column in range(0, whole, SUMS):
        sums += _terms(load(a, a_at + column, SUMS), load(b, b_at + column, SUMS), distance)
    if whole < width:
        rest = width - whole
        sums += _terms(load_up_to(a, a_at + whole, rest, SUMS), load_up_to(b, b_at + whole, rest, SUMS), distance)
    return total(sums)


@helper
def prefetch_row(rows: Array, row: int) -> None:
    """Start fetching up to 1 KiB of a row; the processor follows a longer one by itself."""
    width = rows.shape[1]
    for column in range(0, min(width, 1024 // rows.itemsize), 64 // rows.itemsize):
        prefetch(rows, row * width + column)
    prefetch(rows, row * width + width - 1)


@kernel
def measure_norms(rows: Array, out: Floats) -> None:
    """rows x width -> rows. A NaN or infinite entry reaches the sum, since no term is negative."""
    for row in range(len(rows)):
        out[row] = np.sqrt(true_sum(rows, row, rows, row, False))


@helper
def _widen(queries: Array, row: int, wide: Floats) -> None:
    for column in range(queries.shape[1]):
        wide[0, column] = queries[np.uint64(row), column]


@kernel
def _sum_pairs(
    queries: Floats, rows: Ints, items: Array, columns: Ints, distance: bool, wide: Floats, out: Floats
) -> None:
    """``out[p]`` is the dot product, or minus the squared distance, of query ``rows[p]`` and item ``columns[p]``.

    Pairs come in runs of one query, which is widened once into `wide`, 1 x width.
    """
    ahead = max(LOOK_AHEAD, BYTES_AHEAD // (items.shape[1] * items.itemsize + 64))
    for pair in range(len(out)):
        if pair == 0 or rows[pair] != rows[pair - 1]:
            _widen(queries, rows[pair], wide)
        prefetch_row(items, columns[min(pair + ahead, len(out) - 1)])
        if distance:
            out[pair] = -true_sum(wide, 0, items, columns[pair], True)
        else:
            out[pair] = true_sum(wide, 0, items, columns[pair], False)


@kernel
def _sum_all(queries: Floats, items: Array, distance: bool, out: Floats) -> None:
    """`_sum_pairs` for every pair: `out` is rows x items."""
    for item in range(len(items)):
        for row in range(len(queries)):
            if distance:
                out[row, item] = -true_sum(queries, row, items, item, True)
            else:
                out[row, item] = true_sum(queries, row, items, item, False)


def score_all(scores: Embeddings) -> Floats:
    """The rows x items true scores of a job that is small enough to hold them, and a copy of both sides."""
    sums = np.empty(scores.shape)
    _sum_all(as_floats(scores.queries, np.float64), tiles.stored(scores.items), scores.metric == "euclidean", sums)
    if scores.metric == "cosine":
        sums /= scores.query_norms[:, None] * scores.item_norms
    if scores.bias is not None:
        sums += scores.bias
    return sums


def laid_out(rows: Array, run: Run) -> Array:
    """Otherwise every pass converts its tiles, and gathering rows from columns misses the cache at each value."""
    if tiles.in_place(rows):
        return rows
    is_half = isinstance(rows, np.ndarray) and rows.dtype == np.float16
    dtype = np.dtype(np.float16 if is_half else tiles.float_type(rows))
    if rows.size * dtype.itemsize > run.host_memory // 8:
        return rows
    copy = np.empty(rows.shape, dtype)

    def work(span: slice) -> None:
        tile = rows[span]
        if not transposing.suits(tile):
            copy[span] = tile
        elif tile.dtype == dtype:
            transposing.copy_into(copy[span], tile)
        else:
            copy[span] = tiles.readable(tile, tile.dtype)

    run_tasks(work, tiles.streaming_spans(rows.shape, run, copied=True), run)
    return copy


def as_floats(rows: Array, dtype: DTypeLike) -> NDArray[Any]:
    """`tiles.readable`, but far faster for 16-bit floats."""
    tile = tiles.stored(rows)
    if tile.itemsize == 2:
        decoded = np.empty(tile.size + SUMS, np.float32)
        _decode(tile.reshape(-1), decoded)
        tile = decoded[: tile.size].reshape(tile.shape)
    return tiles.readable(tile, dtype)


@kernel
def _decode(values: Array, out: Array) -> None:
    for at in range(0, len(values), SUMS):
        store(out, at, decode(load_up_to(values, at, len(values) - at, SUMS)))


def norms(rows: Array, run: Run) -> Floats:
    out = np.empty(len(rows))
    if rows.size <= tiles.SMALL_ELEMENTS:
        measure_norms(tiles.stored(rows), out)
        return out
    tasks = tiles.streaming_spans(rows.shape, run, copied=not tiles.in_place(rows))
    run_tasks(lambda span: measure_norms(tiles.stored(rows[span]), out[span]), tasks, run)
    return out


def score_items(scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
    out = np.empty(len(lists.items), np.int64 if isinstance(scores, Matrix) and scores.has_wide_integers else float)

    def work(rows: slice) -> None:
        block = lists.take_rows(rows)
        order = (block.items // tile).astype(np.uint8).argsort(kind="stable") if tile else slice(None)
        scorer = PairScorer(scores.take_rows(rows), run)
        out[lists.entries(rows)][order] = scorer(block.owners()[order], block.items[order])

    tile = _items_of_a_tile(scores, len(out))
    if isinstance(scores, Matrix):  # an entry costs a cache miss, as a short row does
        width = 0
        sizes = 32 * lists.lengths
        most = tiles.MIN_THREAD_ELEMENTS
    else:  # a query costs too, since it is widened
        width = scores.width
        sizes = max(width, 32) * (lists.lengths + 4)
        most = 4 * tiles.MIN_THREAD_ELEMENTS
    shared = costs.with_useful_threads(run, costs.MISSED_CACHE * costs.true_scores(len(out), width))
    if tile:
        sizes, most = 8 * lists.lengths + width, 8 * TILED_PAIRS
    run_tasks(work, list(row_blocks(sizes, min(most, shared.thread_memory // 8))), shared)
    return out


def _items_of_a_tile(scores: Scores, pairs: int) -> int:
    """Long rows that many pairs share are read one cached tile at a time. This is 0 where that would not pay."""
    items = scores.shape[1]
    if isinstance(scores, Matrix) or not 8 * items <= min(pairs, TILED_PAIRS * 2) or not tiles.in_place(scores.items):
        return 0
    row_bytes = scores.width * scores.items.dtype.itemsize
    return (
        max(TILE_BYTES // row_bytes, items // 256 + 1)
        if row_bytes >= 1024 and items * row_bytes > 16 * TILE_BYTES
        else 0
    )


class PairScorer:
    """The true scores of (row, item) pairs, for a block of rows that is small enough to widen to float64."""

    BYTES_PER_PAIR = 32

    def __init__(self, scores: Scores, run: Run) -> None:
        self._scores = scores
        if isinstance(scores, Embeddings):
            self._queries = _readable_queries(scores)
            self._wide = np.empty((1, scores.width))
            copied = min(tiles.MAX_COPY_ELEMENTS, run.thread_memory // 32)
            elements = tiles.MAX_STEP_ELEMENTS if tiles.gathers_in_place(scores.items) else copied
            self._step = elements // self._queries.shape[1]

    @staticmethod
    def bytes_per_row(scores: Embeddings) -> int:
        return 0 if _are_alike(scores) and tiles.in_place(scores.queries) else 8 * scores.width

    def __call__(self, rows: Ints, items: Ints) -> TrueScores:
        scores = self._scores
        if isinstance(scores, Matrix):
            return scores.true_scores(np.asarray(scores.values[rows, items]))
        out = np.empty(len(rows))
        if transposing.suits(scores.items):  # neighbouring items share cache lines
            order = items.argsort()
            out[order] = self._sums(scores, rows[order], items[order], np.empty(len(rows)))
        else:
            self._sums(scores, rows, items, out)
        if scores.metric == "cosine":
            out /= scores.query_norms[rows] * scores.item_norms[items]
        if scores.bias is not None:
            out += scores.bias[items]
        return out

    def _sums(self, scores: Embeddings, rows: Ints, items: Ints, out: Floats) -> Floats:
        for pairs in spans(len(rows), self._step):
            holder, places = tiles.gathered(scores.items, items[pairs])
            _sum_pairs(self._queries, rows[pairs], holder, places, scores.metric == "euclidean", self._wide, out[pairs])
        return out


def _are_alike(scores: Embeddings) -> bool:
    return scores.queries.dtype == scores.items.dtype == np.float32 and type(scores.queries) is not BFloat16


def _readable_queries(scores: Embeddings) -> NDArray[Any]:
    """Each pair of types is another compilation, so all but the commonest are widened."""
    return as_floats(scores.queries, np.float32 if _are_alike(scores) else np.float64)


def matrix_tile(matrix: Matrix, rows: slice, items: slice) -> tuple[NDArray[Any], float]:
    """A `stored` tile, and the sign that makes it the true scores or, for 64-bit integers, their roundings."""
    tile = matrix.values[rows, items]
    if matrix.has_wide_integers:
        return tiles.stored(matrix.true_scores(tile)), 1.0
    return tiles.stored(tile), -1.0 if matrix.lower_is_better else 1.0
