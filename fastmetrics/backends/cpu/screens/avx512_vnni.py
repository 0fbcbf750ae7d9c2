"""Integer dot products with AVX-512 VNNI."""

from functools import partial
from typing import Any

from llvmlite import binding

from fastmetrics.backends.cpu.runtime.vectors import call_llvm
from fastmetrics.backends.cpu.screens.dot_products import DotProducts, as_codes


def _add(name: str, bits: int, builder: Any, sums: Any, *words: Any) -> Any:
    takes_codes = binding.llvm_version_info[0] >= 22
    operands = [as_codes(builder, each, bits) if takes_codes else each for each in words]
    return call_llvm(builder, f"llvm.x86.avx512.{name}.512", sums.type, sums, *operands)


INSTRUCTIONS = DotProducts(
    needs=frozenset({"avx512f", "avx512bw", "avx512vl", "avx512vnni"}),
    lanes=16,
    panel=64,
    query_int8_peak=127,
    add_int8=partial(_add, "vpdpbusd", 8),
    add_int16=partial(_add, "vpdpwssd", 16),
)
