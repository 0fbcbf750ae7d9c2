"""Sorting numbers in place, a register at a time.

NumPy's own sort is up to 12 times slower on some processors and builds than on others, so long rows do not use it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.jit import helper, kernel, routine
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.sorting_vectors import (
    REGISTER_BYTES,
    WINDOW_REGISTERS,
    lanes_of,
    sort_window,
    split,
)
from fastmetrics.backends.cpu.runtime.vectors import bits, choose, count_bits, load, splat, store
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.run import Run

Values = NDArray[Any]
"""Contiguous numbers of 32 or 64 bits, without NaN."""

BLOCK_REGISTERS = 4
LEAST_SHARED = 2**18
"""Fewer values are not worth another thread."""
SAMPLED = 255
"""Their median cuts a part between two threads."""


def sort_rows(rows: Values) -> None:
    """Sort each row of a matrix, or a flat array. Those that are shorter than a window are left to NumPy."""
    if rows.shape[-1] * rows.itemsize < WINDOW_REGISTERS * REGISTER_BYTES:
        rows.sort()
    else:
        _sort_rows(rows.reshape(-1, rows.shape[-1]), _held_for(rows), np.empty((2, 64), np.int64))


def sort_each(parts: list[Values], run: Run) -> None:
    """Sort flat arrays. One that is far more than a thread's share is first cut into lesser and greater values."""
    share = max(1.2 * sum(map(len, parts)) / run.threads, LEAST_SHARED)

    def work(part: Values) -> None:
        below = _cut(part, _middle_of(part), _held_for(part)) if len(part) > share else 0
        if below > len(part) // 8:
            run_tasks(work, [part[:below], part[below:]], run.part(0))
        else:
            sort_rows(part)

    run_tasks(work, parts, run)


def _middle_of(values: Values) -> Any:
    sample = np.sort(values[:: len(values) // SAMPLED])
    return sample[len(sample) // 2]


def _held_for(values: Values) -> Values:
    return np.empty(3 * BLOCK_REGISTERS * REGISTER_BYTES // values.itemsize, values.dtype)


@helper
def _going_low(vector: Any, pivots: Any, equal_too: bool, every_lane: int) -> int:
    return every_lane ^ bits(vector > pivots) if equal_too else bits(vector < pivots)


@helper
def _place(values: Values, low: int, high: int, vector: Any, pivots: Any, equal_too: bool) -> tuple[int, int]:
    """Write a vector at both ends of the gap ``low..high``, and return the gap that its lanes leave."""
    lanes = lanes_of(values)
    word = _going_low(vector, pivots, equal_too, (1 << lanes) - 1)
    both_sides = split(vector, word)
    store(values, low, both_sides)
    store(values, high - lanes, both_sides)
    return low + count_bits(word), high - lanes + count_bits(word)


@routine
def _partition(values: Values, first: int, stop: int, pivot: Any, equal_too: bool, held: Values) -> int:
    """Move the values of ``first..stop`` that are below `pivot` to the front, and return where the others begin.

    There are at least four blocks. Those at both ends wait in `held`, which leaves two blocks of room. Each next block
    is read from the end that has less room, so both ends have room for all of it.
    """
    lanes = lanes_of(values)
    block = BLOCK_REGISTERS * lanes
    pivots = splat(pivot, lanes)
    for at in range(0, block, lanes):
        store(held, at, load(values, stop - block + at, lanes))
        store(held, block + at, load(values, first + at, lanes))
        store(held, 2 * block + at, load(values, first + block + at, lanes))
    waiting = 2 * block + ((stop - first) & (block - 1))
    low, high = first, stop
    unread, unread_stop = first + waiting - block, stop - block
    while unread < unread_stop:
        is_from_low = unread - low <= high - unread_stop
        at = unread if is_from_low else unread_stop - block
        unread += block if is_from_low else 0
        unread_stop -= 0 if is_from_low else block
        a, b = load(values, at, lanes), load(values, at + lanes, lanes)
        c, d = load(values, at + 2 * lanes, lanes), load(values, at + 3 * lanes, lanes)
        low, high = _place(values, low, high, a, pivots, equal_too)
        low, high = _place(values, low, high, b, pivots, equal_too)
        low, high = _place(values, low, high, c, pivots, equal_too)
        low, high = _place(values, low, high, d, pivots, equal_too)

    whole = waiting & -lanes
    used = (1 << (waiting - whole)) - 1
    rest = load(held, whole, lanes)
    going_low = _going_low(rest, pivots, equal_too, (1 << lanes) - 1) & used
    going_high = used ^ going_low
    store(values, low, split(rest, going_low))
    store(values, high - lanes, split(rest, ~going_high))
    low += count_bits(going_low)
    high -= count_bits(going_high)
    for at in range(0, whole, lanes):
        low, high = _place(values, low, high, load(held, at, lanes), pivots, equal_too)
    return low


@kernel
def _cut(values: Values, pivot: Any, held: Values) -> int:
    return _partition(values, np.int64(0), len(values), pivot, np.bool_(False), held)


@helper
def _median(a: Any, b: Any, c: Any) -> Any:
    lesser, greater = (a if a < b else b), (b if a < b else a)
    capped = greater if greater < c else c
    return capped if lesser < capped else lesser


@helper
def _median_from(values: Values, at: int, step: int) -> Any:
    return _median(values[np.uint64(at)], values[np.uint64(at + step)], values[np.uint64(at + 2 * step)])


@kernel
def _sort_rows(rows: Values, held: Values, pending: Ints) -> None:
    """Quicksort on rows x length values, with a `length` of at least one window. `pending` is 2 x 64.

    No value of a range is less than one before the range, or greater than one after it. So a short range is sorted by
    sorting any window that covers it. The longer side waits, so fewer than 64 ranges ever do. A pivot's samples lie at
    a pseudo-random offset, so no usual order of the input is a bad one.
    """
    window = WINDOW_REGISTERS * lanes_of(rows)
    noise = 1
    for row in range(len(rows)):
        values = rows[row]
        pending[0, 0], pending[1, 0] = 0, len(values)
        waiting = 1
        while waiting:
            waiting -= 1
            first, stop = pending[0, waiting], pending[1, waiting]
            while stop - first > window:
                noise = (noise * 1103515245 + 12345) & (2**31 - 1)
                step = (stop - first) // 9
                at = first + ((noise >> 15) * step >> 16)
                pivot = _median(
                    _median_from(values, at, 3 * step),
                    _median_from(values, at + step, 3 * step),
                    _median_from(values, at + 2 * step, 3 * step),
                )
                middle = _partition(values, first, stop, pivot, np.bool_(False), held)
                if middle == first:  # the pivot is the least value, so its copies are done
                    first = _partition(values, first, stop, pivot, np.bool_(True), held)
                    continue
                is_low_shorter = middle - first < stop - middle
                pending[0, waiting] = choose(is_low_shorter, middle, first)
                pending[1, waiting] = choose(is_low_shorter, stop, middle)
                waiting += 1
                first, stop = choose(is_low_shorter, first, middle), choose(is_low_shorter, middle, stop)
            sort_window(values, min(first, len(values) - window))
