"""Matrix products of small integers, on the processor's dot-product instructions.

Codes are read as int32 *words* of four int8 or two int16 values. Items lie in *panels*, words x `PANEL` items, so that
one load gives the same word of many items. A *strip* of six queries against one panel stays in registers.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES
from fastmetrics.backends.cpu.runtime.jit import helper
from fastmetrics.backends.cpu.runtime.vectors import (
    emit_joined,
    emit_lanes,
    load,
    splat,
)
from fastmetrics.backends.cpu.screens import avx2, neon, vnni

INSTRUCTION_SETS = (vnni.AVX512, vnni.AVX, avx2.INSTRUCTIONS, neon.INSTRUCTIONS)
"""Fastest first."""
_USABLE = [each for each in INSTRUCTION_SETS if each.needs <= FEATURES]
HAS_DOT_PRODUCTS = bool(_USABLE)
INSTRUCTIONS = (_USABLE or INSTRUCTION_SETS)[0]
STRIP = 6
PANEL = INSTRUCTIONS.panel
HAS_SHORT_SUMS = INSTRUCTIONS.widen is not None
PART_WORDS = 16
"""Short sums are widened after each *part* of a row, of about this many words."""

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


@intrinsic
def _widened(typing: Any, sums: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        assert INSTRUCTIONS.widen is not None
        registers = range(0, sums.lanes, INSTRUCTIONS.lanes)
        return emit_joined(
            builder,
            [INSTRUCTIONS.widen(builder, emit_lanes(builder, args[0], at, INSTRUCTIONS.lanes)) for at in registers],
        )

    return sums(sums), emit


def _adder(code_bits: int) -> Any:
    def add(queries: Words, rows: Any, sums: Any, panels: Words, panel: int, first: int, stop: int) -> Any:
        a, b, c, d, e, f = sums
        for word in range(np.uint64(first), np.uint64(stop)):
            items = load(panels, (panel * panels.shape[1] + np.int64(word)) * PANEL, PANEL)
            a = _dot_add(a, items, splat(queries[rows[0], word], PANEL), code_bits)
            b = _dot_add(b, items, splat(queries[rows[1], word], PANEL), code_bits)
            c = _dot_add(c, items, splat(queries[rows[2], word], PANEL), code_bits)
            d = _dot_add(d, items, splat(queries[rows[3], word], PANEL), code_bits)
            e = _dot_add(e, items, splat(queries[rows[4], word], PANEL), code_bits)
            f = _dot_add(f, items, splat(queries[rows[5], word], PANEL), code_bits)
        return a, b, c, d, e, f

    return helper(add)


_add_int8 = _adder(8)
_add_int16 = _adder(16)


@helper
def _splats(six: Any) -> Any:
    a, b, c = splat(six[0], PANEL), splat(six[1], PANEL), splat(six[2], PANEL)
    d, e, f = splat(six[3], PANEL), splat(six[4], PANEL), splat(six[5], PANEL)
    return a, b, c, d, e, f


@helper
def int16_strip(queries: Words, rows: Any, starts: Any, panels: Words, panel: int) -> Any:
    """Six vectors: the products of the six query `rows` with the items of one panel, plus six `starts`."""
    return _add_int16(queries, rows, _splats(starts), panels, panel, 0, panels.shape[1])


@helper
def _int8_strip(queries: Words, rows: Any, starts: Any, panels: Words, panel: int) -> Any:
    return _add_int8(queries, rows, _splats(starts), panels, panel, 0, panels.shape[1])


@helper
def _add_part(queries: Words, rows: Any, sums: Any, panels: Words, panel: int, first: int, stop: int, at: int) -> Any:
    """Short sums of some words. They start from word `at` of the queries, which cancels the items' zero."""
    seeds = (
        queries[rows[0], at],
        queries[rows[1], at],
        queries[rows[2], at],
        queries[rows[3], at],
        queries[rows[4], at],
        queries[rows[5], at],
    )
    a, b, c, d, e, f = _add_int8(queries, rows, _splats(seeds), panels, panel, first, stop)
    a, b, c = sums[0] + _widened(a), sums[1] + _widened(b), sums[2] + _widened(c)
    d, e, f = sums[3] + _widened(d), sums[4] + _widened(e), sums[5] + _widened(f)
    return a, b, c, d, e, f


@helper
def _short_strip(queries: Words, rows: Any, starts: Any, panels: Words, panel: int) -> Any:
    """A query's words are followed by one for each part. The last part takes the words that are left over."""
    words = panels.shape[1]
    parts = queries.shape[1] - words
    last = np.uint64(words + parts - 1)
    sums = _add_part(queries, rows, _splats(starts), panels, panel, (parts - 1) * PART_WORDS, words, last)
    for part in range(parts - 1):
        first = part * PART_WORDS
        sums = _add_part(queries, rows, sums, panels, panel, first, first + PART_WORDS, np.uint64(words + part))
    return sums


int8_strip = _short_strip if HAS_SHORT_SUMS else _int8_strip
"""As `int16_strip`, for the codes of `codes.Int8`."""
