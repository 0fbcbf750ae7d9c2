"""Float32 products of rows as they lie in memory.

BLAS copies both sides into a layout of its own, which is most of its time if one side is short. It may also add a
product's terms in any order. Here each lane adds its own, so the error bound is many times tighter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import HAS_AVX512, LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.vectors import (
    convert,
    decode,
    load,
    load_up_to,
    multiply_add,
    prefetch,
    splat,
    totals,
)
from fastmetrics.backends.cpu.scores import true_sum
from fastmetrics.core.arrays import Array, Floats

Values = NDArray[np.float32]
Four = tuple[Any, Any, Any, Any]

PART_COLUMNS = 512
QUERIES_AT_ONCE = 4 if HAS_AVX512 else 3
"""Their sums with four items fit in the registers."""
LEAST_BYTES_AHEAD = 2048


def depth_of(width: int) -> int:
    """The most additions that a term goes through, and the scaling of the sum."""
    return -(-min(width, PART_COLUMNS) // LANES) + LANES.bit_length() + width // PART_COLUMNS + 1


@helper
def _floats(tile: Array, item: int, column: int, count: int) -> Any:
    return convert(decode(load_up_to(tile, item * tile.shape[1] + column, count, LANES)), np.float32)


@helper
def _values(tile: Array, items: Four, column: int, count: int) -> Four:
    a, b, c, d = items
    return (
        _floats(tile, a, column, count),
        _floats(tile, b, column, count),
        _floats(tile, c, column, count),
        _floats(tile, d, column, count),
    )


@helper
def _plus(sums: Four, values: Four, queries: Values, row: int, column: int) -> Four:
    query = load(queries, row * queries.shape[1] + column, LANES)
    a, b, c, d = values
    w, x, y, z = sums
    return multiply_add(a, query, w), multiply_add(b, query, x), multiply_add(c, query, y), multiply_add(d, query, z)


@helper
def _added(sums: Four, values: Four, queries: Values, rows: Four, column: int) -> Four:
    a, b, c, d = sums
    return (
        _plus(a, values, queries, rows[0], column),
        _plus(b, values, queries, rows[1], column),
        _plus(c, values, queries, rows[2], column),
        _plus(d, values, queries, rows[3], column) if QUERIES_AT_ONCE == 4 else d,
    )


@helper
def _write(sums: Four, factors: Four, row: int, places: Four, is_first: bool, out: Values) -> None:
    """All are read before any is written, since the last places may be the same."""
    own = out[np.uint64(row)]
    a, b, c, d = totals(sums)
    a, b, c, d = a * factors[0], b * factors[1], c * factors[2], d * factors[3]
    if not is_first:
        a, b, c, d = a + own[places[0]], b + own[places[1]], c + own[places[2]], d + own[places[3]]
    own[places[0]], own[places[1]], own[places[2]], own[places[3]] = a, b, c, d


@helper
def _four_from(first: int, count: int) -> Four:
    """Where there are too few, the last one is repeated."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@helper
def _factor(tile: Array, item: int, norms: Floats, measures: bool, divides: bool) -> np.float32:
    if measures:
        norms[np.uint64(item)] = np.sqrt(true_sum(tile, item, tile, item, False))
    return np.float32(1) / np.float32(norms[np.uint64(item)]) if divides else np.float32(1)


@kernel
def multiply_rows(
    queries: Values, tile: Array, norms: Floats, measures: bool, divides: bool, first_item: int, out: Values
) -> None:
    """Write the products of queries, padded with zeros to whole vectors, and a `stored` tile of items.

    They go to the columns of `out` from `first_item`. If it `measures`, the tile's `norms` are written too, and if it
    `divides`, the products are divided by those.
    """
    width = tile.shape[1]
    zero = splat(np.float32(0), LANES)
    ahead = max(4 * width, LEAST_BYTES_AHEAD // tile.itemsize)
    for item in range(0, len(tile), 4):
        items = a, b, c, d = _four_from(item, len(tile))
        places = (
            np.uint64(first_item + a),
            np.uint64(first_item + b),
            np.uint64(first_item + c),
            np.uint64(first_item + d),
        )
        factors = (
            _factor(tile, a, norms, measures, divides),
            _factor(tile, b, norms, measures, divides),
            _factor(tile, c, norms, measures, divides),
            _factor(tile, d, norms, measures, divides),
        )
        fetched = item * width + ahead
        fetched_a_step = -(-4 * LANES // -(-len(queries) // QUERIES_AT_ONCE))
        for first in range(0, width, PART_COLUMNS):  # a part of four items stays in L1
            stop = min(first + PART_COLUMNS, width)
            whole = stop & -LANES
            for row in range(0, len(queries), QUERIES_AT_ONCE):
                rows = _four_from(row, len(queries))
                zeros = zero, zero, zero, zero
                sums = zeros, zeros, zeros, zeros
                for column in range(first, whole, LANES):
                    prefetch(tile, fetched)
                    prefetch(tile, fetched + fetched_a_step // 2)
                    fetched += fetched_a_step
                    sums = _added(sums, _values(tile, items, column, LANES), queries, rows, column)
                if whole < stop:
                    sums = _added(sums, _values(tile, items, whole, stop - whole), queries, rows, whole)
                _write(sums[0], factors, row, places, first == 0, out)
                if row + 1 < len(queries):
                    _write(sums[1], factors, row + 1, places, first == 0, out)
                if row + 2 < len(queries):
                    _write(sums[2], factors, row + 2, places, first == 0, out)
                if QUERIES_AT_ONCE == 4 and row + 3 < len(queries):
                    _write(sums[3], factors, row + 3, places, first == 0, out)
