"""Shapes, as whole masks: shifted copies find a surface, and a distance transform goes axis by axis."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.shapes import Distances, Lattice, Shape

Mask = NDArray[np.bool_]


def find_runs(first: NDArray[Any], second: NDArray[Any], with_zeros: bool, run: Run) -> Shape:
    is_start = np.ones(first.shape, bool)
    is_start[:, 1:] = (first[:, 1:] != first[:, :-1]) | (second[:, 1:] != second[:, :-1])
    rows, starts = is_start.nonzero()
    stops = np.roll(is_start, -1, axis=1).nonzero()[1] + 1
    is_kept = with_zeros | (first[rows, starts] != 0) | (second[rows, starts] != 0)
    return np.column_stack([rows, starts, stops])[is_kept].astype(np.int32)


def surface_distances(
    pairs: Sequence[tuple[Shape, Shape]], lattice: Lattice, of_elements: bool, run: Run
) -> list[tuple[Distances, Distances]]:
    found = []
    for pair in pairs:
        box = lattice.box_of(*pair)
        masks = [_painted(shape, lattice)[box] for shape in pair]
        surface_of = _elements if of_elements else _voxels
        (first, first_blocks), (second, second_blocks) = (surface_of(mask, lattice.planes == 1) for mask in masks)
        there, back = _transform(second, lattice)[first], _transform(first, lattice)[second]
        found.append((Distances(there, first_blocks), Distances(back, second_blocks)))
    return found


def components(shape: Shape, lattice: Lattice, run: Run) -> Ints:
    """By flooding each part from its first voxel."""
    unseen = set(map(tuple, np.argwhere(_painted(shape, lattice)).tolist()))
    firsts = [(*divmod(row, lattice.height), start) for row, start, _ in shape.tolist()]
    steps = list(itertools.product([0] if lattice.planes == 1 else [-1, 0, 1], [-1, 0, 1], [-1, 0, 1]))
    parts: dict[Any, int] = {}
    for number, first in enumerate(voxel for voxel in firsts if voxel in unseen):
        front = {first}
        while front:
            unseen -= front
            parts |= dict.fromkeys(front, number)
            front = unseen & {(z + a, y + b, x + c) for z, y, x in front for a, b, c in steps}
    return np.array([parts[voxel] for voxel in firsts], np.int64)


def _painted(shape: Shape, lattice: Lattice) -> Mask:
    mask = np.zeros((lattice.planes * lattice.height, lattice.width), bool)
    for row, start, stop in shape.tolist():
        mask[row, start:stop] = True
    return mask.reshape(lattice.shape)


def _voxels(mask: Mask, is_image: bool) -> tuple[Mask, None]:
    padded = np.pad(mask, 1)
    neighbours = [np.roll(padded, step, axis) for axis in range(is_image, 3) for step in (-1, 1)]
    return padded & ~np.all(neighbours, axis=0), None


def _elements(mask: Mask, is_image: bool) -> tuple[Mask, NDArray[np.uint8]]:
    padded = np.pad(mask, 1).astype(np.uint8)
    corners = list(np.ndindex(1 if is_image else 2, 2, 2))
    blocks = sum(np.roll(padded, np.negative(corner), (0, 1, 2)) << bit for bit, corner in enumerate(corners))
    surface = (blocks != 0) & (blocks != 2 ** len(corners) - 1)
    return surface, blocks[surface]  # type: ignore[index]


def _transform(surface: Mask, lattice: Lattice) -> Floats:
    """Each voxel's distance to the `surface`. Rounding keeps the order of sums, so each axis takes its own minimum."""
    squares = np.where(surface, 0.0, np.inf)
    for axis in (2, 1, 0) if lattice.is_reversed else (0, 1, 2):
        lines = np.moveaxis(squares, axis, -1)
        places = np.arange(lines.shape[-1])
        best = np.full(lines.shape, np.inf)
        for place in places:
            np.minimum(best, lines[..., place, None] + np.square((places - place) * lattice.spacing[axis]), out=best)
        squares = np.moveaxis(best, -1, axis)
    return np.sqrt(squares)
