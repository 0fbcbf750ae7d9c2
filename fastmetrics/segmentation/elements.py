"""The areas of surface elements: in each block of 2 x 2 x 2 voxels, the triangles of marching cubes.

A block's corners are its voxels, and the surface cuts each edge from the inside to the outside at its middle. Each
group of corners on the smaller side has one loop of such cuts. Of the ways to fill a loop with triangles, the classic
table has the one of the largest area, so that rule gives the areas of DeepMind's surface-distance.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.shapes import Lattice

Point = tuple[float, ...]
CORNERS = list(itertools.product((0, 1), repeat=3))
MOST_TRIANGLES = 4


@functools.lru_cache(16)
def distinct_areas(lattice: Lattice) -> tuple[Floats, Ints]:
    """Rising, and for each block the place of its own."""
    return np.unique(areas(lattice), return_inverse=True)


def areas(lattice: Lattice) -> Floats:
    """By block. For an image they are lengths: the areas of walls of height 1."""
    z, y, x = lattice.spacing
    if lattice.planes > 1:
        return np.sqrt(np.square(_normals() * [y * x, z * x, z * y]).sum(axis=2)).sum(axis=1)
    return np.sqrt(np.square(_normals()[::17] * [0, x, y]).sum(axis=2)).sum(axis=1)


@functools.cache
def _normals() -> Floats:
    """blocks x triangles x 3, each as long as its triangle is large."""
    normals = np.zeros((256, MOST_TRIANGLES, 3))
    for block in range(1, 128):
        smaller = block if block.bit_count() <= 4 else ~block
        corners = [corner for bit, corner in enumerate(CORNERS) if smaller >> bit & 1]
        triangles = [normal for group in _groups(corners) for normal in _largest_filling(group)]
        normals[[block, 255 - block], : len(triangles)] = triangles
    return normals


def _share_an_edge(first: Point, second: Point) -> bool:
    return math.dist(first, second) == 1


def _groups(corners: list[tuple[int, ...]]) -> list[frozenset[Point]]:
    groups: list[frozenset[Point]] = []
    for corner in corners:
        touched = [group for group in groups if any(_share_an_edge(corner, other) for other in group)]
        groups = [group for group in groups if group not in touched] + [frozenset([corner]).union(*touched)]
    return groups


@functools.cache
def _largest_filling(group: frozenset[Point]) -> list[Point]:
    edges = [
        (inner, outer) for inner in group for outer in CORNERS if outer not in group and _share_an_edge(inner, outer)
    ]
    cuts = sorted(tuple((a + b) / 2 for a, b in zip(*edge, strict=True)) for edge in edges)
    loop = [cuts.pop()]
    while cuts:
        on_one_face = (cut for cut in cuts if any(a == b != 0.5 for a, b in zip(cut, loop[-1], strict=True)))
        loop.append(next(on_one_face))
        cuts.remove(loop[-1])
    return max(_fillings(loop), key=lambda normals: sum(math.hypot(*normal) for normal in normals))


def _fillings(loop: list[Point]) -> Iterator[list[Point]]:
    """The side from the first point to the last is in one triangle, which leaves two smaller loops."""
    if len(loop) < 3:
        yield []
    for tip in range(1, len(loop) - 1):
        (a, b, c), (d, e, f) = ([to - at for at, to in zip(loop[0], end, strict=True)] for end in (loop[tip], loop[-1]))
        normal = (b * f - c * e) / 2, (c * d - a * f) / 2, (a * e - b * d) / 2
        for before, after in itertools.product(_fillings(loop[: tip + 1]), _fillings(loop[tip:])):
            yield [normal, *before, *after]
