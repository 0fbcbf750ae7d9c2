"""The instructions that Numba compiles for. ``NUMBA_CPU_NAME`` and ``NUMBA_CPU_FEATURES`` can narrow them."""

from llvmlite import binding
from numba.core import codegen, config
from numpy._core._multiarray_umath import __cpu_features__ as found_by_numpy

ARM_FEATURES = {"neon": "ASIMD", "fp-armv8": "ASIMD", "dotprod": "ASIMDDP"}
"""LLVM's names, and NumPy's. LLVM does not list these on Graviton or on Apple's processors, so NumPy is asked."""


def _features() -> frozenset[str]:
    if config.CPU_FEATURES is not None:
        return _switched_on(config.CPU_FEATURES)
    of_arm = {name for name, numpy_name in ARM_FEATURES.items() if found_by_numpy.get(numpy_name)}
    return _switched_on(codegen.get_host_cpu_features()) | of_arm


def _switched_on(listed: str) -> frozenset[str]:
    return frozenset(feature[1:] for feature in listed.split(",") if feature.startswith("+"))


CPU_NAME = config.CPU_NAME or binding.get_host_cpu_name()
FEATURES = _features()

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
