"""Integer dot products with ARM's NEON: ``sdot``, and the widening multiply-add."""

from typing import Any

from llvmlite import binding, ir

from fastmetrics.backends.cpu.runtime.vectors import I32, call_llvm
from fastmetrics.backends.cpu.screens.dot_products import DotProducts, as_codes

SDOT = ".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.16b"


def _add_int8(builder: Any, sums: Any, items: Any, query: Any) -> Any:
    """As assembly, since LLVM's intrinsic needs a feature that Numba may not know the processor to have."""
    binding.initialize_native_asmparser()
    signature = ir.FunctionType(sums.type, [sums.type] * 3)
    return builder.asm(signature, SDOT, "=w,0,w,w", [sums, items, query], side_effect=False)


def _add_int16(builder: Any, sums: Any, items: Any, query: Any) -> Any:
    """The words' first codes, and then their second ones. Each sum of a widening product becomes one ``smlal``."""
    codes = as_codes(builder, items, 16), as_codes(builder, query, 16)
    for half in range(2):
        lanes = ir.VectorType(I32, 4)(list(range(half, 8, 2)))
        halves = [builder.shuffle_vector(side, side, lanes) for side in codes]
        sums = builder.add(sums, call_llvm(builder, "llvm.aarch64.neon.smull.v4i32", sums.type, *halves))
    return sums


INSTRUCTIONS = DotProducts(
    needs=frozenset({"neon", "dotprod"}),
    lanes=4,
    panel=16,
    query_int8_peak=127,
    item_int8_zero=0,
    add_int8=_add_int8,
    add_int16=_add_int16,
)
