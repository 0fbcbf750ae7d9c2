"""The best k items of each row: screen into shortlists, then settle those.

A block of rows starts on the fastest screen, and starts over on a more precise one if too many pairs survive. Every
screen gives the same lists.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.cpu.collectors import shortlists
from fastmetrics.backends.cpu.collectors.shortlists import OFFERED, WAITING, Shortlists
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.cpu.screens import int8
from fastmetrics.backends.cpu.screens.centring import Centred, CentredQueries
from fastmetrics.backends.cpu.screens.floats import FloatScreen
from fastmetrics.backends.cpu.screens.integer_products import HAS_INT8, STRIP
from fastmetrics.backends.cpu.sorting import Sorted
from fastmetrics.backends.screening.zero_rows import start_best
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans

SCREENS: tuple[Any, ...] = (np.int8, np.float32, np.float64) if HAS_INT8 else (np.float32, np.float64)
MOST_OFFERED = 1 / 32
"""The share of all pairs at which offering them costs about as much as the next screen does."""
MAX_BLOCK_ROWS = 512
FLOAT_TILE_ITEMS = 1024


def top_k(scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    best_items, best_scores, chosen = start_best(scores, k, skipped)
    items = scores.shape[1]
    if not len(chosen):
        return best_items, best_scores
    centred = Centred(scores, run.part(0))
    screens = [screen for screen in SCREENS if screen is not np.int8 or centred.width <= int8.MAX_WIDTH]
    codes = int8.Int8Items(centred, run.part(0)) if np.int8 in screens else None
    tile_items = max(1, min(FLOAT_TILE_ITEMS, items, run.thread_memory // (32 * centred.padded_width)))
    # Even an exact screen offers about k (1 + ln(items / k)) items a row.
    allowance = 4 * k * (1 + math.log(items / k)) + MOST_OFFERED * items + int8.GROUP

    def work(span: slice) -> Iterator[float]:
        block = chosen[span]
        queries, own = centred.queries(block), skipped.pick_rows(block)
        reported = 0.0
        for screen in screens:
            collector, covered = _Collector(queries.scores, k, own, max(tile_items, int8.GROUP), run), 0.0
            if codes is not None and screen is np.int8:
                steps = codes.scan(queries, collector.lists)
            else:
                steps = _scan_floats(centred, queries, screen, tile_items, collector.lists)
            for share in steps:
                collector.settle()
                covered += share
                yield max(0.0, covered - reported)
                reported = max(reported, covered)
                if screen is not screens[-1] and collector.lists.meter[OFFERED] > allowance * len(block) + len(
                    own.items
                ):
                    break
            else:
                best_items[block], best_scores[block] = collector.finish()
                return

    row_bytes = 24 * centred.padded_width + 20 * k + 52 * Shortlists.room(k) + 48 * max(tile_items, int8.GROUP)
    most_rows = max(1, min(MAX_BLOCK_ROWS, run.thread_memory // row_bytes))
    blocks = tiles.round_up(-(-len(chosen) // most_rows), run.threads)
    with blas_threads(1):
        run_tasks(work, list(spans(len(chosen), tiles.round_up(-(-len(chosen) // blocks), STRIP))), run)
    return best_items, best_scores


class _Collector:
    """The shortlists of a block of rows, and the best of what has been settled from them."""

    def __init__(self, scores: Embeddings, k: int, skipped: ItemLists, tile_items: int, run: Run) -> None:
        self.lists, self._scorer = Shortlists.start(k, skipped, tile_items), PairScorer(scores, run)
        self._best = np.full((scores.shape[0], k), -1, np.int64), np.full((scores.shape[0], k), -np.inf)
        room = k + Shortlists.room(k)
        self._scratch = Sorted.empty(room, np.float64), Sorted.empty(room, np.float64), np.empty(2 * room, np.int64)

    def settle(self) -> None:
        if waiting := self.lists.meter[WAITING]:
            true_scores = self._scorer(*self.lists.pending[:, :waiting])
            shortlists.merge(self.lists.pending, true_scores, *self._best, *self._scratch)
            self.lists.meter[WAITING] = 0

    def finish(self) -> tuple[Ints, Floats]:
        shortlists.spill_all(self.lists)
        self.settle()
        return self._best


def _scan_floats(
    centred: Centred, queries: CentredQueries, dtype: Any, tile_items: int, lists: Shortlists
) -> Iterator[float]:
    screen, count = FloatScreen(centred, queries, dtype, (len(queries.gain), tile_items)), centred.scores.shape[1]
    for items in spans(count, tile_items):
        addends = np.full(tiles.round_up(items.stop - items.start, shortlists.STEP), np.nan, dtype)
        addends[: items.stop - items.start] = centred.addends[items]
        for row, tile in screen.products(items):
            shortlists.scan_tile(tile, row, items.start, addends, screen.gain, screen.mix, screen.bound, lists)
        yield (items.stop - items.start) / count
