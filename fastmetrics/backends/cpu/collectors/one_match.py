"""Rows of a matrix with at most one match each, as a classifier's are: one pass counts what stands before it."""

import numpy as np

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
    load,
    load_up_to,
    prefetch,
    splat,
    total,
)
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.matching import Collect, Labels
from fastmetrics.primitives.ranking import Ahead, ItemLists, Matrix, Ties
from fastmetrics.primitives.run import Run

STEP = 2 * LANES
NO_NAN = -1


def applies(labels: Labels) -> bool:
    """Each item is its own label, so a row's label is its match, or is past the items if it has none."""
    return labels.cameras is None and bool((labels.of_items == np.arange(len(labels.of_items))).all())


def rank(matrix: Matrix, labels: Labels, ties: Ties, collect: Collect, run: Run) -> None:
    def work(rows: slice) -> None:
        columns = tiles.readable(labels.of_rows[rows], np.int64)
        counts = np.empty((3, len(columns)), np.int64)
        nan_row = _count(tiles.stored(matrix.values[rows]), columns, matrix.lower_is_better, counts)
        if nan_row != NO_NAN:
            raise matrix.nan_error(rows.start + nan_row)
        has_match = columns < matrix.shape[1]
        ahead = Ahead(np.arange(len(columns)), *counts)
        wrong_before = ItemLists.of_lengths(has_match.astype(np.int64), ahead.before(ties)[has_match])
        collect(rows, wrong_before, has_match & (ahead.tied > 0))

    run_tasks(work, tiles.streaming_spans(matrix.shape, run, copied=not tiles.in_place(matrix.values)), run)


@kernel
def _count(tile: Array, columns: Ints, lower_is_better: bool, out: Ints) -> int:
    """rows x items -> 3 x rows: the other items that are better than each row's column, tied, and tied before it.

    Returns the first row with NaN. Ties are rare, so they are placed by a second look at the row's start.
    """
    width = tile.shape[1]
    whole = width - width % STEP
    for row in range(len(tile)):
        origin = row * width
        column = min(columns[row], width - 1)
        own = splat(first_lane(decode(load(tile, origin + column, 1))), STEP)
        above = below = splat(np.int32(0), STEP)
        for at in range(origin, origin + whole, STEP):
            prefetch(tile, at + 2048 // tile.itemsize)
            values = decode(load(tile, at, STEP))
            above += convert(values > own, np.int32)
            below += convert(values < own, np.int32)
        rest = decode(load_up_to(tile, origin + whole, width - whole, STEP))
        is_inside = lane_numbers(STEP) < splat(np.int32(width - whole), STEP)
        higher = total(above + convert((rest > own) & is_inside, np.int32))
        lower = total(below + convert((rest < own) & is_inside, np.int32))
        out[0, row] = lower if lower_is_better else higher
        out[1, row] = width - higher - lower - 1
        out[2, row] = 0
        if out[1, row] or bits(own != own):  # NaN is neither above nor below
            for at in range(0, width, STEP):
                values = decode(load_up_to(tile, origin + at, width - at, STEP))
                if bits(values != values):
                    return row
                is_before = lane_numbers(STEP) < splat(np.int32(column - at), STEP)
                out[2, row] += total(convert((values == own) & is_before, np.int32))
    return NO_NAN
