"""Rows of probabilities, summed up in one pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import (
    bits,
    convert,
    decode,
    first_lane,
    lane_numbers,
    largest,
    load,
    load_up_to,
    lowest_bit,
    multiply_add,
    prefetch,
    select,
    splat,
    total,
)
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.probabilities import RowSummary
from fastmetrics.primitives.run import Run

STEP = 2 * LANES


def summarise_rows(rows: NDArray[Any], labels: Ints, run: Run) -> RowSummary:
    found = np.empty((len(RowSummary._fields), len(rows)))
    labels = tiles.readable(labels, np.int64)

    def work(span: slice) -> None:
        _summarise(tiles.stored(rows[span]), labels[span], span.start, found)

    run_tasks(work, tiles.streaming_spans(rows.shape, run, copied=not tiles.in_place(rows)), run)
    return RowSummary(*found)


@kernel
def _summarise(tile: Array, labels: Ints, first: int, out: Floats) -> None:
    """rows x classes -> the fields of `RowSummary` x rows, from the row `first` on.

    Lanes past a row's end hold 0 for the sums, and the row's own value for the extremes. So they change neither.
    """
    width = tile.shape[1]
    whole = width - width % STEP
    for row in range(len(tile)):
        origin = row * width
        own = splat(first_lane(decode(load(tile, origin + labels[row], 1))), STEP)
        sums = decode(load_up_to(tile, origin + whole, width - whole, STEP))
        low = high = select(lane_numbers(STEP) < splat(np.int32(width - whole), STEP), sums, own)
        wide = convert(sums, np.float64)
        squares = wide * wide
        for at in range(origin, origin + whole, STEP):
            prefetch(tile, at + 2048 // tile.itemsize)
            values = decode(load(tile, at, STEP))
            low = select(values < low, values, low)
            high = select(values > high, values, high)
            sums += values
            wide = convert(values, np.float64)
            squares = multiply_add(wide, wide, squares)
        out[0, first + row] = -largest(splat(0.0, STEP) - convert(low, np.float64))
        out[1, first + row] = largest(high)
        out[2, first + row] = total(sums)
        out[3, first + row] = total(squares)
        out[4, first + row] = first_lane(own)
        out[5, first + row] = 0
        if first_lane(own) == largest(high):
            for at in range(0, width, STEP):
                equal = bits(decode(load_up_to(tile, origin + at, width - at, STEP)) == own)
                if equal:
                    out[5, first + row] = at + lowest_bit(equal) == labels[row]
                    break
