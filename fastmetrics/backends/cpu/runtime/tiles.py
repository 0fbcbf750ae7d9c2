"""Tiles of the caller's arrays, in the few forms that kernels are compiled for."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.backends.cpu.runtime import transposing
from fastmetrics.backends.cpu.runtime.instruction_sets import HAS_FLOAT16
from fastmetrics.core.arrays import Array, BFloat16, Ints
from fastmetrics.core.gpu import Distant
from fastmetrics.primitives.run import Run, spans

Int32s = NDArray[np.int32]
SMALL_ELEMENTS = 2**15
"""A pass over so few takes less time than planning it, and a copy of them is too small to count."""
MIN_THREAD_ELEMENTS = 2**19
"""A streaming pass over fewer elements than this is done before another thread has started."""
MAX_STEP_ELEMENTS = 2**25
"""A streaming pass over this many is still short enough for Ctrl-C."""
MAX_COPY_ELEMENTS = 2**18
"""A converted tile of this many is still in cache when its kernel reads it."""


def readable(tile: Array, dtype: DTypeLike) -> NDArray[Any]:
    """`tile` as a contiguous, aligned, read-only array of `dtype`, copied only if it has to be.

    Each layout and writability would otherwise be another compilation.
    """
    if transposing.suits(tile):
        tile = transposing.copy_into(np.empty(tile.shape, tile.dtype), tile)
    array = np.ascontiguousarray(tile, dtype)
    array = array.view() if array.flags.aligned else array.copy()
    array.setflags(write=False)
    return array


def stored(tile: Array) -> NDArray[Any]:
    """Real numbers as a `readable` array for `vectors.decode`: float32, float64, or the bits of 16-bit floats."""
    if isinstance(tile, BFloat16):
        return readable(tile.bits, np.uint16).view(np.int16)
    dtype = _stored_type(tile.dtype)
    return readable(tile, dtype).view(np.uint16) if dtype is np.float16 else readable(tile, dtype)


def stored_exactly(tile: Array) -> NDArray[Any]:
    """As `stored`, but 64-bit integers, which float64 would round, stay as they are."""
    return stored(tile) if exact_type(tile).kind == "f" else readable(tile, exact_type(tile))


def in_place(array: Array, dtype: DTypeLike | None = None) -> bool:
    """Whether `readable` with this `dtype`, or else `stored`, takes the array without a copy."""
    if isinstance(array, BFloat16):
        return dtype is None and in_place(array.bits, np.uint16)
    if isinstance(array, Distant):
        return False
    return array.dtype == (dtype or _stored_type(array.dtype)) and array.flags.c_contiguous and array.flags.aligned


def gathered(rows: Array, chosen: Ints | slice) -> tuple[NDArray[Any], Ints]:
    """A `stored` array, or one of bytes, that holds ``rows[chosen]``, and where in it they are."""
    if isinstance(chosen, slice):
        part = rows[chosen]
        holder = readable(part, np.int8) if part.dtype == np.int8 else stored(part)
        return holder, readable(np.arange(len(holder)), np.int64)
    if _are_plain_bytes(rows):
        return readable(rows, rows.dtype), readable(chosen, np.int64)
    if in_place(rows):
        return stored(rows), readable(chosen, np.int64)
    taken = transposing.take(rows, chosen) if transposing.suits(rows) else rows[chosen]
    return stored(taken), readable(np.arange(len(chosen)), np.int64)


def gathers_in_place(rows: Array) -> bool:
    return _are_plain_bytes(rows) or in_place(rows)


def _are_plain_bytes(rows: Array) -> bool:
    return isinstance(rows, np.ndarray) and rows.dtype == np.int8 and rows.flags.c_contiguous


def float_type(array: Array) -> type[np.floating[Any]]:
    """The narrower of float32 and float64 that holds this array's values."""
    return np.float32 if np.can_cast(array.dtype, np.float32) else np.float64


def exact_type(array: Array) -> np.dtype[Any]:
    """`float_type`, unless that would round."""
    is_wide = array.dtype.kind in "iu" and array.dtype.itemsize == 8
    return array.dtype.newbyteorder("=") if is_wide else np.dtype(float_type(array))


def streaming_spans(shape: tuple[int, ...], run: Run, *, copied: bool) -> list[slice]:
    """Tasks for one pass over rows x width elements: a few for each thread, and small ones if they are `copied`."""
    rows, width = shape
    if 0 < rows * width <= SMALL_ELEMENTS:
        return [slice(0, rows)]
    elements = min(max(rows * width // (4 * run.threads) + width, MIN_THREAD_ELEMENTS), MAX_STEP_ELEMENTS)
    if copied:
        elements = min(MAX_COPY_ELEMENTS, run.thread_memory // 16)
    return list(spans(rows, elements // max(width, 1)))


def even_blocks(rows: int, most_rows: int, run: Run, multiple: int = 1) -> list[slice]:
    """As many for each thread, and each a `multiple` of rows if one fits."""
    most_rows = max(1, most_rows)
    count = round_up(-(-rows // most_rows), run.threads)
    length = -(-rows // count)
    return list(spans(rows, round_up(length, multiple) if most_rows >= multiple else length))


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeroed scratch that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@functools.cache
def _stored_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    return np.float16 if HAS_FLOAT16 and dtype.char == "e" else float_type(np.empty(0, dtype))
