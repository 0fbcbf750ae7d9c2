"""The equal error rate: where the ROC curve, joined by straight lines, has as many false alarms as misses."""

from fractions import Fraction
from typing import NamedTuple


class Accepted(NamedTuple):
    """A point of the curve, in counts or in sums of weights."""

    positives: int
    negatives: int


def excess(point: Accepted, of_all: Accepted) -> Fraction:
    """The false positive rate minus the miss rate. It rises along the curve, from -1 to 1."""
    return sum((Fraction(some) / Fraction(every) for some, every in zip(point, of_all, strict=True)), Fraction(-1))


def equal_error_rate(before: Accepted, after: Accepted, of_all: Accepted) -> float:
    """From two neighbouring points. The `excess` is below 0 at the first, and not at the second."""
    low, high = excess(before, of_all), excess(after, of_all)
    negatives = before.negatives + (after.negatives - before.negatives) * low / (low - high)
    return float(negatives / of_all.negatives)
