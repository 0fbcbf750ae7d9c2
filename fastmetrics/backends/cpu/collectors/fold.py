"""Folding a tile of screened scores into rank counts.

Each target has a closed *window* of float32 values. An item screened above it is surely better and one below surely
worse; one inside is left *pending*, and `place` counts it by its true score. Rounding to float32 is monotone, so it
can only move an item into a window, never across one. Counts are kept as differences between neighbouring targets,
which makes "better than all of these targets" two additions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import HAS_AVX512, LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel, routine
from fastmetrics.backends.cpu.runtime.vectors import (
    bits,
    choose,
    compress,
    convert,
    count_bits,
    decode,
    lane_numbers,
    load,
    load_up_to,
    lowest_bit,
    multiply_add,
    prefetch,
    splat,
    store,
    total,
)
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.ranking import ItemLists, TrueScores

BETTER, TIED, TIED_BEFORE = range(3)
ROW, COLUMN, ENTRY = range(3)
NAN_FOUND = -1

SURVIVORS, STRETCH = 2048, 512
"""Survivors are counted once there are this many, which is checked after each stretch of columns. They fit in L1."""
MOST_CASCADED = 96
"""With more targets than this, searching for each survivor beats a pass over the survivors for each target."""
STEP = 2 * LANES


class Windows(NamedTuple):
    """A screen's view of a block of rows: it scores ``gain[row] * tile[row, c] + mix[row] * addends[c]``."""

    low: NDArray[np.float32]
    high: NDArray[np.float32]
    gain: NDArray[Any]
    mix: NDArray[Any]
    exact: bool
    """Whether screened scores are the true ones, so that an item inside a window is tied."""


class Tally(NamedTuple):
    """The counts of a block of rows, whose targets come best first, and the scratch to make them."""

    starts: Ints
    items: Ints
    skipped: ItemLists
    cursors: Ints
    """For each row, its first skipped entry that tiles have not passed."""
    changes: Ints
    """3 x (targets + 1); the running sums are the `BETTER`, `TIED` and `TIED_BEFORE` counts."""
    pending: Ints
    """3 x capacity: the `ROW`, the tile's `COLUMN`, and the `ENTRY` of the worst target still to be compared with."""
    values: NDArray[np.float32]
    columns: NDArray[np.int32]

    @classmethod
    def start(cls, targets: ItemLists, skipped: ItemLists, capacity: int) -> "Tally":
        changes = np.zeros((3, len(targets.items) + 1), np.int64)
        pending = np.empty((3, capacity), np.int64)
        room = (SURVIVORS + STRETCH + 2 * STEP,)
        values, columns = tiles.aligned(room, np.float32), tiles.aligned(room, np.int32)
        return cls(*targets, skipped, skipped.starts[:-1].copy(), changes, pending, values, columns)


@helper
def _add(changes: Ints, kind: int, first: int, stop: int, count: int) -> None:
    changes[kind, np.uint64(first)] += count
    changes[kind, np.uint64(stop)] -= count


@helper
def _keep(tally: Tally, kept: int, values: Any, columns: Any, floor: Any) -> int:
    """Append the lanes that reach `floor`. Without AVX-512 their neighbours come too, and are outranked later."""
    reached = values >= floor
    store(tally.values, kept, compress(values, reached))
    store(tally.columns, kept, compress(columns, reached))
    return kept + (count_bits(bits(reached)) if HAS_AVX512 else choose(bits(reached) != 0, LANES, 0))


@helper
def _leave_pending(tally: Tally, waiting: int, row: int, survivor: int, entry: int) -> int:
    tally.pending[ROW, waiting] = row
    tally.pending[ENTRY, waiting] = entry
    tally.pending[COLUMN, waiting] = tally.columns[survivor]
    return waiting + 1


