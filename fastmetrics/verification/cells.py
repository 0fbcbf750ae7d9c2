"""The scores that one pass has found in its bands, in bounded memory.

Each is counted in a *cell*. That is one exact score until a band has too many of those; it then drops the last bits of
its scores. So a pass either finds a threshold, or a narrower band that holds it.
"""

import bisect
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.sifting import MATCH, WRONG, Bands
from fastmetrics.roc.equal_error import Accepted

MAGNITUDE = 2**63 - 1
DROPPED_BITS = 2
HEADER_SCORES = 8
"""What two arrays count for, even if they are empty."""


def _keys(scores: Floats) -> Ints:
    """Integers in the same order, with -0.0 equal to 0.0."""
    bits = scores.view(np.int64)
    keys = bits & MAGNITUDE
    return np.negative(keys, out=keys, where=bits < 0)


def _score(key: int) -> float:
    size = float(np.int64(abs(key)).view(np.float64))
    return -size if key < 0 else size


def _accepted(by_kind: Ints) -> Accepted:
    return Accepted(int(by_kind[MATCH]), int(by_kind[WRONG]))


class _Counted(NamedTuple):
    keys: Ints
    """Rising, and distinct."""
    counts: Ints

    @classmethod
    def of(cls, keys: Ints, counts: Ints) -> "_Counted":
        """From rising keys."""
        is_new = keys[1:] != keys[:-1]
        if is_new.all():
            return cls(keys, counts)
        (firsts,) = np.nonzero(np.append(True, is_new))
        return cls(keys[firsts], np.add.reduceat(counts, firsts))

    def plus(self, other: "_Counted") -> "_Counted":
        if not len(self.keys):
            return other
        keys = np.concatenate([self.keys, other.keys])
        order = keys.argsort(kind="stable")  # a merge of two sorted runs
        return self.of(keys[order], np.concatenate([self.counts, other.counts])[order])


class _Band(NamedTuple):
    shift: int
    kinds: tuple[_Counted, ...]

    @property
    def size(self) -> int:
        return sum(len(kind.keys) for kind in self.kinds)

    def coarsened(self, shift: int) -> "_Band":
        if shift == self.shift:
            return self
        return _Band(shift, tuple(_Counted.of(keys >> (shift - self.shift), counts) for keys, counts in self.kinds))

    def plus(self, other: "_Band") -> "_Band":
        shift = max(self.shift, other.shift)
        pairs = zip(self.coarsened(shift).kinds, other.coarsened(shift).kinds, strict=True)
        return _Band(shift, tuple(ours.plus(theirs) for ours, theirs in pairs))


class Goal(NamedTuple):
    """Going down from the best score, a sum over the pairs that is to be reached."""

    per_genuine: int
    per_impostor: int
    total: int

    @classmethod
    def place(cls, place: int) -> "Goal":
        """The impostor in this place, from 1."""
        return cls(0, 1, place)

    @classmethod
    def equal_error(cls, of_all: Accepted) -> "Goal":
        return cls(of_all.negatives, of_all.positives, of_all.positives * of_all.negatives)

    def is_reached(self, genuine: int, impostors: int) -> bool:
        return self.per_genuine * genuine + self.per_impostor * impostors >= self.total


class Found(NamedTuple):
    """The score that reaches a goal lies from `low` to `high`."""

    low: float
    high: float
    counts: tuple[Accepted, Accepted] | None = None
    """If that is its exact score: the pairs above it, and those with the ones on it."""


class Cells:
    def __init__(self, bands: Bands, most_scores: int, most_cells: int) -> None:
        """It holds `most_scores` as they come. With more, another pass is likely, and `most_cells` narrow the bands."""
        nothing = _Counted(np.zeros(0, np.int64), np.zeros(0, np.int64))
        self._edges = bands
        self._most_scores = self._most = most_scores
        self._most_cells = most_cells
        self._bands = [_Band(0, (nothing, nothing))] * len(bands.low)
        self._waiting: list[tuple[Floats, Floats]] = []
        self._waiting_count = 0
        self._lock = threading.Lock()

    def keep(self, scores: Floats, is_match: NDArray[np.bool_]) -> None:
        with self._lock:
            self._waiting.append((scores[~is_match], scores[is_match]))
            self._waiting_count += len(scores) + HEADER_SCORES
            if self._waiting_count > self._most:
                self._most = self._most_cells
                self._count_waiting()

    def contents(self) -> list[_Band]:
        self._count_waiting()
        return self._bands

    def replace_with(self, everyones: list[list[_Band]]) -> None:
        """The `contents` of all the processes that shared the pass."""
        self._most = self._most_scores  # alike in every process
        self._bands = everyones[0]
        for theirs in everyones[1:]:
            self._add(theirs)

    def locate(self, goal: Goal, above: Ints) -> Found:
        """`above` has what the pass counted between the bands."""
        low, high = self._edges
        ceiling = np.inf
        passed = np.zeros(2, np.int64)
        for number in reversed(range(len(low))):
            passed += above[:, number]
            if goal.is_reached(*_accepted(passed)):
                return Found(float(np.nextafter(high[number], np.inf)), ceiling)
            inside = [kind.counts.sum() for kind in self._bands[number].kinds]
            if goal.is_reached(*_accepted(passed + inside)):
                return self._locate_in(number, goal, passed)
            passed += inside
            ceiling = float(np.nextafter(low[number], -np.inf))
        return Found(-np.inf, ceiling)

    def _locate_in(self, number: int, goal: Goal, passed: Ints) -> Found:
        shift, kinds = self._bands[number]
        from_the_top = [(keys, np.append(counts[::-1].cumsum()[::-1], 0)) for keys, counts in kinds]

        def reaching(key: int) -> Accepted:
            return _accepted(passed + [sums[keys.searchsorted(key)] for keys, sums in from_the_top])

        def highest_in(keys: Ints) -> Ints:
            return keys[: bisect.bisect_left(keys, True, key=lambda key: not goal.is_reached(*reaching(key)))][-1:]

        key = int(np.concatenate([highest_in(kind.keys) for kind in kinds]).max())
        if not shift:
            return Found(_score(key), _score(key), (reaching(key + 1), reaching(key)))
        least, most = _keys(np.array([self._edges.low[number], self._edges.high[number]])).tolist()
        return Found(_score(max(key << shift, least)), _score(min((key + 1 << shift) - 1, most)))

    def _count_waiting(self) -> None:
        """A few at a time, since counting takes several times the room of the scores."""
        while self._waiting:
            taken, size = [], 0
            while self._waiting and size < self._most:
                taken.append(self._waiting.pop())
                size += sum(map(len, taken[-1]))
            by_kind = [self._by_band(np.concatenate(kind)) for kind in zip(*taken, strict=True)]
            self._add([_Band(0, kinds) for kinds in zip(*by_kind, strict=True)])
        self._waiting_count = 0

    def _by_band(self, scores: Floats) -> list[_Counted]:
        scores.sort()
        parts = np.split(_keys(scores), scores.searchsorted(self._edges.low[1:]))
        return [_Counted.of(keys, np.ones(len(keys), np.int64)) for keys in parts]

    def _add(self, more: list[_Band]) -> None:
        bands = self._bands = list(self._bands)
        for number, band in enumerate(more):
            bands[number] = bands[number].plus(band)
        while sum(band.size for band in bands) > self._most:
            largest = max(range(len(bands)), key=lambda number: bands[number].size)
            bands[largest] = bands[largest].coarsened(bands[largest].shift + DROPPED_BITS)
