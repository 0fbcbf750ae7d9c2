"""From float32 rows to the codes that `integer_products` multiplies, and to panels of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.vectors import (
    as_int32,
    convert,
    lane_numbers,
    largest,
    load,
    multiply_add,
    round_even,
    select,
    splat,
    store,
    total,
)
from fastmetrics.backends.cpu.screens.integer_products import (
    HAS_SHORT_SUMS,
    INSTRUCTIONS,
    PANEL,
    PART_WORDS,
    Words,
    int8_strip,
    int16_strip,
)
from fastmetrics.core.arrays import Floats

Rows = NDArray[np.float32]
"""rows x width, a multiple of `LANES`, padded with zeros."""
PART_COLUMNS = 4 * PART_WORDS
TINY = 1e-15
"""The least extent that a scale is made for. Its square is still a float32."""


class Int8:
    """Codes of one byte. A short sum is a product of half of a part's columns, so it fits int16 if the lengths of
    those halves multiply to less than 2^15. Rounding lengthens a half, of at most 40 columns, by less than 3.2."""

    BYTES = 1
    DTYPE: Any = np.int8
    ITEM_ZERO = INSTRUCTIONS.item_int8_zero
    QUERY_HALF = 160
    ITEM_HALF = 197
    strip = int8_strip

    @classmethod
    def query_scales(cls, rows: Rows, columns: int) -> Rows:
        return _int8_scales(rows, columns, INSTRUCTIONS.query_int8_peak, cls.QUERY_HALF)

    @classmethod
    def item_scales(cls, rows: Rows, columns: int) -> Rows:
        return _int8_scales(rows, columns, 127, cls.ITEM_HALF)

    @classmethod
    def query_words(cls, codes: NDArray[np.int8], columns: int) -> tuple[Words, Floats]:
        """What a strip takes, and what it then gives for each row and an item of zeros."""
        if not HAS_SHORT_SUMS:
            return codes.view(np.int32), cls.ITEM_ZERO * codes.sum(axis=1, dtype=float)
        pairs = codes[:, 0:columns:2].astype(np.int16) + codes[:, 1:columns:2]
        firsts = np.arange(_parts(columns)) * PART_WORDS
        halves = np.add.reduceat(pairs.reshape(len(codes), -1, 2), firsts, axis=1, dtype=np.int16)
        seeds = (halves * np.int16(-cls.ITEM_ZERO)).view(np.int32)[..., 0]  # it wraps, as the sums will
        return np.hstack([codes.view(np.int32)[:, : columns // 4], seeds]), np.zeros(len(codes))


class Int16:
    """Codes of two bytes, of lengths that keep their products below 2^30. Rounding adds at most 91 to one."""

    BYTES = 2
    DTYPE: Any = np.int16
    ITEM_ZERO = 0
    LENGTH = 32_000
    strip = int16_strip

    @classmethod
    def query_scales(cls, rows: Rows, columns: int) -> Rows:
        return cls.LENGTH / np.maximum(np.sqrt(np.vecdot(rows, rows)), np.float32(TINY))

    item_scales = query_scales

    @staticmethod
    def query_words(codes: NDArray[np.int16], columns: int) -> tuple[Words, Floats]:
        return codes.view(np.int32), np.zeros(len(codes))


def _parts(columns: int) -> int:
    """The last takes up to a quarter more."""
    return max(1, (columns + 3 * PART_COLUMNS // 4 - 1) // PART_COLUMNS)


def _int8_scales(rows: Rows, columns: int, peak: int, half_length: int) -> Rows:
    scales = np.float32(peak) / peaks(rows)
    if not HAS_SHORT_SUMS:
        return scales
    halves = np.empty(len(rows), np.float32)
    _measure_halves(rows, _parts(columns), halves)
    return np.minimum(scales, half_length / np.maximum(halves, np.float32(TINY)))


def peaks(rows: Rows, least: float = 1e-30) -> Rows:
    """The largest magnitude in each row, or `least`."""
    out = np.empty(len(rows), np.int32)
    _measure_peaks(rows, out)
    return np.maximum(out.view(np.float32), np.float32(least))


@kernel
def _measure_peaks(rows: Rows, out: Words) -> None:
    """The bits of each row's largest magnitude, which order as the floats do."""
    width = rows.shape[1]
    for row in range(len(rows)):
        most = splat(np.int32(0), LANES)
        for at in range(row * width, (row + 1) * width, LANES):
            sizes = as_int32(load(rows, at, LANES)) & splat(np.int32(2**31 - 1), LANES)
            most = select(sizes > most, sizes, most)
        out[row] = largest(most)


@kernel
def _measure_halves(rows: Rows, parts: int, out: Rows) -> None:
    """The length of each row's longest half of a part: the first two columns of its words, or their last two."""
    width = rows.shape[1]
    zeros = splat(np.float32(0), LANES)
    is_first = (lane_numbers(LANES) & splat(np.int32(2), LANES)) == splat(np.int32(0), LANES)
    for row in range(len(rows)):
        most = np.float32(0)
        for part in range(parts):
            squares = zeros
            for column in range(part * PART_COLUMNS, width if part == parts - 1 else (part + 1) * PART_COLUMNS, LANES):
                values = load(rows, row * width + column, LANES)
                squares = multiply_add(values, values, squares)
            most = max(most, total(select(is_first, squares, zeros)), total(select(is_first, zeros, squares)))
        out[row] = np.sqrt(most)


@kernel
def quantise(
    rows: NDArray[np.float32], scales: NDArray[np.float32], zero: int, codes: NDArray[Any], misses: NDArray[np.float64]
) -> None:
    """``codes = rint(rows * scales) + zero``, and the length of what rounding lost from each row, in codes.

    rows x width, a multiple of `LANES`. The caller's scales keep the codes in range.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        scale, squares = splat(scales[row], LANES), splat(np.float32(0), LANES)
        for at in range(row * width, (row + 1) * width, LANES):
            scaled = load(rows, at, LANES) * scale
            rounded = round_even(scaled)
            squares = multiply_add(scaled - rounded, scaled - rounded, squares)
            store(codes, at, convert(convert(rounded, np.int32) + splat(np.int32(zero), LANES), codes))
        misses[row] = np.sqrt(total(squares))


@helper
def pack_sixteen(codes: Words, first_code: int, panels: Words, first_item: int) -> None:
    """Sixteen rows of `codes` go to the items from `first_item`. Words past the panels' own are padding."""
    panel = panels[first_item // PANEL]
    lane = first_item % PANEL
    for word in range(panels.shape[1]):
        for item in range(16):
            panel[word, np.uint64(lane + item)] = codes[np.uint64(first_code + item), word]


@kernel
def pack(codes: Words, panels: Words) -> None:
    """items x words, for a multiple of sixteen items -> panels x words x `PANEL`."""
    for first in range(0, len(codes), 16):
        pack_sixteen(codes, first, panels, first)
