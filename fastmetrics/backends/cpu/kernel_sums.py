"""Kernel sums: each thread multiplies blocks of its own in float64, and cubes them while they are in cache."""

import math
import threading

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.runtime.vectors import convert, decode, load, load_up_to, splat, store, total
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.kernel_sums import Block, Subsets, blocks_of
from fastmetrics.primitives.run import Run

MOST_ROWS = 1024
STEP = 16


def sum_kernel(first: Subsets, second: Subsets | None, run: Run) -> Floats:
    """Blocks do not depend on the threads, and are added in order, so neither does any bit of a sum."""
    width = first.rows.shape[1]
    side = max(1, min(MOST_ROWS, run.host_memory // (48 * width), math.isqrt(run.host_memory // 16)))
    run = run.with_threads_of(24 * side * width + 8 * side * side)
    blocks = list(blocks_of(first, second, side))
    sums = np.empty(len(blocks))
    own = threading.local()

    def work(number: int) -> None:
        if not hasattr(own, "scratch"):
            own.scratch = np.empty(side * width + STEP), np.empty(side * width + STEP), np.empty(side * side)
        sums[number] = _sum_block(blocks[number], first.rows, (second or first).rows, *own.scratch)

    with blas_threads(1):
        run_tasks(work, range(len(blocks)), run)
    return np.bincount([block.subset for block in blocks], sums).astype(np.float64)


def _sum_block(block: Block, rows: Array, others: Array, left: Floats, right: Floats, products: Floats) -> float:
    x = _widened(rows, block.first, left)
    y = x if block.second is None else _widened(others, block.second, right)
    out = products[: len(x) * len(y)].reshape(len(x), len(y))
    np.matmul(x, y.T, out=out)  # for x with itself, NumPy multiplies only a triangle
    if block.second is None:
        return 2 * _sum_cubes(out, x.shape[1], True)
    return block.times * _sum_cubes(out, x.shape[1], False)


def _widened(rows: Array, chosen: Ints, scratch: Floats) -> Floats:
    _gather(*tiles.gathered(rows, chosen), scratch)
    return scratch[: len(chosen) * rows.shape[1]].reshape(len(chosen), -1)


@kernel
def _gather(rows: Array, chosen: Ints, out: Floats) -> None:
    """``rows[chosen]`` as flat float64. A row's last store runs into the next row, which is written after it."""
    width = rows.shape[1]
    for place in range(len(chosen)):
        for column in range(0, width, STEP):
            values = decode(load_up_to(rows, chosen[place] * width + column, width - column, STEP))
            store(out, place * width + column, convert(values, np.float64))


@kernel
def _sum_cubes(products: Floats, width: int, below_diagonal: bool) -> float:
    """Of rows x columns products, or only of those below the diagonal. Each row is summed apart, which rounds less."""
    columns = products.shape[1]
    scale = 1 / width
    whole = 0.0
    for row in range(len(products)):
        count = row if below_diagonal else columns
        sums = splat(0.0, STEP)
        for column in range(0, count & -STEP, STEP):
            bases = load(products, row * columns + column, STEP) * splat(scale, STEP) + splat(1.0, STEP)
            sums += bases * bases * bases
        own = total(sums)
        for column in range(count & -STEP, count):
            base = products[row, column] * scale + 1
            own += base * base * base
        whole += own
    return whole
