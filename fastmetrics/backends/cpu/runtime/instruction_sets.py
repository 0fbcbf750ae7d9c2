"""The instructions that Numba compiles for. ``NUMBA_CPU_NAME`` and ``NUMBA_CPU_FEATURES`` can narrow them."""

from llvmlite import binding
from numba.core import codegen, config

CPU_NAME = config.CPU_NAME or binding.get_host_cpu_name()
_listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FEATURES = frozenset(feature[1:] for feature in _listed.split(",") if feature.startswith("+"))

HAS_AVX2 = "avx2" in FEATURES
HAS_AVX512 = {"avx512f", "avx512bw", "avx512vl"} <= FEATURES
HAS_FLOAT16 = "f16c" in FEATURES or "fp-armv8" in FEATURES

LANES = 16 if HAS_AVX512 else 8
"""32-bit lanes to write kernels for. LLVM splits such vectors where the registers are narrower."""


def describe() -> str:
    known = {
        "AVX-512 VNNI": HAS_AVX512 and "avx512vnni" in FEATURES,
        "AVX-512": HAS_AVX512,
        "AVX-VNNI": "avxvnni" in FEATURES,
        "AVX2": HAS_AVX2,
        "NEON dot products": "dotprod" in FEATURES,
        "NEON": "neon" in FEATURES,
    }
    return ", ".join(name for name, present in known.items() if present) or "baseline"
