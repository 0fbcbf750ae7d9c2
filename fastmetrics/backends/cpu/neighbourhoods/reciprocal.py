"""Expanded k-reciprocal sets, from lists of the nearest."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.run import Run, spans

TASK_ENTRIES = 2**19
IN_RECIPROCAL, IN_EXPANDED = 2, 1


def reciprocal_sets(nearest: Ints, half: int, run: Run) -> ItemLists:
    nearest = tiles.readable(nearest, np.int64)
    count, whole = nearest.shape
    most = min(whole * (half + 1), count)
    tasks = list(spans(count, min(TASK_ENTRIES, run.thread_memory // 32) // most))
    places = np.empty(nearest.shape, np.int32)
    run_tasks(lambda rows: _find_places(nearest, rows.start, rows.stop, places), tasks, run.part(0))
    lengths = np.empty(count, np.int64)
    parts = {}

    def work(rows: slice) -> None:
        members = np.empty((rows.stop - rows.start) * most, np.int64)
        found = _expand(nearest, places, half, rows.start, np.zeros(count, np.uint8), lengths[rows], members)
        owners = np.arange(rows.stop - rows.start).repeat(lengths[rows])
        parts[rows.start] = np.sort(owners * count + members[:found]) - owners * count

    run_tasks(work, tasks, run)
    return ItemLists.of_lengths(lengths, np.concatenate([parts[rows.start] for rows in tasks]))


@kernel
def _find_places(nearest: Ints, first: int, stop: int, places: NDArray[np.int32]) -> None:
    """For each entry of these rows, the row's own place in that neighbour's list, or the length of a list."""
    for row in range(first, stop):
        for entry in range(nearest.shape[1]):
            theirs = nearest[nearest[row, entry]]
            place = 0
            while place < len(theirs) and theirs[place] != row:
                place += 1
            places[row, entry] = place


@kernel
def _expand(
    nearest: Ints, places: NDArray[np.int32], half: int, first: int, marks: NDArray[np.uint8], lengths: Ints, out: Ints
) -> int:
    """List the expanded sets of the rows from `first`, in no order; return their total. `marks` starts as zeros."""
    whole = nearest.shape[1]
    count = 0
    for row in range(first, first + len(lengths)):
        start = count
        for entry in range(whole):
            if places[row, entry] < whole:
                marks[nearest[row, entry]] = IN_RECIPROCAL
                out[count] = nearest[row, entry]
                count += 1
        for member in out[start:count]:
            size = inside = 0
            for entry in range(half):
                size += places[member, entry] < half
                inside += (places[member, entry] < half) & (marks[nearest[member, entry]] == IN_RECIPROCAL)
            for entry in range(half if 3 * inside > 2 * size else 0):
                if places[member, entry] < half and not marks[nearest[member, entry]]:
                    marks[nearest[member, entry]] = IN_EXPANDED
                    out[count] = nearest[member, entry]
                    count += 1
        for member in out[start:count]:
            marks[member] = 0
        lengths[row - first] = count - start
    return count
