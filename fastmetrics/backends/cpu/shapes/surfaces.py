"""The points of a shape's surface, from a bit for each voxel.

A point is one integer: the bits of its three coordinates in turn, and below those its block. Points that are near in
this order are near in space.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.quicksort import sort_rows
from fastmetrics.backends.cpu.runtime.vectors import lowest_bit
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.shapes import ROW, START, STOP, Lattice, Shape

BLOCK_BITS = 8
FULL = 255
STEP = 56
"""Voxels of a run at a time. With both their neighbours, they fit in a word."""
LIKELY_POINTS_A_RUN = 8


class Canvas(NamedTuple):
    """A bit for each voxel, with a margin. Only a shape's own runs are drawn and wiped, so its size costs no time."""

    words: Ints
    height: int
    line: int
    plane: int
    """The steps from a bit to its neighbours. In an image, a voxel is its own neighbour above and below."""

    @classmethod
    def of(cls, lattice: Lattice) -> "Canvas":
        line = lattice.width + 2
        plane = line * (lattice.height + 2)
        words = np.zeros(plane * (lattice.planes + 2) // 64 + 2, np.int64)
        return cls(words, lattice.height, line, plane if lattice.planes > 1 else 0)


def points_of(shape: Shape, canvas: Canvas, of_elements: bool) -> Ints:
    """Rising."""
    shape = tiles.readable(shape, np.int32)
    points = np.empty(LIKELY_POINTS_A_RUN * len(shape), np.int64)
    count = _trace(shape, canvas, of_elements, points)
    if count > len(points):
        points = np.empty(count, np.int64)
        _trace(shape, canvas, of_elements, points)
    sort_rows(points[:count])
    return points[:count]


@helper
def _spread(value: int) -> int:
    """Two zeros after each bit."""
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@helper
def coordinate(point: int, axis: int) -> int:
    value = point >> (BLOCK_BITS + 2 - axis) & 0x1249249249249249
    value = (value | value >> 2) & 0x10C30C30C30C30C3
    value = (value | value >> 4) & 0x100F00F00F00F00F
    value = (value | value >> 8) & 0x1F0000FF0000FF
    value = (value | value >> 16) & 0x1F00000000FFFF
    return (value | value >> 32) & 0x1FFFFF


@helper
def _write(points: Ints, count: int, z: int, y: int, x: int, block: int) -> int:
    """Points without room are only counted."""
    if count < len(points):
        points[count] = (_spread(z) << 2 | _spread(y) << 1 | _spread(x)) << BLOCK_BITS | block
    return count + 1


@helper
def _bits_from(canvas: Canvas, at: int) -> int:
    shift = np.uint64(at & 63)
    low, high = np.uint64(canvas.words[at >> 6]), np.uint64(canvas.words[(at >> 6) + 1])
    return np.int64(low >> shift | high << np.uint64(1) << (np.uint64(63) - shift))  # type: ignore[return-value]


@helper
def _origin(canvas: Canvas, row: int) -> tuple[int, int, int]:
    """A row's plane and line, and its first bit."""
    z = row // canvas.height
    y = row - z * canvas.height
    return z, y, (z + 1) * canvas.plane + (y + 1) * canvas.line + 1


@helper
def _flip(shape: Shape, canvas: Canvas) -> None:
    for run in range(len(shape)):
        origin = _origin(canvas, shape[run, ROW])[2]
        first, last = origin + shape[run, START], origin + shape[run, STOP] - 1
        for word in range(first >> 6, (last >> 6) + 1):
            canvas.words[word] = ~canvas.words[word]
        canvas.words[first >> 6] ^= ~(-1 << (first & 63))
        canvas.words[last >> 6] ^= -2 << (last & 63)


@helper
def _covered(canvas: Canvas, at: int, by_corners: bool) -> int:
    """For `STEP` voxels from bit `at`: whether all their neighbours are inside, by faces or also by corners."""
    if not by_corners:
        covered = _bits_from(canvas, at - 1) & _bits_from(canvas, at + 1)
        covered &= _bits_from(canvas, at - canvas.line) & _bits_from(canvas, at + canvas.line)
        return covered & _bits_from(canvas, at - canvas.plane) & _bits_from(canvas, at + canvas.plane)
    covered = -1
    for z in range(-1, 2):
        for y in range(-1, 2):
            covered &= _bits_from(canvas, at + z * canvas.plane + y * canvas.line - 1)
    return covered & covered >> 1 & covered >> 2


@helper
def _write_blocks(points: Ints, count: int, canvas: Canvas, at: int, z: int, y: int, x: int) -> int:
    """Of the eight blocks that hold a voxel, those in which it is the first inside. So each is written once."""
    around = 0  # bit 9 z + 3 y + x, of 3 x 3 x 3 voxels
    for row in range(9):
        around |= (
            _bits_from(canvas, at + (row // 3 - 1) * canvas.plane + (row % 3 - 1) * canvas.line - 1) & 7
        ) << 3 * row
    for corner in range(8):
        up, back, left = corner >> 2, corner >> 1 & 1, corner & 1
        part = around >> (13 - 9 * up - 3 * back - left)
        block = part & 3 | (part >> 3 & 3) << 2 | (part >> 9 & 3) << 4 | (part >> 12 & 3) << 6
        if block != FULL and lowest_bit(block) == corner:
            count = _write(points, count, z + 1 - up, y + 1 - back, x + 1 - left, block if canvas.plane else block & 15)
    return count


@kernel
def _trace(shape: Shape, canvas: Canvas, of_elements: bool, points: Ints) -> int:
    """runs x 3 -> the surface's points, and how many there are. The canvas is blank before and after."""
    _flip(shape, canvas)
    count = 0
    for run in range(len(shape)):
        z, y, origin = _origin(canvas, shape[run, ROW])
        for column in range(shape[run, START], shape[run, STOP], STEP):
            left = shape[run, STOP] - column
            exposed = ~_covered(canvas, origin + column, of_elements) & ~(-1 << (left if left < STEP else STEP))
            while exposed:
                x = column + lowest_bit(exposed)
                exposed &= exposed - 1
                if of_elements:
                    count = _write_blocks(points, count, canvas, origin + x, z, y, x)
                else:
                    count = _write(points, count, z, y, x, 0)
    _flip(shape, canvas)
    return count
