"""Rank counts: screen a tile, fold it into counts, and settle the pairs that the screen leaves open.

A task is a block of rows against a slab of items, and tasks' counts add.
"""

import math
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import by_kind
from fastmetrics.backends.cpu.collectors.fold import Windows
from fastmetrics.backends.cpu.collectors.rank_counts import RankCounts
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import PairScorer, matrix_tile
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.chains import ScreenChain
from fastmetrics.backends.cpu.screens.repeats import Repeats
from fastmetrics.backends.cpu.sorting import sort_lists
from fastmetrics.backends.screening import policy
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Matrix, Scores, TrueScores, row_blocks
from fastmetrics.primitives.run import Run, spans

MOST_SETTLED = 1 / 24
"""The share of the pairs at which settling costs about as much as the next screen does."""
MAX_MATRIX_TILE_ITEMS = 2**16
MAX_TILE_ITEMS = 4096
MAX_TILE_PRODUCTS = 2**20
MAX_BLOCK_ROWS = 4096
MAX_BLOCK_TARGETS = 2**19
KIND_BLOCK_BYTES = 2**24
LEAST_THREAD_ROWS = 256
"""A thread whose memory holds fewer rows than this spends its time preparing items."""


class _Tiling(NamedTuple):
    tasks: list[tuple[slice, slice]]
    tile_shape: tuple[int, int]
    fill: Callable[[RankCounts, slice], Iterator[float]]
    run: Run


