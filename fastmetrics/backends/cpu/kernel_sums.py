"""Kernel sums: each thread multiplies blocks of its own, and cubes them in float64 while they are in cache.

With x = a + c and y = b + d, where c and d are centres, x . y = a . b + a . d + c . b + c . d. Only a . b costs much,
and it is the smallest, so it is made in float32. Its roundings mostly cancel in a sum. Where a sample shows that they
do not, as with many equal rows, or where values are large, the block is multiplied in float64.
"""

import functools
import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.runtime.vectors import (
    convert,
    decode,
    load,
    load_up_to,
    multiply_add,
    splat,
    store,
    total,
)
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.kernel_sums import Block, Subsets, blocks_of
from fastmetrics.primitives.run import Run

MOST_ROWS = 1024
STEP = 16
SAMPLED_ROWS = 32
SAMPLED_COLUMNS = 96
LEAST_FLOAT32_ROWS = 256
"""With fewer, the sample costs what float32 saves."""
LEAST_FLOAT32_TERMS = 2**28
"""Of a whole call. Fewer take a few milliseconds in float64."""
MOST_MEAN_ERROR = 1e-9
"""Of the sampled pairs. KID adds means with weights of 4 in all."""
MOST_ROUNDING = 5e-7
"""What one rounding may be worth in any pair, so that no row outside the sample can spoil the mean."""


class _Moved(NamedTuple):
    """Rows minus their centre."""

    rows: NDArray[Any]
    addends: Floats
    """Their products with the other side's centre."""
    longest: float


