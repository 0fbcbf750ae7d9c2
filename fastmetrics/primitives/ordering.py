"""Ordering: how the scores of positives lie among those of negatives."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Array, Floats, Ints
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
    def count_below(self, positives: NDArray[Any], negatives: Iterable[NDArray[Any]], run: Run) -> Ints:
        """2 x positives: for each of the rising `positives`, the negatives below it, and those equal to it.

        The negatives come in flat parts, of the positives' type and without NaN, and are not all held at once.
        """

    def separate(self, scores: Array, target: Array, run: Run) -> list[Separation]:
        """One `Separation` for each column of the samples x columns `scores`, which have no NaN.

        `target` is either of the same shape, with 1 for a positive and 0 for a negative, or has the number of each
        sample's one positive column.
        """


class Picked(NamedTuple):
    scores: NDArray[Any]
    checksum: int
    """Of those: the sum of their `stirred` words, modulo 2^32."""
    checksum_of_all: int
    has_nan: bool


class HostOrdering(Protocol):
    """On the host for every backend."""

    def pick(self, scores: NDArray[Any], is_positive: NDArray[np.bool_], positives: bool, run: Run) -> Picked:
        """Of flat scores of 32 or 64 bits, those of the `positives` or else the others, in their order."""

    def sorted_sides(self, scores: NDArray[Any], is_positive: NDArray[np.bool_], run: Run) -> list[NDArray[Any]]:
        """Of flat scores without NaN: those of the positives and those of the others, each rising, in new memory."""

    def weigh(self, scores: NDArray[Any], signed: Floats, run: Run) -> tuple[float, float]:
        """AUC and average precision of flat scores. Both kinds occur, and the weights of the negatives are below 0."""

    def rising_order(self, values: NDArray[Any], run: Run) -> Ints:
        """The stable ``argsort`` of flat numbers without NaN."""


STIRRING = 0x9E3779B9


def stirred(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """So that two changes do not cancel in a sum."""
    mixed = words ^ words >> 15
    return mixed * (mixed + np.uint32(STIRRING))


def refilled(parts: Iterable[NDArray[Any]], buffer: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """The `buffer`, each time that the `parts` have filled it, and then as much of it as the rest fill."""
    filled = 0
    for part in parts:
        while len(part):
            taken = min(len(part), len(buffer) - filled)
            buffer[filled : filled + taken] = part[:taken]
            part = part[taken:]
            filled = (filled + taken) % len(buffer)
            if not filled:
                yield buffer
    if filled:
        yield buffer[:filled]
