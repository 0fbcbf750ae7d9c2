"""A list of pairs with their scores, and the independent units that it has."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays, digests
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError, UndefinedError

MOST_GROUPS = 2**12
"""More units are dealt into this many groups, so that a saved result stays small. That adds 1% of noise to a width."""


def same_flags(same: ArrayLike, count: int) -> NDArray[np.bool_]:
    """In new memory."""
    labels = arrays.to_host(arrays.numbers(same, "same", host=True))
    if labels.shape not in {(count,), (count, 1)}:
        raise InputError(f"same must have one value for each of the {count:,} pairs, but has shape {labels.shape}")
    flags = labels.reshape(count).copy() if labels.dtype == bool else labels.reshape(count) == 1
    genuine = int(np.count_nonzero(flags))
    if labels.dtype != bool and all(genuine + np.count_nonzero(labels == other) < count for other in (0, -1)):
        raise InputError(f"same must be booleans, or 1 with 0 or -1, but has {np.unique(labels)[:4].tolist()}")
    if genuine in {0, count}:
        raise UndefinedError(f"there is no {'impostor' if genuine else 'genuine'} pair; the list needs both kinds")
    return flags


class Units(NamedTuple):
    noun: str
    size: int
    groups: NDArray[np.int16]
    """ends x pairs: the group of each end's unit."""

    def sums(self, influences: Floats) -> Floats:
        """A pair of two units is drawn with either, so it adds to both."""
        groups = min(self.size, MOST_GROUPS)
        first, *others = self.groups
        sums = np.bincount(first, influences, groups)
        for second in others:
            sums += np.bincount(second, influences * (second != first), groups)
        return sums.astype(np.float64)


@dataclass(frozen=True)
class Trials:
    scores: NDArray[Any]
    same: NDArray[np.bool_]
    folds: NDArray[np.uint8] | None = None
    ends: NDArray[np.int32] | None = None
    """pairs x 2: the samples of each, if they are known."""
    identities: Ints | None = None
    """Of each sample, from 0. Without them, the samples that genuine pairs link are one identity."""

    def take(self, chosen: Ints) -> "Trials":
        ends = None if self.ends is None else self.ends[chosen]
        return Trials(self.scores[chosen], self.same[chosen], None, ends, self.identities)

    @functools.cached_property
    def units(self) -> Units:
        if self.ends is None:
            return Units("pairs, which are taken as independent", len(self.same), _dealt(len(self.same))[None])
        identities = self._linked(self.ends) if self.identities is None else self.identities
        of_ends = identities.astype(np.int32)[self.ends]
        firsts = np.full(len(identities), of_ends.size)
        np.minimum.at(firsts, of_ends.ravel(), np.arange(of_ends.size))
        count = int(np.count_nonzero(firsts < of_ends.size))
        groups = np.zeros(len(identities), np.int16)
        groups[firsts.argsort()[:count]] = _dealt(count)  # as they come in the list, however the rows are ordered
        return Units("identities", count, groups[of_ends.T])

    def _linked(self, ends: NDArray[np.int32]) -> Ints:
        from scipy.sparse import coo_array, csgraph

        samples = int(ends.max()) + 1
        links = ends[self.same]
        graph = coo_array((np.ones(len(links), bool), tuple(links.T)), (samples, samples))
        return csgraph.connected_components(graph, directed=False)[1]


def _dealt(units: int) -> NDArray[np.int16]:
    numbers = np.arange(units)
    return (numbers if units <= MOST_GROUPS else (digests.mixed(numbers) >> 32) % MOST_GROUPS).astype(np.int16)
