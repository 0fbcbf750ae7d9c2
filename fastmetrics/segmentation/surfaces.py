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
        parts = [there.with_those_of(back)] if options.pooling == "pooled" else [there, back]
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


class _Rising(NamedTuple):
    lengths: Floats
    areas: Floats | None
    """Without these, each point counts once."""

    @classmethod
    def of(cls, distances: Distances, lattice: Lattice) -> "_Rising":
        return cls.sorting(
            distances.lengths, None if distances.blocks is None else elements.areas(lattice)[distances.blocks]
        )

    @classmethod
    def sorting(cls, lengths: Floats, areas: Floats | None) -> "_Rising":
        if areas is None:
            lengths.sort()
            return cls(lengths, None)
        order = np.lexsort((areas, lengths))
        return cls(lengths[order], areas[order])

    def with_those_of(self, other: "_Rising") -> "_Rising":
        areas = None if self.areas is None or other.areas is None else np.append(self.areas, other.areas)
        return self.sorting(np.append(self.lengths, other.lengths), areas)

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
