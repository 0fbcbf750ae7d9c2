"""Collecting each row's best k items from screened scores.

A screen offers an item with a lower and an upper bound on its score. The k-th largest lower bound is the row's
*floor*: k items surely reach it, so one whose upper bound is below it is not among the best, nor tied with them. The
rest wait on a shortlist, and most are outranked before they ever need a true score. Bounds are rounded to float32,
which keeps their order or makes them equal.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel, routine
from fastmetrics.backends.cpu.runtime.vectors import bits, choose, load, load_up_to, lowest_bit, multiply_add, splat
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.cpu.sorting import Sorted, sort_entries
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import ItemLists

WAITING, OFFERED = range(2)
STEP = 4 * LANES
BATCH = 16


class Shortlists(NamedTuple):
    lowers: NDArray[np.float32]
    """rows x (k + 1): a min-heap of the k largest lower bounds, so the floor comes first; then infinity."""
    uppers: NDArray[np.float32]
    items: Ints
    lengths: Ints
    skipped: ItemLists
    pending: Ints
    """2 x capacity: the rows and items that need a true score."""
    meter: Ints
    """How many pairs are `WAITING` in `pending`, and how many have been `OFFERED`."""

    @classmethod
    def start(cls, k: int, skipped: ItemLists, tile_items: int) -> "Shortlists":
        """`pending` must be emptied after a tile that leaves more than `BATCH` pairs a row in it."""
        rows = len(skipped.starts) - 1
        room = cls.room(k)
        lowers = np.full((rows, k + 1), -np.inf, np.float32)
        lowers[:, k] = np.inf
        uppers, items = np.empty((rows, room), np.float32), np.empty((rows, room), np.int64)
        pending = np.empty((2, rows * (BATCH + room + tile_items)), np.int64)
        return cls(lowers, uppers, items, np.zeros(rows, np.int64), skipped, pending, np.zeros(2, np.int64))

    @staticmethod
    def room(k: int) -> int:
        return 4 * k + 64

    @classmethod
    def bytes_per_row(cls, k: int, tile_items: int) -> int:
        lowers = 4 * (k + 1)
        shortlist = (4 + 8) * cls.room(k)
        pending = (16 + PairScorer.BYTES_PER_PAIR) * (BATCH + cls.room(k) + tile_items)
        return lowers + shortlist + pending


@helper
def _is_skipped(skipped: ItemLists, row: int, item: int) -> bool:
    first = skipped.starts[row]
    length = skipped.starts[row + 1] - first
    if length == 0:
        return False
    while length > 1:
        half = length >> 1
        first = choose(skipped.items[np.uint64(first + half)] <= item, first + half, first)
        length -= half
    return skipped.items[np.uint64(first)] == item


@helper
def _prune(lists: Shortlists, row: int) -> None:
    floor = lists.lowers[row, 0]
    uppers = lists.uppers[row]
    items = lists.items[row]
    kept = np.uint64(0)
    for place in range(lists.lengths[row]):
        upper = uppers[place]
        uppers[kept] = upper
        items[kept] = items[place]
        kept += np.uint64(upper >= floor)
    lists.lengths[row] = kept


@helper
def _spill(lists: Shortlists, row: int) -> None:
    waiting = lists.meter[WAITING]
    for place in range(lists.lengths[row]):
        lists.pending[0, waiting + place] = row
        lists.pending[1, waiting + place] = lists.items[row, place]
    lists.meter[WAITING] = waiting + lists.lengths[row]
    lists.lengths[row] = 0


@helper
def offer(lists: Shortlists, row: int, item: int, lower: np.float32, upper: np.float32) -> None:
    lists.meter[OFFERED] += 1
    if _is_skipped(lists.skipped, row, item):
        return
    heap = lists.lowers[row]
    k = lists.lowers.shape[1] - 1
    if lower > heap[0]:
        parent = np.uint64(0)
        child = 1
        while child < k:
            left, right = heap[np.uint64(child)], heap[np.uint64(child + 1)]
            child += right < left
            least = min(left, right)
            if least >= lower:
                break
            heap[parent] = least
            parent = np.uint64(child)
            child = 2 * child + 1
        heap[parent] = lower
    length = lists.lengths[row]
    room = lists.items.shape[1]
    lists.uppers[row, np.uint64(length)] = upper
    lists.items[row, np.uint64(length)] = item
    lists.lengths[row] = length + 1
    if length + 1 == room:
        _make_room(lists, row)


@routine
def _make_room(lists: Shortlists, row: int) -> None:
    _prune(lists, row)
    if 4 * lists.lengths[row] > 3 * lists.items.shape[1]:
        _spill(lists, row)


@kernel
def spill_all(lists: Shortlists) -> None:
    for row in range(len(lists.lengths)):
        _prune(lists, row)
        _spill(lists, row)


@kernel
def scan_tile(
    tile: Array,
    first_row: int,
    numbers: Ints,
    addends: Array,
    gain: Array,
    mix: Array,
    bound: Floats,
    is_in_heaps: bool,
    lists: Shortlists,
) -> None:
    """Offer what can reach its row's floor, in a rows x items tile of products with the items `numbers`.

    `addends` is padded with NaN to whole steps. The bar is lowered by more than rounding can have raised the floor.
    If the tile `is_in_heaps` already, its items must not raise the floors a second time.
    """
    width = tile.shape[1]
    for tile_row in range(len(tile)):
        row = first_row + tile_row
        gains = splat(gain[row], STEP)
        mixes = splat(mix[row], STEP)
        bar = _bar(lists, row, bound[row], addends)
        for column in range(0, width, STEP):
            products = load_up_to(tile, tile_row * width + column, width - column, STEP)
            reached = bits(multiply_add(products, gains, mixes * load(addends, column, STEP)) >= splat(bar, STEP))
            while reached:
                at = column + lowest_bit(reached)
                reached &= reached - 1
                score = np.float64(tile[tile_row, at]) * gain[row] + np.float64(addends[at]) * mix[row]
                if np.float32(score + bound[row]) >= lists.lowers[row, 0]:
                    lower = np.float32(-np.inf if is_in_heaps else score - bound[row])
                    offer(lists, row, numbers[at], lower, np.float32(score + bound[row]))
                    bar = _bar(lists, row, bound[row], addends)


@helper
def _bar(lists: Shortlists, row: int, bound: float, like: Array) -> Any:
    floor = np.float64(lists.lowers[row, 0])
    return like.dtype.type(floor - abs(floor) * 2.0**-22 - bound - 1e-37)


@kernel
def merge(
    pending: Ints, scores: Floats, best_items: Ints, best_scores: Floats, joined: Sorted, ordered: Sorted, counts: Ints
) -> None:
    """Merge settled pairs, which come in runs of one row, into the rows x k best so far, where -1 pads."""
    k = best_items.shape[1]
    pair = 0
    while pair < len(scores):
        row = pending[0, pair]
        length = 0
        while length < k and best_items[row, length] >= 0:
            joined.items[length] = best_items[row, length]
            joined.scores[length] = best_scores[row, length]
            length += 1
        while pair < len(scores) and pending[0, pair] == row and length < len(joined.items):
            joined.items[length] = pending[1, pair]
            joined.scores[length] = scores[pair]
            length += 1
            pair += 1
        sort_entries(joined.scores, joined.items, np.int64(0), length, ordered, counts)
        for place in range(min(k, length)):
            best_items[row, place] = ordered.items[place]
            best_scores[row, place] = ordered.scores[place]


@kernel
def raise_floors(best_items: Ints, best_scores: Floats, offset: Floats, scale: Floats, lowers: Array) -> None:
    """Where a row has k settled items, none of its lower bounds need be under the y of the last. A heap stays one."""
    k = best_items.shape[1]
    for row in range(len(lowers)):
        y = min((best_scores[row, k - 1] - offset[row]) / scale[row], 8.0)
        floor = np.float32(y - abs(y) * 1e-12)  # far more than y was rounded by
        if best_items[row, k - 1] >= 0 and floor > lowers[row, 0]:
            for place in range(k):
                lowers[row, place] = max(lowers[row, place], floor)