@helper
def _cascade(tally: Tally, windows: Windows, row: int, first_item: int, kept: int, waiting: int) -> int:
    """Count the survivors above each window, worst target first, dropping those that can beat no later one."""
    values = tally.values
    nothing = splat(np.float32(np.nan), STEP)
    store(values, kept, nothing)
    for entry in range(tally.starts[row + 1] - 1, tally.starts[row] - 1, -1):
        low, high = splat(windows.low[entry], STEP), splat(windows.high[entry], STEP)
        above = reaching = splat(np.int32(0), STEP)
        for at in range(0, kept, STEP):
            screened = load(values, at, STEP)
            above += convert(screened > high, np.int32)
            reaching += convert(screened >= low, np.int32)
        both = total(above + reaching * splat(np.int32(1 << 16), STEP))  # one reduction for two small counts
        sure = both & 0xFFFF
        left = both >> 16
        if left == 0:
            break
        _add(tally.changes, BETTER, entry, entry + 1, sure)
        if left > sure and windows.exact:
            pivot = splat(np.int32(min(max(tally.items[entry] - first_item, 0), 2**30)), STEP)
            before = 0
            for at in range(0, kept, STEP):
                before += count_bits(bits((load(values, at, STEP) == low) & (load(tally.columns, at, STEP) < pivot)))
            _add(tally.changes, TIED, entry, entry + 1, left - sure)
            _add(tally.changes, TIED_BEFORE, entry, entry + 1, before)
        elif left > sure:
            for at in range(0, kept, STEP):
                screened = load(values, at, STEP)
                inside = bits((screened >= low) & (screened <= high))
                while inside:
                    survivor = at + lowest_bit(inside)
                    inside &= inside - 1
                    waiting = _leave_pending(tally, waiting, row, survivor, entry)
                    values[survivor] = np.nan
        if kept > 2 * STEP and left * (2 if HAS_AVX512 else 16) < kept and entry > tally.starts[row] + 1:
            floor = splat(windows.low[entry - 1], LANES)
            stop = kept
            kept = 0
            for at in range(0, stop, LANES):
                kept = _keep(tally, kept, load(values, at, LANES), load(tally.columns, at, LANES), floor)
            store(values, kept, nothing)
    return waiting


@helper
def _descend(high: NDArray[np.float32], entry: int, half: int, value: float) -> int:
    return choose(value > high[np.uint64(entry + half - 1)], entry, entry + half)


@helper
def _count_found(tally: Tally, windows: Windows, row: int, survivor: int, entry: int, waiting: int) -> int:
    value = tally.values[survivor]
    first = tally.starts[row]
    entry = _descend(windows.high, entry, 1, value)  # now the best target that it surely beats
    tally.changes[BETTER, np.uint64(entry)] += 1
    if (entry > first) & (value >= windows.low[np.uint64(max(entry - 1, first))]):
        return _leave_pending(tally, waiting, row, survivor, entry - 1)
    return waiting


@helper
def _search(tally: Tally, windows: Windows, row: int, kept: int, waiting: int) -> int:
    """Find each survivor's place among the windows by bisection, eight at a time so that their loads overlap."""
    values = tally.values
    high = windows.high
    first = tally.starts[row]
    stop = tally.starts[row + 1]
    store(values, kept, splat(np.float32(np.nan), 8))  # NaN beats nothing, and is in no window
    for at in range(0, kept, 8):
        a = b = c = d = e = f = g = h = first
        length = stop - first
        while length > 1:
            half = length >> 1
            a, b = _descend(high, a, half, values[at]), _descend(high, b, half, values[at + 1])
            c, d = _descend(high, c, half, values[at + 2]), _descend(high, d, half, values[at + 3])
            e, f = _descend(high, e, half, values[at + 4]), _descend(high, f, half, values[at + 5])
            g, h = _descend(high, g, half, values[at + 6]), _descend(high, h, half, values[at + 7])
            length -= half
        for lane, entry in enumerate((a, b, c, d, e, f, g, h)):
            waiting = _count_found(tally, windows, row, at + lane, entry, waiting)
        tally.changes[BETTER, stop] -= 8
    return waiting


@routine
def _count(tally: Tally, windows: Windows, row: int, first_item: int, kept: int, waiting: int) -> int:
    if tally.starts[row + 1] - tally.starts[row] > MOST_CASCADED:
        return _search(tally, windows, row, kept, waiting)
    return _cascade(tally, windows, row, first_item, kept, waiting)


