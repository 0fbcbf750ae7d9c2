"""Integer dot products with AVX2."""

from typing import Any

from llvmlite import ir

from fastmetrics.backends.cpu.runtime.vectors import call_llvm
from fastmetrics.backends.cpu.screens.dot_products import DotProducts, as_codes

SHORTS = ir.VectorType(ir.IntType(16), 16)


def _add_int8(builder: Any, sums: Any, items: Any, query: Any) -> Any:
    codes = as_codes(builder, items, 8), as_codes(builder, query, 8)
    pairs = call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", SHORTS, *codes)
    return builder.bitcast(builder.add(as_codes(builder, sums, 16), pairs), sums.type)


def _widen(builder: Any, sums: Any) -> Any:
    return call_llvm(builder, "llvm.x86.avx2.pmadd.wd", sums.type, as_codes(builder, sums, 16), SHORTS([1] * 16))


def _add_int16(builder: Any, sums: Any, items: Any, query: Any) -> Any:
    codes = as_codes(builder, items, 16), as_codes(builder, query, 16)
    return builder.add(sums, call_llvm(builder, "llvm.x86.avx2.pmadd.wd", sums.type, *codes))


INSTRUCTIONS = DotProducts(
    needs=frozenset({"avx2"}),
    lanes=8,
    panel=16,
    query_int8_peak=63,  # pairs of products are added in saturating int16, which 2 * 255 * 63 still fits
    item_int8_zero=128,
    add_int8=_add_int8,
    add_int16=_add_int16,
    widen=_widen,
)
