"""Copying arrays whose columns are contiguous, as pandas and Fortran order give them, into rows."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.vectors import prefetch
from fastmetrics.core.arrays import Ints

LEAST_ELEMENTS = 2**14
"""NumPy copies fewer as fast, since they stay in L1."""
BLOCK_ROWS = 2048
BLOCK_COLUMNS = 8


def suits(array: Any) -> bool:
    if not isinstance(array, np.ndarray):
        return False
    if array.flags.c_contiguous or array.ndim != 2 or array.size < LEAST_ELEMENTS or array.itemsize > 8:
        return False
    return array.strides[0] == array.itemsize and array.strides[1] > 0 and array.flags.aligned


def copy_into(out: NDArray[Any], array: NDArray[Any]) -> NDArray[Any]:
    """`out` is in C order, with the shape and type of an `array` that `suits`."""
    return _take_into(out, array, np.arange(len(array)))


def take(array: NDArray[Any], chosen: Ints) -> NDArray[Any]:
    """``array[chosen]``, which is fastest if they rise."""
    return _take_into(np.empty((len(chosen), array.shape[1]), array.dtype), array, np.array(chosen, np.int64))


def _take_into(out: NDArray[Any], array: NDArray[Any], chosen: Ints) -> NDArray[Any]:
    rows, width = array.shape
    step = array.strides[1] // array.itemsize
    words = np.dtype(f"u{array.itemsize}")
    columns = as_strided(array.view(words), (step * (width - 1) + rows,), (array.itemsize,), writeable=False)
    _transpose(columns, step, chosen, out.view(words))
    return out


@kernel
def _transpose(columns: NDArray[Any], step: int, chosen: Ints, out: NDArray[Any]) -> None:
    """``out[row, column] = columns[column * step + chosen[row]]``, reading a few columns in step.

    Meanwhile the next few are fetched, each by every few rows.
    """
    rows, width = out.shape
    whole = width - width % BLOCK_COLUMNS
    for first_row in range(0, rows, BLOCK_ROWS):
        stop_row = min(first_row + BLOCK_ROWS, rows)
        for first in range(0, whole, BLOCK_COLUMNS):
            for row in range(first_row, stop_row):
                at = first * step + chosen[np.uint64(row)]
                prefetch(columns, at + (BLOCK_COLUMNS + (row & (BLOCK_COLUMNS - 1))) * step)
                for lane in range(BLOCK_COLUMNS):
                    out[np.uint64(row), np.uint64(first + lane)] = columns[np.uint64(at + lane * step)]
        for column in range(whole, width):
            for row in range(first_row, stop_row):
                out[np.uint64(row), np.uint64(column)] = columns[np.uint64(column * step + chosen[np.uint64(row)])]