def count_ahead(
    scores: Scores, targets: ItemLists, target_scores: TrueScores, skipped: ItemLists, removed: Ints | None, run: Run
) -> Ahead:
    ordered = sort_lists(targets, target_scores, run.part(0))
    best_first = ItemLists(targets.starts, ordered.items)
    counts = np.zeros((3, len(target_scores)), np.int64)
    lock = threading.Lock()
    if 0 in scores.shape:
        return Ahead(ordered.order, *counts)
    if isinstance(scores, Embeddings) and (repeats := Repeats.find(scores, run)):
        copies = by_kind.Copies(repeats.kinds, len(repeats.distinct), removed)
        row_bytes = by_kind.BYTES_PER_ENTRY * (len(repeats.distinct) + targets.lengths + skipped.lengths)
        for rows in row_blocks(row_bytes, min(run.host_memory // 2, KIND_BLOCK_BYTES)):
            entries = targets.entries(rows)
            lists = best_first.take_rows(rows), ordered.scores[entries], skipped.take_rows(rows)
            counts[:, entries] = copies.count_ahead(repeats.table(scores.take_rows(rows)), *lists)
            run.advance((rows.stop - rows.start) / scores.shape[0])
        return Ahead(ordered.order, *counts)

    def work(task: tuple[slice, slice]) -> Iterator[float]:
        rows, items = task
        entries = targets.entries(rows)
        block = scores.take_rows(rows), best_first.take_rows(rows), ordered.scores[entries], skipped.take_rows(rows)
        collector = RankCounts(*block, removed, tiling.tile_shape, tiling.run)
        yield from tiling.fill(collector, items)
        found = collector.counts()
        with lock:
            counts[:, entries] += found

    if isinstance(scores, Matrix):
        tiling = _tile_matrix(scores, targets, run)
        run_tasks(work, tiling.tasks, tiling.run)
    else:
        scores = prepare(scores, run)
        tiling = _tile_embeddings(scores, targets, run)
        with blas_threads(1):
            run_tasks(work, tiling.tasks, tiling.run)
    return Ahead(ordered.order, *counts)


def _tile_matrix(matrix: Matrix, targets: ItemLists, run: Run) -> _Tiling:
    rows, items = matrix.shape
    work = items + 64 * targets.lengths
    share = max(int(work.sum()) // (4 * run.threads) + items, tiles.MIN_THREAD_ELEMENTS)
    tasks = [(block, slice(0, items)) for block in row_blocks(work, min(share, tiles.MAX_STEP_ELEMENTS))]

    tile_items = min(items, MAX_MATRIX_TILE_ITEMS, max(run.thread_memory // 256, LANES))
    if matrix.has_wide_integers or not tiles.in_place(matrix.values):
        tile_rows = min(tiles.MAX_COPY_ELEMENTS, run.thread_memory // 32) // tile_items
    else:  # part of a row is contiguous where part of several rows is not
        tile_rows = rows if tile_items == items else 1
    return _Tiling(tasks, (tile_rows, tile_items), _count_matrix, run)


def _count_matrix(collector: RankCounts, slab: slice) -> Iterator[float]:
    """A matrix is its own screen: its entries are rounded to float32, which keeps their order or makes them equal."""
    matrix = collector.scores
    rows, items = matrix.shape
    tile_rows, tile_items = collector.tile_shape
    dtype = tiles.float_type(matrix.values)
    with np.errstate(over="ignore"):
        edges = collector.target_scores.astype(np.float64, copy=False).astype(np.float32)
    exact = dtype is np.float32 and np.array_equal(edges, collector.target_scores)
    collector.windows = Windows(edges, edges, np.empty(rows, dtype), np.ones(rows, dtype), exact)
    for columns in spans(slab.stop, tile_items, slab.start):
        addends = collector.addends(columns, 0.0, dtype)
        for span in spans(rows, tile_rows):
            tile, collector.windows.gain[span] = matrix_tile(matrix, span, columns)
            collector.fold(tile, span.start, columns.start, addends)
            yield tile.size / (rows * items)


def _tile_embeddings(scores: Embeddings, targets: ItemLists, run: Run) -> _Tiling:
    """Half of a thread's memory is for its rows, and half for its tiles."""
    rows, items = scores.shape
    width = padded_width(scores.width)
    run = costs.with_useful_threads(run, costs.screening(rows, items, width) + costs.LISTED_MATCH * len(targets.items))
    rough_row_bytes = 8 * width + PairScorer.bytes_per_row(scores)  # the finest screen's
    run = run.with_threads_of(2 * min(rows, LEAST_THREAD_ROWS) * rough_row_bytes)
    is_one_block = len(_tall_blocks(rough_row_bytes, targets, run)) == 1 and not Centred.of(scores).has_other_rows
    chain = ScreenChain.of("ranks", scores, run, keeps=not is_one_block)
    run = run.reserving(chain.kept_bytes)
    blocks = _tall_blocks(chain.bytes_per_row + PairScorer.bytes_per_row(scores), targets, run)

    slabs = _slabs(scores, len(blocks), run)
    tile_memory = run.thread_memory // 4
    in_cache = min(max(2**18 // width, 1024), MAX_TILE_ITEMS)
    if scores.products is not None:  # only they are read, so a few rows take long tiles
        in_cache = max(in_cache, MAX_MATRIX_TILE_ITEMS // rows)
    tile_items = max(1, min(items, in_cache, tile_memory // (8 * width + RankCounts.BYTES_PER_TILE_ITEM)))
    tile_rows = max(1, min(MAX_TILE_PRODUCTS, tile_memory // 8, 2**31 // width) // tile_items)
    tasks = [(block, slab) for block in blocks for slab in slabs]
    return _Tiling(tasks, (tile_rows, tile_items), partial(_count_embeddings, chain), run)


def _tall_blocks(row_bytes: int, targets: ItemLists, run: Run) -> list[slice]:
    """As few as fit, so that items are seldom read twice, and of even size."""
    sizes = row_bytes + RankCounts.BYTES_PER_TARGET * (targets.lengths + 2)
    total = int(sizes.sum())
    most = min(run.thread_memory // 2, MAX_BLOCK_ROWS * row_bytes + RankCounts.BYTES_PER_TARGET * MAX_BLOCK_TARGETS)
    count = max(-(-total // max(most, 1)), -(-len(sizes) // MAX_BLOCK_ROWS))
    return list(row_blocks(sizes, total // count + int(sizes.max())))


def _slabs(scores: Embeddings, blocks: int, run: Run) -> list[slice]:
    """Where blocks are few, the items are cut too, until every thread has its share."""
    rows, items = scores.shape
    count = 1
    if run.threads > 1 and blocks < 4 * run.threads:
        count = run.threads // math.gcd(blocks, run.threads)
        if items > count * 2**17:
            count *= 4
    least_items = 64 * tiles.MIN_THREAD_ELEMENTS // (rows * padded_width(scores.width))
    return list(spans(items, tiles.round_up(max(-(-items // count), least_items), policy.PROBED_ITEMS)))


def _count_embeddings(chain: ScreenChain, collector: RankCounts, slab: slice) -> Iterator[float]:
    return policy.scan(chain.screens, collector, slab, policy.Patience(MOST_SETTLED * collector.scores.shape[0]))
