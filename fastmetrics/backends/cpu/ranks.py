"""Rank counts: screen a tile, fold it into counts, and settle the pairs that the screen leaves open.

A task is a block of rows against a slab of items, and tasks' counts add. Embeddings start on the fastest screen and
move to a more precise one when settling costs more than that would.
"""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors import fold
from fastmetrics.backends.cpu.collectors.fold import Tally, Windows, fold_row
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.runtime.vectors import store
from fastmetrics.backends.cpu.scores import PairScorer, matrix_tile
from fastmetrics.backends.cpu.screens.centring import Centred, CentredQueries
from fastmetrics.backends.cpu.screens.floats import MAX_INT16_WIDTH, FloatScreen, Int16Screen
from fastmetrics.backends.cpu.screens.integer_products import HAS_INT16, PANEL, STRIP, Words, int16_strip
from fastmetrics.backends.cpu.sorting import Sorted, sort_lists
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Matrix, Scores, TrueScores, row_blocks
from fastmetrics.primitives.run import Run, spans

SCREENS = (np.int16, np.float32, np.float64) if HAS_INT16 else (np.float32, np.float64)
MOST_SETTLED = 1 / 24
"""The share of a tile's pairs at which settling costs about as much as the next screen does."""
MAX_MATRIX_TILE_ITEMS = 2**16
MAX_BLOCK_ROWS, MAX_BLOCK_TARGETS = 4096, 2**19
PANELS_BYTES = 2**19
"""A tile of int16 items stays in L2 while the queries stream past."""


def count_ahead(
    scores: Scores, targets: ItemLists, target_scores: TrueScores, skipped: ItemLists, removed: Ints | None, run: Run
) -> Ahead:
    ordered = sort_lists(targets, target_scores, run.part(0))
    counts, lock = np.zeros((3, len(target_scores)), np.int64), threading.Lock()
    if 0 in scores.shape:
        return Ahead(ordered.order, *counts)
    centred = Centred(scores, run.part(0)) if isinstance(scores, Embeddings) else None

    def work(task: tuple[slice, slice]) -> Iterator[float]:
        rows, items = task
        entries = targets.entries(rows)
        block = _Block(scores, rows, targets, ordered, skipped, removed, run)
        yield from _count_matrix(block, items) if centred is None else _count_embeddings(block, items, centred)
        found = block.counts()
        with lock:
            counts[:, entries] += found

    if centred is None:
        run_tasks(work, _matrix_tasks(scores, targets, run), run)
    else:
        with blas_threads(1):
            run_tasks(work, _embedding_tasks(centred, targets, run), run)
    return Ahead(ordered.order, *counts)


class _Block:
    """One task's rows, with their tally."""

    tally: Tally

    def __init__(
        self,
        scores: Scores,
        rows: slice,
        targets: ItemLists,
        ordered: Sorted,
        skipped: ItemLists,
        removed: Ints | None,
        run: Run,
    ) -> None:
        self.rows, self.run, self.scores = rows, run, scores.take_rows(rows)
        self.targets = ItemLists(targets.starts, ordered.items).take_rows(rows)
        self.target_scores = ordered.scores[targets.entries(rows)]
        self._skipped, self._removed = skipped.take_rows(rows), removed
        self._scorer = PairScorer(self.scores, run)

    def start(self, tile_items: int) -> None:
        self.tally = Tally.start(self.targets, self._skipped, 2 * STRIP * min(tile_items, 2**12) + 2 * tile_items)

    def addends(self, items: slice, values: Floats | float, dtype: Any) -> NDArray[Any]:
        """What `fold_row` takes for a tile of `items`."""
        count = items.stop - items.start
        addends = np.full((2, tiles.round_up(count, max(PANEL, LANES))), np.nan, dtype)
        addends[:, :count] = values
        if self._removed is not None:
            first, stop = np.searchsorted(self._removed, (items.start, items.stop))
            addends[:, self._removed[first:stop] - items.start] = np.nan
        return addends

    def fold(self, tile: Array, first_row: int, first_item: int, addends: Array, windows: Windows) -> int:
        """Count a whole tile, and return how many pairs had to be settled."""
        settled = 0
        while len(tile):
            done, waiting = fold.fold_tile(tile, first_row, first_item, addends, self.tally, windows)
            if waiting == fold.NAN_FOUND:
                raise self._first_nan_error(first_row + done)
            self.settle(first_item, waiting)
            tile, first_row, settled = tile[done:], first_row + done, settled + waiting
        return settled

    def settle(self, first_item: int, waiting: int) -> None:
        if waiting:
            pending = self.tally.pending[:, :waiting]
            true_scores = self._scorer(pending[fold.ROW], pending[fold.COLUMN] + first_item)
            fold.place(true_scores, first_item, self.target_scores, self.tally)

    def counts(self) -> Ints:
        changes = self.tally.changes[:, :-1]
        for kind in changes:
            if kind.any():
                np.cumsum(kind, out=kind)
        return changes

    def _first_nan_error(self, row: int) -> ValueError:
        """An earlier row may have NaN in columns that have not been reached."""
        assert isinstance(self.scores, Matrix)
        values = self.scores.values
        return self.scores.nan_error(next(at for at in range(row + 1) if np.isnan(np.asarray(values[at])).any()))


