"""Shapes: sets of voxels, held as runs along the last axis. These primitives are on the host for every backend."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import Run

MAX_SIDE = 2**18 - 2
MAX_ROWS = 2**31 - 1
ROW, START, STOP = range(3)

Shape: TypeAlias = NDArray[np.int32]
"""runs x (`ROW`, `START`, `STOP`), in the order of memory. Rows count through all planes. Two runs may touch."""


class Lattice(NamedTuple):
    """Where the voxels of a case lie. With one plane it is an image, which has no surface above or below."""

    planes: int
    height: int
    width: int
    spacing: tuple[float, float, float] = (1.0, 1.0, 1.0)
    is_reversed: bool = False
    """Whether the caller has the axes the other way round. Squares are added in the caller's order."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.planes, self.height, self.width

    @property
    def size(self) -> int:
        return self.planes * self.height * self.width

    @property
    def diagonal(self) -> float:
        sides = np.multiply(self.shape, self.spacing)
        return math.hypot(*sorted(sides[1:] if self.planes == 1 else sides))

    def box_of(self, *shapes: Shape) -> tuple[slice, slice, slice]:
        """The least one around all the `shapes`, which have a voxel."""
        rows, starts, stops = np.concatenate(shapes).T
        planes, lines = np.divmod(rows, self.height)
        ends = (planes, planes + 1), (lines, lines + 1), (starts, stops)
        z, y, x = (slice(int(low.min()), int(high.max())) for low, high in ends)
        return z, y, x


class Distances(NamedTuple):
    """From each point of one surface to the nearest of another, in any order."""

    lengths: Floats
    blocks: NDArray[np.uint8] | None
    """Of surface elements: bit 4 z + 2 y + x says whether that voxel of the block is inside. An image has 4 bits."""


def lengths_of(shape: Shape) -> Ints:
    return np.subtract(shape[:, STOP], shape[:, START], dtype=np.int64)


class Shapes(Protocol):
    def find_runs(self, first: NDArray[Any], second: NDArray[Any], with_zeros: bool, run: Run) -> Shape:
        """Runs along which neither of two rows x width masks changes. Those of 0 in both may be left out."""

    def surface_distances(
        self, pairs: Sequence[tuple[Shape, Shape]], lattice: Lattice, of_elements: bool, run: Run
    ) -> list[tuple[Distances, Distances]]:
        """For each pair of shapes that are not empty: from the first one's surface to the second's, and back.

        A surface is the voxels with a face on the outside; or, `of_elements`, the corners whose blocks of 2 x 2 x 2
        voxels are neither full nor empty. A length is the root of ``(a * a + b * b) + c * c``, where each of the three
        is a whole number of steps times its spacing.
        """

    def components(self, shape: Shape, lattice: Lattice, run: Run) -> Ints:
        """For each run, the number of its part, in the order of the parts' first runs. Corners connect."""
