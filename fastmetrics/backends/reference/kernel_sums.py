"""Kernel sums, from each subset's whole matrix."""

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.primitives.kernel_sums import Subsets
from fastmetrics.primitives.run import Run


def sum_kernel(first: Subsets, second: Subsets | None, run: Run) -> Floats:
    sums = np.empty(len(first.chosen))
    for subset in range(len(sums)):
        x, y = (np.asarray(side.rows[side.chosen[subset]], np.float64) for side in (first, second or first))
        with np.errstate(over="ignore", invalid="ignore"):
            kernel = (x @ y.T / x.shape[1] + 1) ** 3
            if second is None:
                np.fill_diagonal(kernel, 0)
            sums[subset] = kernel.sum()
        run.advance(1 / len(sums))
    return sums
