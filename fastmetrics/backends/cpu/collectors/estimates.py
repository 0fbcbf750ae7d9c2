"""A screen's products in the units of a score, for collectors that compare the pairs of different rows."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper
from fastmetrics.backends.cpu.runtime.vectors import convert, load, load_up_to, multiply_add, splat
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings

MAX_BLOCK_ROWS = 4096
TILE_PAIRS = 2**18
LEAST_TILE_ITEMS = 256


class Estimates(NamedTuple):
    """``gain[row] * product + mix[row] * addend[item] + offset[row]`` is within ``bound[row]`` of the true score."""

    gain: Floats
    mix: Floats
    offset: Floats
    bound: Floats

    @classmethod
    def of(cls, scaling: Scaling, scores: Embeddings) -> "Estimates":
        queries = Centred.of(scores).queries
        scale = queries.scale
        with np.errstate(over="ignore"):  # such a bound leaves every pair open
            return cls(scaling.gain * scale, scaling.mix * scale, queries.offset, scaling.bound * scale)


def padded(addends: Floats) -> Floats:
    """To whole vectors, with NaN, which no comparison passes."""
    out = np.full(tiles.round_up(len(addends), LANES), np.nan)
    out[: len(addends)] = addends
    return out


def tile_shape(rows: int, width: int, memory: int, bytes_per_pair: int) -> tuple[int, int]:
    """For a block of so many rows, within a quarter of a thread's `memory` each for the items and for their pairs."""
    items = max(1, min(max(LEAST_TILE_ITEMS, TILE_PAIRS // (rows + width)), memory // (4 * 16 * width)))
    return max(1, min(TILE_PAIRS, memory // (4 * bytes_per_pair)) // items), items


@helper
def estimated(tile: Array, tile_row: int, column: int, addends: Floats, gain: float, mix: float, offset: float) -> Any:
    """`LANES` scores of a row."""
    width = tile.shape[1]
    products = convert(load_up_to(tile, tile_row * width + column, width - column, LANES), np.float64)
    rest = multiply_add(load(addends, column, LANES), splat(mix, LANES), splat(offset, LANES))
    return multiply_add(products, splat(gain, LANES), rest)
