"""Label ranks: one pass over a row counts what stands before its label."""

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
from fastmetrics.primitives.labels import HAS_NAN, IGNORED, OUTSIDE, ignores_a_label
from fastmetrics.primitives.ranking import Ahead, Matrix, TieOrder
from fastmetrics.primitives.run import Run

STEP = 2 * LANES


def rank_labels(scores: Matrix, labels: Array, ignore_index: int | None, ties: TieOrder, run: Run) -> tuple[Ints, Ints]:
    rows, classes = scores.shape
    labels = tiles.readable(labels, np.int64)
    found = np.zeros(rows, np.int64)

    def work(span: slice) -> None:
        counts = np.empty((3, span.stop - span.start), np.int64)
        _count(tiles.stored_exactly(scores.values[span]), labels[span], counts)
        found[span] = Ahead(labels[span], *counts).before(ties)

    if classes:
        run_tasks(work, tiles.streaming_spans(scores.shape, run, copied=not tiles.in_place(scores.values)), run)
    is_outside = labels.view(np.uint64) >= classes  # a negative label wraps
    if ignores_a_label(ignore_index):
        is_ignored = labels == ignore_index
        found[is_ignored & (found != HAS_NAN)] = IGNORED
        is_outside &= ~is_ignored
    found[is_outside] = OUTSIDE
    return found, labels


@kernel
def _count(tile: Array, columns: Ints, out: Ints) -> None:
    """rows x classes -> 3 x rows: the other classes that are better than each row's column, tied, and tied before it.

    A row with NaN gets `HAS_NAN`, 0 and 0. TieOrder are rare, so they are placed by a second look at the row.
    """
    width = tile.shape[1]
    whole = width - width % STEP
    for row in range(len(tile)):
        origin = row * width
        column = max(min(columns[row], width - 1), 0)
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
        out[0, row] = higher
        out[1, row] = width - higher - lower - 1
        out[2, row] = 0
        if out[1, row] or bits(own != own):  # NaN is neither above nor below
            for at in range(0, width, STEP):
                values = decode(load_up_to(tile, origin + at, width - at, STEP))
                if bits(values != values):
                    out[0, row] = HAS_NAN
                    out[1, row] = out[2, row] = 0
                    break
                is_before = lane_numbers(STEP) < splat(np.int32(column - at), STEP)
                out[2, row] += total(convert((values == own) & is_before, np.int32))
