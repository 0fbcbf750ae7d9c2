"""Kernel sums in float64, on cuBLAS. All of a call's sums come over at once."""

import math

import numpy as np

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.kernel_sums import Subsets, blocks_of
from fastmetrics.primitives.run import Run


def sum_kernel(device: Device, first: Subsets, second: Subsets | None, run: Run) -> Floats:
    xp = device.xp
    width = first.rows.shape[1]
    subsets, size = first.chosen.shape
    memory = device.memory(run)
    side = max(1, min(memory // (64 * width), math.isqrt(memory // 64)))
    blocks = list(blocks_of(first, second, side))
    sums = xp.zeros((subsets, min(side, size)), np.float64)
    for block in blocks:
        x = _widened(device, first.rows, block.first)
        y = x if block.second is None else _widened(device, (second or first).rows, block.second)
        products = xp.empty((len(x), len(y)), np.float64)
        device.times_transposed(x, y, products)
        sizes = {"rows": len(x), "columns": len(y), "is_square": y is x, "width": width, "times": block.times}
        device.launch("sum_cubes", warp_blocks(len(x)), products=products, sums=sums[block.subset], **sizes)
        run.advance(1 / len(blocks))
    return sums.sum(axis=1).get()


def _widened(device: Device, rows: Array, chosen: Ints) -> Array:
    held, places, _ = device.gathered(rows, chosen)
    out = device.xp.empty((len(chosen), rows.shape[1]), np.float64)
    sizes = {"count": len(chosen), "width": rows.shape[1]}
    device.launch("gather_rows", warp_blocks(len(chosen)), rows=held, places=places, out=out, **sizes)
    return out
