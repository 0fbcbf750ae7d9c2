"""Collecting which points are in which balls, for both ends of each pair."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.at_once import AtOnce, true_score
from fastmetrics.backends.cpu.collectors.estimates import Estimates, estimated, padded
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.vectors import bits, load_up_to, lowest_bit, splat
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.balls import Balls, Inside
from fastmetrics.primitives.ranking import Embeddings


class Members(AtOnce):
    def __init__(
        self, scores: Embeddings, first_row: int, balls: Balls, inside: Inside, tile_shape: tuple[int, int]
    ) -> None:
        super().__init__(scores, first_row, tile_shape)
        self._balls = balls
        self._inside = inside

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        job = padded(addends), self._estimates, self._exact(numbers), self._balls, self._inside
        return sum(_take_tile(tile, row, self._first_row, int(numbers[0]), *job) for row, tile in products)


@kernel
def _take_tile(
    tile: Array,
    first_block_row: int,
    first_row: int,
    first_item: int,
    addends: Floats,
    estimates: Estimates,
    exact: Any,
    balls: Balls,
    inside: Inside,
) -> int:
    """Add a rows x items tile to `inside`, and return how many pairs were settled.

    A pair is in a ball if its lower bound is above the floor, and outside unless its upper bound is. Once a row is in
    one item's ball, the other items' balls cannot change its answer.
    """
    count = len(exact[1])
    settled = 0
    for tile_row in range(len(tile)):
        own = first_block_row + tile_row
        row = first_row + own
        floor = balls.row_floors[row]
        gain, mix, offset, bound = estimates.gain[own], estimates.mix[own], estimates.offset[own], estimates.bound[own]
        weight = 0
        for column in range(0, count, LANES):
            estimate = estimated(tile, tile_row, column, addends, gain, mix, offset)
            upper, lower = estimate + splat(bound, LANES), estimate - splat(bound, LANES)
            maybe_held = bits(upper > splat(floor, LANES))
            surely_held = bits(lower > splat(floor, LANES))
            maybe_holding = 0
            if not inside.rows[row]:
                floors = load_up_to(balls.item_floors, first_item + column, count - column, LANES)
                inside.rows[row] = bits(lower > floors) != 0
                maybe_holding = 0 if inside.rows[row] else bits(upper > floors)
            is_open = (maybe_held & ~surely_held) | maybe_holding
            reached = maybe_held | maybe_holding
            while reached:
                lane = lowest_bit(reached)
                reached &= reached - 1
                item = np.uint64(first_item + column + lane)
                is_held = True
                if (is_open >> lane) & 1:
                    score = true_score(exact, own, column + lane)
                    is_held = score > floor
                    inside.rows[row] |= score > balls.item_floors[item]
                    settled += 1
                if is_held:
                    weight += balls.item_weights[item]
                    if not inside.items[item]:  # a store would take the cache line from the other threads
                        inside.items[item] = True
        inside.weights[row] += weight
    return settled
