"""The runs of two masks, and which runs are connected."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import bits, load_up_to, lowest_bit, prefetch
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.run import Run, spans
from fastmetrics.primitives.shapes import ROW, START, STOP, Lattice, Shape

STEP = 64
TILE_VOXELS = 2**20
NO_ROW = -1


def find_runs(first: NDArray[Any], second: NDArray[Any], with_zeros: bool, run: Run) -> Shape:
    rows, width = first.shape
    tasks = list(spans(rows, min(TILE_VOXELS, run.thread_memory // 32) // width))
    found = {}

    def work(task: slice) -> None:
        out = np.empty(((task.stop - task.start) * width, 3), np.int32)
        count = _find_runs(_as_bits(first[task]), _as_bits(second[task]), task.start, with_zeros, out)
        found[task.start] = out[:count].copy()

    run_tasks(work, tasks, run)
    return found[0] if len(tasks) == 1 else np.concatenate([found[task.start] for task in tasks])


def components(shape: Shape, lattice: Lattice, run: Run) -> Ints:
    parts = np.empty(len(shape), np.int64)
    _connect(tiles.readable(shape, np.int32), lattice.height, np.zeros(5, np.int64), parts)
    return parts


def _as_bits(tile: NDArray[Any]) -> NDArray[Any]:
    """Equal bits are equal labels, so one kernel serves all the types of a size."""
    return tiles.readable(tile, tile.dtype).view(f"u{tile.itemsize}")


@kernel
def _find_runs(first: Array, second: Array, first_row: int, with_zeros: bool, out: Shape) -> int:
    """Two rows x width tiles -> their runs, and how many. A run ends where either differs from the next voxel."""
    width = first.shape[1]
    count = 0
    for row in range(len(first)):
        start = 0
        for column in range(0, width, STEP):
            at = row * width + column
            prefetch(first, at + 2048 // first.itemsize)
            prefetch(second, at + 2048 // second.itemsize)
            left = width - column
            ends = _differences(first, at, left) | _differences(second, at, left)
            if left <= STEP:
                ends |= 1 << (left - 1)
            while ends:
                stop = column + lowest_bit(ends) + 1
                ends &= ends - 1
                out[count, ROW], out[count, START], out[count, STOP] = first_row + row, start, stop
                count += with_zeros | (first[row, start] != 0) | (second[row, start] != 0)
                start = stop
    return count


@helper
def _differences(tile: Array, at: int, left: int) -> int:
    return bits(load_up_to(tile, at, left, STEP) != load_up_to(tile, at + 1, left - 1, STEP))


@helper
def _root(parents: Ints, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@helper
def _earlier_row(row: int, height: int, neighbour: int) -> int:
    """One of the five that touch a row and are not after it: itself, the one above, and three of the plane before."""
    step = -neighbour if neighbour < 2 else neighbour - 3
    if not 0 <= row % height + step < height:
        return NO_ROW
    return row + step if neighbour < 2 else row + step - height


@kernel
def _connect(shape: Shape, height: int, passed: Ints, parts: Ints) -> None:
    """Union-find over runs, in which a part's root is its first run. `passed` has five zeros.

    Runs come in order, so a run that ends before this one's reach in a neighbouring row does so for all later ones.
    """
    for run in range(len(shape)):
        parts[run] = run
        for neighbour in range(5):
            row = _earlier_row(shape[run, ROW], height, neighbour)
            if row < 0:
                continue
            other = passed[neighbour]
            while shape[other, ROW] < row or (shape[other, ROW] == row and shape[other, STOP] < shape[run, START]):
                other += 1
            passed[neighbour] = other
            while other < run and shape[other, ROW] == row and shape[other, START] <= shape[run, STOP]:
                ours, theirs = _root(parts, run), _root(parts, other)
                parts[ours if ours > theirs else theirs] = theirs if ours > theirs else ours
                other += 1
    count = 0
    for run in range(len(shape)):
        parent = parts[run]  # an earlier run, which has its number already
        parts[run] = count if parent == run else parts[parent]
        count += parent == run
