"""From the distances between two surfaces to HD, its percentile, ASSD and NSD.

Distances are sorted before they are added, so no bit depends on the order in which a backend found them.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.primitives.shapes import Distances, Lattice
from fastmetrics.segmentation import elements
from fastmetrics.segmentation.options import Options


class SurfaceValues(NamedTuple):
    hd: float
    percentile: float
    assd: float
    nsd: float

    @classmethod
    def of(
        cls, both: tuple[Distances, Distances], lattice: Lattice, tolerance: float, options: Options
    ) -> "SurfaceValues":
        there, back = (_Rising.of(each, lattice) for each in both)
        parts = [_Rising.of(_pooled(*both), lattice)] if options.pooling == "pooled" else [there, back]
        size = there.size_within(math.inf) + back.size_within(math.inf)
        return cls(
            max(there.lengths[-1], back.lengths[-1]),
            max(part.percentile(options.percentile) for part in parts),
            (there.total() + back.total()) / size,
            (there.size_within(tolerance) + back.size_within(tolerance)) / size,
        )

    @classmethod
    def of_one_side(cls, lattice: Lattice, options: Options) -> "SurfaceValues":
        distance = {"diagonal": lattice.diagonal, "skip": math.nan}.get(options.missing, options.missing)
        return cls(distance, distance, distance, 0.0)


def _pooled(there: Distances, back: Distances) -> Distances:
    blocks = None if there.blocks is None or back.blocks is None else np.append(there.blocks, back.blocks)
    return Distances(np.append(there.lengths, back.lengths), blocks)


class _Rising(NamedTuple):
    lengths: Floats
    areas: Floats | None
    """Without these, each point counts once."""

    @classmethod
    def of(cls, distances: Distances, lattice: Lattice) -> "_Rising":
        if distances.blocks is None:
            return cls(np.sort(distances.lengths), None)
        order = distances.lengths.argsort()
        lengths = distances.lengths[order]
        sizes, size_of_block = elements.distinct_areas(lattice)
        places = np.append(0, lengths[1:] != lengths[:-1]).cumsum()
        keys = np.sort(places << 8 | size_of_block[distances.blocks[order]])  # equal lengths go by their areas
        return cls(lengths, sizes[keys & 255])

    def total(self) -> float:
        return (self.lengths if self.areas is None else self.lengths * self.areas).sum()

    def size_within(self, reach: float) -> float:
        count = int(self.lengths.searchsorted(reach, "right"))
        return count if self.areas is None else self.areas[:count].sum()

    def percentile(self, percent: float) -> float:
        """NumPy's, between two distances; or, of elements, the first that covers this share of the area."""
        last = len(self.lengths) - 1
        if self.areas is not None:
            return self.lengths[min(int((self.areas.cumsum() / self.areas.sum()).searchsorted(percent / 100)), last)]
        place, fraction = divmod(last * (percent / 100), 1)
        low, high = self.lengths.item(int(place)), self.lengths.item(min(int(place) + 1, last))
        return low + (high - low) * fraction
