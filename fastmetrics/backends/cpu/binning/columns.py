"""A 2 x 2 matrix for each column, with the four counts of a column packed into one word while they are small."""

import threading

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.binning.counting import whole_labels
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.binning import Pairs
from fastmetrics.primitives.run import Run, spans

ROWS_AT_ONCE = 255
"""So many fit a count of 8 bits."""
LEAST_LINE = 256
"""Narrow rows are taken several to a line, so that the loop is long enough for vectors."""


def count_columns(pairs: Pairs, run: Run) -> Ints:
    columns = pairs.target.shape[1]
    score_type = tiles.float_type(pairs.pred)
    line = columns * -(-LEAST_LINE // columns)
    is_read_in_place = tiles.in_place(pairs.pred, score_type) and pairs.target.dtype.itemsize == 1
    ignored = pairs.ignore_index if pairs.ignores_a_label else None
    assert pairs.threshold is not None
    limits = np.array([_at_most(pairs.threshold, score_type), *pairs.score_range], score_type)
    total = np.zeros((columns, 4), np.int64)
    lock = threading.Lock()

    def work(rows: slice) -> None:
        cells = np.zeros((4, line), np.int64)
        packed = np.zeros(line, np.uint32)
        for tile in spans(rows.stop, tiles.MAX_COPY_ELEMENTS // columns, rows.start):
            target = whole_labels(pairs, pairs.target[tile])
            scores = tiles.readable(pairs.pred[tile], score_type).reshape(-1)
            bounds = np.iinfo(target.dtype)
            can_occur = ignored is not None and bounds.min <= ignored <= bounds.max
            void = target.dtype.type(ignored if can_occur else 0)
            if not _count(target, scores, limits, can_occur, void, packed, cells):
                pairs.refuse()
        with lock:
            total[:] += cells.reshape(4, -1, columns).sum(axis=1).T

    run_tasks(work, tiles.streaming_spans(pairs.target.shape, run, copied=not is_read_in_place), run)
    return total.reshape(columns, 2, 2)


def _at_most(threshold: float, dtype: type[np.floating]) -> np.floating:
    """A score of this type is above the threshold exactly if it is above this."""
    with np.errstate(over="ignore"):
        rounded = dtype(threshold)
    return rounded if float(rounded) <= threshold else np.nextafter(rounded, dtype(-np.inf))


@kernel
def _count(
    target: Array, scores: Array, limits: Array, ignores: bool, void: int, packed: NDArray[np.uint32], cells: Ints
) -> bool:
    """Add flat pairs, in lines as long as `packed`, to 4 x line `cells`; false if one has a fault.

    Byte 2t + p of a word counts the target t with the prediction p, and is emptied before it can overflow.
    """
    threshold, least, most = limits[0], limits[1], limits[2]
    line = len(packed)
    faults = np.uint32(0)
    for first in range(0, len(target), ROWS_AT_ONCE * line):
        for start in range(first, min(first + ROWS_AT_ONCE * line, len(target)), line):
            labels = target[start : start + line]
            values = scores[start : start + line]
            for at in range(len(labels)):
                label, score = labels[at], values[at]
                counts = not (ignores & (label == void))
                is_sound = (score >= least) & (score <= most) & ((label == 0) | (label == 1) | (not counts))
                faults |= np.uint32(not is_sound)
                word = np.uint32(0x100) if score > threshold else np.uint32(1)
                word = np.uint32(word << np.uint32(16)) if label == 1 else word
                packed[at] += word if counts else np.uint32(0)
        for cell in range(4):
            for at in range(line):
                cells[cell, at] += (packed[at] >> (8 * cell)) & 0xFF
        for at in range(line):
            packed[at] = 0
    return faults == 0
