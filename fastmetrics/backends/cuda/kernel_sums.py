"""Kernel sums in float64, on cuBLAS. All of a call's sums come over at once."""

import math

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.scores import in_float64
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.kernel_sums import Subsets, blocks_of
from fastmetrics.primitives.run import Run


def sum_kernel(device: Device, first: Subsets, second: Subsets | None, run: Run) -> Floats:
    width = first.rows.shape[1]
    memory = device.memory(run)
    blocks = list(blocks_of(first, second, max(1, min(memory // (64 * width), math.isqrt(memory // 64)))))
    sums = device.xp.empty(len(blocks), np.float64)

    def widened(rows: Array, chosen: Ints) -> Array:
        return in_float64(device, rows[device.upload(chosen) if device.holds(rows) else chosen])

    for number, block in enumerate(blocks):
        x = widened(first.rows, block.first)
        y = x if block.second is None else widened((second or first).rows, block.second)
        bases = x @ y.T
        bases /= width
        bases += 1
        if block.second is None:
            bases.reshape(-1)[:: len(x) + 1] = 0
        sums[number] = (bases * bases * bases).sum() * block.times
        run.advance(1 / len(blocks))
    return np.bincount([block.subset for block in blocks], sums.get()).astype(np.float64)