@helper
def fold_row(
    tile: Array,
    tile_row: int,
    width: int,
    row: int,
    first_item: int,
    addends: Array,
    tally: Tally,
    windows: Windows,
    waiting: int,
) -> int:
    """Count the first `width` columns of one row of a tile, and return how many pairs are now pending, or `NAN_FOUND`.

    `addends` has two equal rows, at least as long as the tile's and padded with NaN, which no comparison passes.
    Removed items have NaN there too, and this row's skipped ones get it for the while in the first.
    """
    skipped = tally.skipped.items
    stop = tally.skipped.starts[row + 1]
    first = tally.cursors[row]
    while first < stop and skipped[first] < first_item:
        first += 1
    cursor = first
    while cursor < stop and skipped[cursor] < first_item + width:
        addends[0, np.uint64(skipped[cursor] - first_item)] = np.nan
        cursor += 1
    tally.cursors[row] = cursor

    has_targets = tally.starts[row + 1] > tally.starts[row]
    floor = splat(windows.low[tally.starts[row + 1] - 1] if has_targets else np.float32(np.nan), LANES)
    gain, mix = splat(windows.gain[row], LANES), splat(windows.mix[row], LANES)
    columns = lane_numbers(LANES)
    kept = 0
    nans = 0
    origin = tile_row * tile.shape[1]
    for start in range(0, width, STRETCH):
        for column in range(start, min(start + STRETCH, width), LANES):
            prefetch(tile, origin + column + 1024)
            raw = decode(load_up_to(tile, origin + column, width - column, LANES))
            nans |= bits(raw != raw)
            screened = multiply_add(convert(raw, addends), gain, mix * load(addends, column, LANES))
            kept = _keep(tally, kept, convert(screened, np.float32), columns, floor)
            columns += splat(np.int32(LANES), LANES)
        if kept >= SURVIVORS or (kept > 0 and start + STRETCH >= width):
            waiting = _count(tally, windows, row, first_item, kept, waiting)
            kept = 0

    for entry in range(first, cursor):
        marked = np.uint64(skipped[entry] - first_item)
        addends[0, marked] = addends[1, marked]
    return NAN_FOUND if nans else waiting


@kernel
def fold_tile(
    tile: Array, first_row: int, first_item: int, addends: Array, tally: Tally, windows: Windows
) -> tuple[int, int]:
    """Count a rows x items tile until a row has NaN or could overfill `pending`; return rows done and pairs pending."""
    waiting = 0
    for row in range(len(tile)):
        if waiting + tile.shape[1] > tally.pending.shape[1]:
            return row, waiting
        waiting = fold_row(tile, row, tile.shape[1], first_row + row, first_item, addends, tally, windows, waiting)
        if waiting == NAN_FOUND:
            return row, waiting
    return len(tile), waiting


@helper
def _tie_start(scores: TrueScores, first: int, stop: int, score: float) -> int:
    """The first of the falling ``scores[first:stop]`` that is not above `score`; it is usually near the end."""
    reach = 1
    while stop - reach >= first and scores[stop - reach] <= score:
        reach *= 2
    first, stop = max(first, stop - reach + 1), stop - reach // 2
    while first < stop:
        middle = (first + stop) >> 1
        first, stop = (middle + 1, stop) if scores[middle] > score else (first, middle)
    return first


@kernel
def place(true_scores: TrueScores, first_item: int, target_scores: TrueScores, tally: Tally) -> None:
    """Count the pending pairs, given their true scores, against their row's targets up to their `ENTRY`.

    Targets fall in score and rise in item among equals, so those that a pair beats, ties with, and precedes in a tie
    are three runs.
    """
    for pair in range(len(true_scores)):
        score = true_scores[pair]
        item = first_item + tally.pending[COLUMN, pair]
        first, stop = tally.starts[tally.pending[ROW, pair]], tally.pending[ENTRY, pair] + 1
        tied = beaten = _tie_start(target_scores, first, stop, score)
        if tied < stop and target_scores[tied] == score:
            end = stop
            while beaten < end:
                middle = (beaten + end) >> 1
                beaten, end = (middle + 1, end) if target_scores[middle] == score else (beaten, middle)
            later = tied
            end = beaten
            while later < end:
                middle = (later + end) >> 1
                later, end = (middle + 1, end) if tally.items[middle] <= item else (later, middle)
            _add(tally.changes, TIED, tied, beaten, 1)
            _add(tally.changes, TIED_BEFORE, later, beaten, 1)
        _add(tally.changes, BETTER, beaten, stop, 1)
