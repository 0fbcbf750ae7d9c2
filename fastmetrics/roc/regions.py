"""The regions of masks, and the per-region overlap (PRO) in which each counts alike (Bergmann et al. 2019)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import HostBackend
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.shapes import MAX_SIDE, Lattice, lengths_of
from fastmetrics.roc.places import Places, checked_rate

USUAL_LIMIT = 0.3


def shares_of(is_positive: NDArray[np.bool_], is_one_map: bool, backend: HostBackend, run: Run) -> Floats:
    """For each positive, in order, its share of its region. Unless it `is_one_map`, the last two axes are the maps."""
    shape = is_positive.shape[:-1] if is_positive.ndim > 2 and is_positive.shape[-1] == 1 else is_positive.shape
    shape = (1, 1, *(length for length in shape if length > 1))[-3:] if is_one_map else shape
    if len(shape) < 2 or max(shape[-2:]) > MAX_SIDE or (is_one_map and np.prod(shape) != is_positive.size):
        raise InputError(
            f"`regions` need maps with sides up to {MAX_SIDE:,}, but a mask has the shape {is_positive.shape}"
        )
    parts = [np.zeros(0)]
    for mask in is_positive.reshape(-1, *shape[-3 if is_one_map else -2 :]) if is_positive.size else ():
        rows = mask.reshape(-1, shape[-1])
        runs = backend.find_runs(rows, rows, False, run)
        regions = backend.components(runs, Lattice(len(rows) // shape[-2], *shape[-2:]), run)
        lengths = lengths_of(runs)
        parts.append((1 / np.bincount(regions, lengths))[regions].repeat(lengths))
    return np.concatenate(parts)


class Overlaps(NamedTuple):
    places: Places
    shares: Floats
    """Of each of its positives. They add up to the number of regions."""

    def area(self, limit: Any) -> float:
        """A positive is found where its negatives above have passed, or gradually while those that tie with it do."""
        places = self.places
        if not (allowed := checked_rate(limit, "limit") * places.negatives):
            raise InputError("limit must be above 0")
        after = np.maximum(places.below - (places.negatives - allowed), 0)
        (ties,) = (places.tied > 0).nonzero()
        tied = places.tied[ties]
        after[ties] += np.square(np.clip(allowed - (places.negatives - places.below[ties] - tied), 0, tied)) / (
            2 * tied
        )
        after *= self.shares
        return float(after.sum() / (allowed * self.shares.sum()))

    def curve(self) -> tuple[Floats, Floats, Floats]:
        false, true, thresholds = self.places.steps().corners()
        found = np.append(0, self.shares[::-1].cumsum())
        return np.append(0, false / false[-1]), np.append(0, found[true] / found[-1]), np.append(np.inf, thresholds)
