"""Matrix products of small integers, on the processor's dot-product instructions.

Codes are read as int32 *words* of four int8 or two int16 values. Items lie in *panels*, words x `PANEL` items, so that
one load gives the same word of many items. A *strip* of six queries against one panel stays in registers.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES, LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.vectors import (
    convert,
    emit_joined,
    emit_lanes,
    load,
    multiply_add,
    round_even,
    splat,
    store,
    total,
)
from fastmetrics.backends.cpu.screens import avx2, neon, vnni

INSTRUCTION_SETS = (vnni.AVX512, vnni.AVX, avx2.INSTRUCTIONS, neon.INSTRUCTIONS)
"""Fastest first."""
_USABLE = [each for each in INSTRUCTION_SETS if each.needs <= FEATURES]
HAS_DOT_PRODUCTS = bool(_USABLE)
INSTRUCTIONS = (_USABLE or INSTRUCTION_SETS)[0]
STRIP = 6
PANEL = INSTRUCTIONS.panel

Words = NDArray[np.int32]


@intrinsic(prefer_literal=True)
def _dot_add(typing: Any, sums: Any, items: Any, query: Any, code_bits: Any) -> Any:
    """Add the dot product of each lane's words to `sums`, a register at a time."""
    if not isinstance(code_bits, types.IntegerLiteral):
        return None
    add = INSTRUCTIONS.add_int8 if code_bits.literal_value == 8 else INSTRUCTIONS.add_int16

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        registers = []
        for at in range(0, sums.lanes, INSTRUCTIONS.lanes):
            operands = [emit_lanes(builder, arg, at, INSTRUCTIONS.lanes) for arg in args[:3]]
            registers.append(add(builder, *operands))
        return emit_joined(builder, registers)

    return sums(sums, sums, sums, code_bits), emit


def _strip_product(code_bits: int) -> Any:
    def product(queries: Words, rows: Any, starts: Any, panels: Words, panel: int) -> Any:
        """Six vectors: the products of the six query `rows` with the items of one panel, plus six `starts`."""
        words = panels.shape[1]
        a, b, c = splat(starts[0], PANEL), splat(starts[1], PANEL), splat(starts[2], PANEL)
        d, e, f = splat(starts[3], PANEL), splat(starts[4], PANEL), splat(starts[5], PANEL)
        for word in range(words):
            items = load(panels, (panel * words + word) * PANEL, PANEL)
            a = _dot_add(a, items, splat(queries[rows[0], word], PANEL), code_bits)
            b = _dot_add(b, items, splat(queries[rows[1], word], PANEL), code_bits)
            c = _dot_add(c, items, splat(queries[rows[2], word], PANEL), code_bits)
            d = _dot_add(d, items, splat(queries[rows[3], word], PANEL), code_bits)
            e = _dot_add(e, items, splat(queries[rows[4], word], PANEL), code_bits)
            f = _dot_add(f, items, splat(queries[rows[5], word], PANEL), code_bits)
        return a, b, c, d, e, f

    return helper(product)


int8_strip, int16_strip = _strip_product(8), _strip_product(16)


def peaks(rows: NDArray[np.float32], least: float = 1e-30) -> NDArray[np.float32]:
    """The largest magnitude in each row, or `least`."""
    return np.maximum(np.abs(rows).view(np.int32).max(axis=1).view(np.float32), np.float32(least))  # ints are faster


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


@kernel
def pack(codes: Words, panels: Words) -> None:
    """items x words -> panels x words x `PANEL`. Words past the panels' own are padding, and are left out."""
    for first in range(0, len(codes), 16):
        panel = panels[first // PANEL]
        lane = first % PANEL
        count = min(16, len(codes) - first)
        for word in range(panels.shape[1]):
            for item in range(count):
                panel[word, np.uint64(lane + item)] = codes[np.uint64(first + item), word]
