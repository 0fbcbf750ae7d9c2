"""Matrix products of small integers, on the processor's dot-product instructions.

Codes are read as int32 *words* of four int8 or two int16 values. Items lie in *panels*, words x `PANEL` items, so that
one load gives the same word of many items. A *strip* of six queries against one panel stays in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES, HAS_AVX512
from fastmetrics.backends.cpu.runtime.jit import helper
from fastmetrics.backends.cpu.runtime.vectors import (
    I32,
    I64,
    emit_address,
    emit_joined,
    emit_lanes,
    emit_plain_loop,
    emit_splat,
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
PANELS_BYTES = 2**19 if HAS_AVX512 else 2**18
"""So many stay in L2 while the queries stream past."""
HAS_SHORT_SUMS = INSTRUCTIONS.widen is not None
PART_WORDS = 16
"""Short sums are widened after each *part* of a row, of about this many words."""

Words = NDArray[np.int32]


@intrinsic(prefer_literal=True)
def _add_words(
    typing: Any, sums: Any, queries: Any, rows: Any, panels: Any, panel: Any, first: Any, stop: Any, code_bits: Any
) -> Any:
    """Six vectors of `sums`, plus the products of six query `rows` with a panel, over at least one of their words.

    The loop is written out, and may not be unrolled: LLVM would then run out of registers for the sums.
    """
    if not isinstance(code_bits, types.IntegerLiteral):
        return None
    add = INSTRUCTIONS.add_int8 if code_bits.literal_value == 8 else INSTRUCTIONS.add_int16
    lanes = INSTRUCTIONS.lanes
    register = ir.VectorType(I32, lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums_before, query_array, row_numbers, panel_array, panel_number, first_word, stop_word, _ = args
        count = builder.sub(stop_word, first_word)

        def start_of(array_type: Any, array: Any, row: Any, word_size: int) -> Any:
            words = builder.extract_value(context.make_array(array_type)(context, builder, array).shape, 1)
            at = builder.mul(builder.add(builder.mul(row, words), first_word), I64(word_size))
            return emit_address(context, builder, array_type, array, at, builder.mul(count, I64(word_size)))

        item_words = start_of(panels, panel_array, panel_number, PANEL)
        query_words = [start_of(queries, query_array, row, 1) for row in cgutils.unpack_tuple(builder, row_numbers)]
        totals = [
            [
                cgutils.alloca_once_value(builder, emit_lanes(builder, vector, at, lanes))
                for at in range(0, PANEL, lanes)
            ]
            for vector in cgutils.unpack_tuple(builder, sums_before)
        ]
        with emit_plain_loop(builder, count) as word:
            line = builder.gep(item_words, [builder.mul(word, I64(PANEL))])
            items = [builder.load(builder.gep(line, [I64(at)]), typ=register, align=4) for at in range(0, PANEL, lanes)]
            for own_words, own_totals in zip(query_words, totals, strict=True):
                query = emit_splat(builder, builder.load(builder.gep(own_words, [word]), typ=I32), lanes)
                for total, some_items in zip(own_totals, items, strict=True):
                    builder.store(add(builder, builder.load(total), some_items, query), total)
        vectors = [emit_joined(builder, [builder.load(total) for total in own]) for own in totals]
        return context.make_tuple(builder, sums, vectors)

    return sums(sums, queries, rows, panels, types.int64, types.int64, types.int64, code_bits), emit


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


@helper
def _splats(six: Any) -> Any:
    a, b, c = splat(six[0], PANEL), splat(six[1], PANEL), splat(six[2], PANEL)
    d, e, f = splat(six[3], PANEL), splat(six[4], PANEL), splat(six[5], PANEL)
    return a, b, c, d, e, f


@helper
def int16_strip(queries: Words, rows: Any, starts: Any, panels: Words, panel: int) -> Any:
    """Six vectors: the products of the six query `rows` with the items of one panel, plus six `starts`."""
    return _add_words(_splats(starts), queries, rows, panels, panel, 0, panels.shape[1], 16)


@helper
def _int8_strip(queries: Words, rows: Any, starts: Any, panels: Words, panel: int) -> Any:
    return _add_words(_splats(starts), queries, rows, panels, panel, 0, panels.shape[1], 8)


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
    a, b, c, d, e, f = _add_words(_splats(seeds), queries, rows, panels, panel, first, stop, 8)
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