def sum_kernel(first: Subsets, second: Subsets | None, run: Run) -> Floats:
    """Blocks do not depend on the threads, and are added in order, so neither does any bit of a sum."""
    width = first.rows.shape[1]
    side = max(1, min(MOST_ROWS, run.host_memory // (48 * width), math.isqrt(run.host_memory // 16)))
    side = min(side, max(first.chosen.shape[1], (second or first).chosen.shape[1]))
    run = run.with_threads_of(24 * side * width + 8 * side * side)
    blocks = list(blocks_of(first, second, side))
    may_round = first.chosen.size * (second or first).chosen.shape[1] * width >= LEAST_FLOAT32_TERMS
    sums = np.empty(len(blocks))
    own = threading.local()

    def work(number: int) -> None:
        if not hasattr(own, "summer"):
            own.summer = _Summer(first.rows, (second or first).rows, side)
        with np.errstate(over="ignore", invalid="ignore"):
            sums[number] = own.summer.sum_of(blocks[number], may_round)

    with blas_threads(1):
        run_tasks(work, range(len(blocks)), run)
    return np.bincount([block.subset for block in blocks], sums).astype(np.float64)


class _Summer:
    """One thread's scratch, for blocks of up to `side` x `side` pairs."""

    def __init__(self, rows: Array, others: Array, side: int) -> None:
        self._sides = rows, others
        self._width = rows.shape[1]
        self._scratch = np.empty((2, side * self._width + STEP))
        self._products = np.empty(side * side)
        self._origin = np.zeros(tiles.round_up(self._width, STEP))

    def sum_of(self, block: Block, may_round: bool) -> float:
        is_large = min(len(block.first), len(_columns_of(block))) >= LEAST_FLOAT32_ROWS
        found = self._in_float32(block) if may_round and is_large else None
        if found is None:
            x, y = self._moved_sides(block, self._origin, self._origin, np.float64)
            found = _sum_cubes(self._multiply(x, y), x.addends, y.addends, self._width, block.second is None)
        return found * (2 if block.second is None else block.times)

    def _in_float32(self, block: Block) -> float | None:
        rows = _shuffled(len(block.first))[:SAMPLED_ROWS]
        columns = _shuffled(len(_columns_of(block)))[-SAMPLED_COLUMNS:]  # so no row meets itself
        samples = block.first[rows], _columns_of(block)[columns]
        first, second = (
            self._moved(side, samples[side], self._origin, self._origin, np.float64).rows for side in (0, 1)
        )
        wanted = self._mean_of_cubes(first @ second.T)
        centres = np.zeros((2, len(self._origin)))
        centres[:, : self._width] = (second if block.second is None else first).mean(axis=0), second.mean(axis=0)

        x, y = self._moved_sides(block, centres[0], centres[1], np.float32)
        lengths = np.linalg.norm(centres, axis=1)
        largest_base = (x.longest + lengths[0]) * (y.longest + lengths[1]) / self._width + 1
        if not 3 * largest_base**2 * x.longest * y.longest / self._width * 2.0**-24 <= MOST_ROUNDING:
            return None
        products = self._multiply(x, y)
        of_rows = x.addends + centres[0] @ centres[1]
        sampled = products[rows][:, columns] + of_rows[rows, None] + y.addends[columns]
        if not abs(self._mean_of_cubes(sampled) - wanted) <= MOST_MEAN_ERROR:
            return None
        return _sum_cubes(products, of_rows, y.addends, self._width, block.second is None)

    def _mean_of_cubes(self, products: Floats) -> float:
        bases = products / self._width + 1
        return float((bases * bases * bases).mean())

    def _moved_sides(self, block: Block, centre: Floats, other: Floats, dtype: Any) -> tuple[_Moved, _Moved]:
        x = self._moved(0, block.first, centre, other, dtype)
        return x, x if block.second is None else self._moved(1, block.second, other, centre, dtype)

    def _moved(self, side: int, chosen: Ints, centre: Floats, other: Floats, dtype: Any) -> _Moved:
        out = self._scratch[side].view(dtype)
        addends = np.empty(len(chosen))
        longest = _move(*tiles.gathered(self._sides[side], chosen), centre, other, out, addends)
        return _Moved(out[: len(chosen) * self._width].reshape(len(chosen), -1), addends, longest)

    def _multiply(self, x: _Moved, y: _Moved) -> NDArray[Any]:
        out = self._products.view(x.rows.dtype)[: len(x.rows) * len(y.rows)].reshape(len(x.rows), -1)
        return np.matmul(x.rows, y.rows.T, out=out)  # for x with itself, NumPy multiplies only a triangle


@functools.lru_cache(8)
def _shuffled(count: int) -> Ints:
    return np.random.RandomState(0).permutation(count)


def _columns_of(block: Block) -> Ints:
    return block.first if block.second is None else block.second


@kernel
def _move(rows: Array, chosen: Ints, centre: Floats, other: Floats, out: Array, addends: Floats) -> float:
    """Write ``rows[chosen] - centre`` flat, and their products with `other`. Return the largest length.

    Both centres are padded with zeros. A row's last store runs into the next row, which is written after it.
    """
    width = rows.shape[1]
    largest = 0.0
    for place in range(len(chosen)):
        products = squares = splat(0.0, STEP)
        for column in range(0, width, STEP):
            values = decode(load_up_to(rows, chosen[place] * width + column, width - column, STEP))
            moved = convert(values, np.float64) - load(centre, column, STEP)
            products = multiply_add(moved, load(other, column, STEP), products)
            squares = multiply_add(moved, moved, squares)
            store(out, place * width + column, convert(moved, out))
        addends[place] = total(products)
        largest = max(largest, total(squares))
    return np.sqrt(largest)


@kernel
def _sum_cubes(products: Array, of_rows: Floats, of_columns: Floats, width: int, below_diagonal: bool) -> float:
    """Of rows x columns products with their addends, or only of those below the diagonal.

    Each row is summed apart, which rounds less.
    """
    columns = products.shape[1]
    scale = 1 / width
    whole = 0.0
    for row in range(len(products)):
        count = row if below_diagonal else columns
        shift = of_rows[row] * scale + 1
        sums = splat(0.0, STEP)
        for column in range(0, count & -STEP, STEP):
            terms = convert(load(products, row * columns + column, STEP), np.float64) + load(of_columns, column, STEP)
            bases = terms * splat(scale, STEP) + splat(shift, STEP)
            sums += bases * bases * bases
        own = total(sums)
        for column in range(count & -STEP, count):
            base = (products[row, column] + of_columns[column]) * scale + shift
            own += base * base * base
        whole += own
    return whole
