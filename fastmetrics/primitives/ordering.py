"""Ordering: how the scores of positives lie among those of negatives."""

from typing import NamedTuple, Protocol

from fastmetrics.core.arrays import Array
from fastmetrics.primitives.run import Run


class Separation(NamedTuple):
    positives: int
    negatives: int
    ordered: int
    """(positive, negative) pairs in which the positive scores higher."""
    tied: int
    precision_sum: float
    """Over the positives, the share of positives among all the scores that are at least as high."""
    positive_squares: float
    """Over the positives, the square of the number of negatives above each. Here and below, an equal counts half."""
    negative_squares: float
    """Over the negatives, the square of the number of positives below each."""


class Ordering(Protocol):
    def separate(self, scores: Array, target: Array, run: Run) -> list[Separation]:
        """One `Separation` for each column of the samples x columns `scores`, which have no NaN.

        `target` is either of the same shape, with 1 for a positive and 0 for a negative, or has the number of each
        sample's one positive column.
        """