def _matrix_tasks(scores: Scores, targets: ItemLists, run: Run) -> list[tuple[slice, slice]]:
    _rows, items = scores.shape
    work = items + 64 * targets.lengths
    share = max(int(work.sum()) // (4 * run.threads) + items, tiles.MIN_THREAD_ELEMENTS)
    return [(block, slice(0, items)) for block in row_blocks(work, min(share, tiles.MAX_STEP_ELEMENTS))]


def _count_matrix(block: _Block, slab: slice) -> Iterator[float]:
    matrix = block.scores
    assert isinstance(matrix, Matrix)
    rows, items = matrix.shape
    tile_items = min(items, MAX_MATRIX_TILE_ITEMS, max(block.run.thread_memory // 256, LANES))
    copied = matrix.has_wide_integers or not tiles.in_place(matrix.values)
    tile_rows = min(tiles.MAX_COPY_ELEMENTS, block.run.thread_memory // 32) // tile_items if copied else rows
    dtype = tiles.float_type(matrix.values)
    with np.errstate(over="ignore"):
        edges = block.target_scores.astype(np.float64, copy=False).astype(np.float32)
    exact = dtype is np.float32 and np.array_equal(edges, block.target_scores)
    block.start(tile_items)
    windows = Windows(edges, edges, np.empty(rows, dtype), np.ones(rows, dtype), exact)
    for columns in spans(slab.stop, tile_items, slab.start):
        addends = block.addends(columns, 0.0, dtype)
        # Part of a row is contiguous where part of several rows is not.
        for span in spans(rows, tile_rows if copied or tile_items == items else 1):
            tile, windows.gain[span] = matrix_tile(matrix, span, columns)
            block.fold(tile, span.start, columns.start, addends, windows)
            yield tile.size / (rows * items)


def _embedding_tasks(centred: Centred, targets: ItemLists, run: Run) -> list[tuple[slice, slice]]:
    """Tall blocks, so that items are seldom prepared twice, cut into slabs until every thread has its share."""
    rows, items = centred.scores.shape
    row_bytes = 20 * centred.padded_width + 128
    costs = row_bytes + 64 * targets.lengths
    most = min(run.thread_memory // 2, MAX_BLOCK_ROWS * row_bytes + 64 * MAX_BLOCK_TARGETS)
    count = max(-(-int(costs.sum()) // max(most, 1)), -(-rows // MAX_BLOCK_ROWS))
    blocks = list(row_blocks(costs, int(costs.sum()) // count + int(costs.max())))
    slabs = run.threads // np.gcd(len(blocks), run.threads) if len(blocks) < 4 * run.threads else 1
    if run.threads > 1 and len(blocks) < 4 * run.threads and items > slabs * 2**17:
        slabs *= 4
    least_items = 64 * tiles.MIN_THREAD_ELEMENTS // (rows * centred.padded_width)
    return [(block, slab) for block in blocks for slab in spans(items, max(-(-items // int(slabs)), least_items))]


def _count_embeddings(block: _Block, slab: slice, centred: Centred) -> Iterator[float]:
    queries, rows, width = centred.queries(block.rows), block.scores.shape[0], centred.padded_width
    memory = block.run.thread_memory // 4
    tile_items = min(
        slab.stop - slab.start, 4096, max(PANELS_BYTES // (2 * width), PANEL), max(memory // (8 * width), 1)
    )
    float_items = min(slab.stop - slab.start, max(tile_items, min(1024, memory // (8 * width))))
    float_rows = max(1, min(2**20, memory // 8, 2**31 // width) // float_items)
    block.start(float_items)
    position = slab.start
    for precision in SCREENS:
        if precision is not np.int16:
            steps = _float_steps(
                block, centred, queries, precision, slice(position, slab.stop), float_rows, float_items
            )
        elif width <= MAX_INT16_WIDTH:
            steps = _int16_steps(block, centred, queries, slice(position, slab.stop), tile_items)
        else:
            continue
        for count, settled in steps:
            position += count
            yield count / (slab.stop - slab.start)
            if settled > MOST_SETTLED * rows * count and precision is not SCREENS[-1]:
                break
        if position == slab.stop:
            return


def _windows(block: _Block, queries: CentredQueries, screen: FloatScreen | Int16Screen) -> Windows:
    lengths = block.targets.lengths
    # A bound this wide decides nothing, and capping it keeps infinity minus infinity out of the windows.
    bound = np.repeat(np.where(screen.bound < 4, screen.bound, np.inf), lengths)
    with np.errstate(over="ignore"):
        middles = (block.target_scores - np.repeat(queries.offset, lengths)) / np.repeat(queries.scale, lengths)
    np.clip(middles, -8, 8, out=middles)
    low, high = (middles - bound).astype(np.float32), (middles + bound).astype(np.float32)
    return Windows(low, high, screen.gain, screen.mix, False)


def _tiles_of(slab: slice, tile_items: int) -> Iterator[slice]:
    """A short first tile shows at little cost whether a screen is too coarse for the data."""
    probed = min(slab.start + min(PANEL, tile_items), slab.stop)
    yield slice(slab.start, probed)
    yield from spans(slab.stop, tile_items, probed)


def _float_steps(
    block: _Block, centred: Centred, queries: CentredQueries, dtype: Any, slab: slice, tile_rows: int, tile_items: int
) -> Iterator[tuple[int, int]]:
    """Count the slab from its start, yielding how many items each step counted and how many pairs it settled."""
    screen = FloatScreen(centred, queries, dtype, (tile_rows, tile_items))
    windows = _windows(block, queries, screen)
    for items in _tiles_of(slab, tile_items):
        addends = block.addends(items, centred.addends[items], dtype)
        settled = sum(block.fold(tile, row, items.start, addends, windows) for row, tile in screen.products(items))
        yield items.stop - items.start, settled


def _int16_steps(
    block: _Block, centred: Centred, queries: CentredQueries, slab: slice, tile_items: int
) -> Iterator[tuple[int, int]]:
    """As `_float_steps`."""
    screen = Int16Screen(centred, queries, tile_items)
    windows, products = _windows(block, queries, screen), tiles.aligned((STRIP * (tile_items + PANEL),), np.int32)
    for items in _tiles_of(slab, tile_items):
        addends, panels = block.addends(items, centred.addends[items], np.float32), screen.panels(items)
        count, row, settled = items.stop - items.start, 0, 0
        strip = products[: STRIP * len(panels) * PANEL].reshape(STRIP, -1)
        while row < len(windows.gain):
            row, waiting = _fold_int16(
                screen.queries, row, panels, strip, items.start, count, addends, block.tally, windows
            )
            block.settle(items.start, waiting)
            settled += waiting
        yield count, settled


@kernel
def _fold_int16(
    queries: Words,
    first_row: int,
    panels: Words,
    strip: Words,
    first_item: int,
    count: int,
    addends: Array,
    tally: Tally,
    windows: Windows,
) -> tuple[int, int]:
    """Multiply and count strips of queries until one could overfill `pending`; return the next row and pairs pending.

    `strip` is scratch for six rows of products, which are counted while they are in L1.
    """
    rows, waiting, zero = len(windows.gain), 0, np.int32(0)
    for first in range(first_row, rows, STRIP):
        if waiting + STRIP * count > tally.pending.shape[1]:
            return first, waiting
        top = np.uint64(first)
        six = (top, top + np.uint64(1), top + np.uint64(2), top + np.uint64(3), top + np.uint64(4), top + np.uint64(5))
        for panel in range(len(panels)):
            products = int16_strip(queries, six, (zero, zero, zero, zero, zero, zero), panels, panel)
            for row in range(STRIP):
                store(strip, row * strip.shape[1] + panel * PANEL, products[row])
        for row in range(min(STRIP, rows - first)):
            waiting = fold_row(strip, row, count, first + row, first_item, addends, tally, windows, waiting)
    return rows, waiting
