"""Integer dot products with VNNI: that of AVX-512, and the 256-bit AVX-VNNI of laptops."""

from functools import partial
from typing import Any

from llvmlite import binding

from fastmetrics.backends.cpu.runtime.vectors import call_llvm
from fastmetrics.backends.cpu.screens.dot_products import DotProducts, as_codes


def _add(name: str, bits: int, builder: Any, sums: Any, *words: Any) -> Any:
    takes_codes = binding.llvm_version_info[0] >= 22
    operands = [as_codes(builder, each, bits) if takes_codes else each for each in words]
    return call_llvm(builder, f"llvm.x86.avx512.{name}.{32 * sums.type.count}", sums.type, sums, *operands)


_instructions = partial(
    DotProducts,
    query_int8_peak=127,
    item_int8_zero=128,
    add_int8=partial(_add, "vpdpbusd", 8),
    add_int16=partial(_add, "vpdpwssd", 16),
)
AVX512 = _instructions(needs=frozenset({"avx512f", "avx512bw", "avx512vl", "avx512vnni"}), lanes=16, panel=64)
AVX = _instructions(needs=frozenset({"avx2", "avxvnni"}), lanes=8, panel=16)
