"""Where each positive lies among the negatives: all that the values and the operating points need."""

import bisect
import math
from collections.abc import Collection
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import spans
from fastmetrics.roc.batches import common_type
from fastmetrics.roc.equal_error import Accepted, equal_error_rate, excess

SUMMED_AT_ONCE = 2**16


class OperatingPoint(NamedTuple):
    """A threshold, and the rates that it gives."""

    threshold: float
    """Scores above it are positive, as in `fm.confusion`."""
    tpr: float
    """The share of the positives that are above it."""
    fpr: float
    """The share of the negatives that are above it."""
    precision: float
    """The share of positives among those above it."""
    f1: float
    """The harmonic mean of `precision` and `tpr`."""


class Places(NamedTuple):
    positives: NDArray[Any]
    """Their scores, rising."""
    below: Ints
    """The negatives below each."""
    tied: Ints
    negatives: int

    @classmethod
    def of(cls, scores: NDArray[Any], is_positive: NDArray[np.bool_]) -> "Places":
        positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
        below = negatives.searchsorted(positives)
        return cls(positives, below, negatives.searchsorted(positives, "right") - below, len(negatives))

    def separation(self) -> Separation:
        """Without the squares, which are for independent samples."""
        ordered = tied = 0
        precisions = []
        for part in spans(len(self.positives), SUMMED_AT_ONCE):
            true = len(self.positives) - self._first_equals(part)
            precisions.append((true / (true + (self.negatives - self.below[part]))).sum())
            ordered += int(self.below[part].sum())
            tied += int(self.tied[part].sum())
        return Separation(len(self.positives), self.negatives, ordered, tied, math.fsum(precisions), math.nan, math.nan)

    def _first_equals(self, part: slice) -> Ints:
        """For some positives, the place of the first with the same score."""
        scores = self.positives[part]
        firsts = np.arange(part.start, part.stop)
        firsts[0] = self.positives.searchsorted(scores[0])
        firsts[1:][scores[1:] == scores[:-1]] = 0
        return np.maximum.accumulate(firsts)

    def steps(self) -> "Steps":
        firsts = np.flatnonzero(np.append(True, self.positives[1:] != self.positives[:-1]))[::-1]
        true = len(self.positives) - firsts
        return Steps(
            self.positives[firsts], true, self.negatives - self.below[firsts], self.tied[firsts], self.negatives
        )


class Steps(NamedTuple):
    """The counts of ``score >= level``, for each distinct score of a positive, falling. No others can be better."""

    levels: NDArray[Any]
    true: Ints
    false: Ints
    tied: Ints
    """The negatives on each level."""
    negatives: int

    def corners(self) -> tuple[Ints, Ints, Floats]:
        """False and true positives and thresholds: just above each level and on it, and then of all the scores."""
        levels = self.levels.astype(np.float64)
        false = np.append(np.column_stack([self.false - self.tied, self.false]), self.negatives)
        true = np.append(np.column_stack([np.append(0, self.true[:-1]), self.true]), self.true[-1])
        thresholds = np.append(np.column_stack([np.nextafter(levels, np.inf), levels]), -np.inf)
        is_new = np.diff(false + true, prepend=0) > 0
        return false[is_new], true[is_new], thresholds[is_new]

    def equal_error_rate(self) -> float:
        false, true, _ = self.corners()

        def point(number: int) -> Accepted:
            return Accepted(true[number].item(), false[number].item()) if number >= 0 else Accepted(0, 0)

        of_all = point(len(true) - 1)
        after = bisect.bisect_left(range(len(true)), True, key=lambda number: excess(point(number), of_all) >= 0)
        return equal_error_rate(point(after - 1), point(after), of_all)

    def reaching(self, tpr: float) -> int:
        return int(np.searchsorted(self.true / self.true[-1], checked_rate(tpr, "tpr"))) if tpr != 0 else -1

    def within(self, fpr: float) -> int:
        return int(np.searchsorted(self.false / self.negatives, checked_rate(fpr, "fpr"), "right")) - 1

    def best_f1(self) -> int:
        return int(np.argmax(self.true / (self.true + self.false + self.true[-1])))

    def point(self, step: int, precisions: Collection[str]) -> OperatingPoint:
        """At step -1, nothing is positive."""
        if step < 0:
            return OperatingPoint(math.inf, 0.0, 0.0, math.nan, 0.0)
        true, false, positives = self.true[step].item(), self.false[step].item(), self.true[-1].item()
        rates = true / positives, false / self.negatives, true / (true + false), 2 * true / (true + false + positives)
        return OperatingPoint(_just_below(self.levels[step], precisions), *rates)


def checked_rate(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {value!r}")
    return float(value)


def _just_below(level: Any, precisions: Collection[str]) -> float:
    """The next lower number of the scores' own type, in which a threshold is compared. Minus infinity has none."""
    if level == -np.inf:
        return math.nan
    if set(precisions) == {"bfloat16"}:
        lower = np.nextafter(np.float32(level), np.float32(-np.inf))
        word = int(lower.view(np.uint32)) + (0xFFFF if lower < 0 else 0)
        return float(np.uint32(word & 0xFFFF0000).view(np.float32))
    dtype = common_type(precisions)
    if dtype.kind != "f":
        return float(int(level) - 1)
    with np.errstate(over="ignore"):
        return float(np.nextafter(dtype.type(level), dtype.type(-np.inf)))
