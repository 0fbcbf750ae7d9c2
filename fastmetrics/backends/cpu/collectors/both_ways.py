"""Collecting the nearest and the farthest for both ends of each pair of one set."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.at_once import AtOnce, true_score
from fastmetrics.backends.cpu.collectors.estimates import Estimates, estimated, padded
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel, routine
from fastmetrics.backends.cpu.runtime.vectors import bits, load_up_to, lowest_bit, splat
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings


class SoFar(NamedTuple):
    """Of every row of the set. Only one thread at a time may touch a row."""

    items: Ints
    """rows x k, best first, padded with -1."""
    scores: Floats
    floors: Floats
    """The last of those, side by side."""
    least: Floats

    @classmethod
    def blank(cls, rows: int, k: int, farthest: bool) -> "SoFar":
        least = np.full(rows, np.inf if farthest else -np.inf)
        return cls(np.full((rows, k), -1), np.full((rows, k), -np.inf), np.full(rows, -np.inf), least)


class BothWays(AtOnce):
    """A block of rows, which meets only later items. A true score is the same from either end, to the bit."""

    def __init__(self, scores: Embeddings, first_row: int, so_far: SoFar, tile_shape: tuple[int, int]) -> None:
        super().__init__(scores, first_row, tile_shape)
        self._so_far = so_far

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        job = padded(addends), self._estimates, self._exact(numbers), self._so_far
        return sum(_take_tile(tile, row, self._first_row, int(numbers[0]), *job) for row, tile in products)


@helper
def _enter(so_far: SoFar, row: int, item: int, score: float) -> bool:
    """Whether the pair changed what the row has."""
    is_farthest = score < so_far.least[row]
    so_far.least[row] = min(so_far.least[row], score)
    items = so_far.items[row]
    scores = so_far.scores[row]
    place = last = len(items) - 1
    if score < scores[last] or (score == scores[last] and item > items[last]):
        return is_farthest
    while place > 0 and (score > scores[place - 1] or (score == scores[place - 1] and item < items[place - 1])):
        items[place] = items[place - 1]
        scores[place] = scores[place - 1]
        place -= 1
    items[place] = item
    scores[place] = score
    so_far.floors[row] = scores[last]
    return True


@routine
def _settle(exact: Any, block_row: int, row: int, column: int, item: int, so_far: SoFar) -> bool:
    score = true_score(exact, block_row, column)
    return _enter(so_far, row, item, score) | _enter(so_far, item, row, score)


@kernel
def _take_tile(
    tile: Array,
    first_block_row: int,
    first_row: int,
    first_item: int,
    addends: Floats,
    estimates: Estimates,
    exact: Any,
    so_far: SoFar,
) -> int:
    """Settle each pair of a tile that may reach the floor of either end, or be below its least; count those in vain.

    Floors only rise and least scores only fall, so a pair that is passed over could never have mattered.
    """
    count = len(exact[1])
    in_vain = 0
    for tile_row in range(len(tile)):
        own = first_block_row + tile_row
        row = first_row + own
        gain, mix, offset, bound = estimates.gain[own], estimates.mix[own], estimates.offset[own], estimates.bound[own]
        for column in range(max(row + 1 - first_item, 0) & -LANES, count, LANES):
            estimate = estimated(tile, tile_row, column, addends, gain, mix, offset)
            upper, lower = estimate + splat(bound, LANES), estimate - splat(bound, LANES)
            floors = load_up_to(so_far.floors, first_item + column, count - column, LANES)
            least = load_up_to(so_far.least, first_item + column, count - column, LANES)
            is_near = (upper >= floors) | (upper >= splat(so_far.floors[row], LANES))
            reached = bits(is_near | (lower < least) | (lower < splat(so_far.least[row], LANES)))
            while reached:
                at = column + lowest_bit(reached)
                reached &= reached - 1
                if first_item + at > row:
                    in_vain += not _settle(exact, own, row, at, first_item + at, so_far)
    return in_vain
