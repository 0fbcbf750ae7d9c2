"""Each instruction set's dot products: that they are emitted and, where they can run, that they are right."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__ as found_by_numpy

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.vectors import store
from fastmetrics.backends.cpu.screens.centring import padded_width
from fastmetrics.backends.cpu.screens.codes import Int8, Int16, pack
from fastmetrics.backends.cpu.screens.integer_products import (
    HAS_DOT_PRODUCTS,
    PANEL,
    int8_strip,
    int16_strip,
)

AVX2 = "+avx,+avx2,+fma"
X86 = {
    "znver4": (f"{AVX2},+avx512f,+avx512bw,+avx512vl,+avx512vnni,+evex512", ["vpdpbusd", "vpdpwssd", "%zmm"]),
    "alderlake": (f"{AVX2},+avxvnni", ["{vex}\tvpdpbusd", "%ymm"]),
    "haswell": (AVX2, ["vpmaddubsw", "vpmaddwd"]),
}


@kernel
def multiply(are_bytes, queries, panels, out):
    """All the products of rows of words with panels of them. A strip is given six times one row."""
    zero = np.int32(0)
    zeros = zero, zero, zero, zero, zero, zero
    for row in range(len(queries)):
        rows = row, row, row, row, row, row
        for panel in range(len(panels)):
            if are_bytes:
                products = int8_strip(queries, rows, zeros, panels, panel)
            else:
                products = int16_strip(queries, rows, zeros, panels, panel)
            store(out, row * out.shape[1] + panel * PANEL, products[5])


def assembly():
    signature = (numba.boolean, numba.int32[:, ::1], numba.int32[:, :, ::1], numba.int32[:, ::1])
    uncached = numba.njit(signature)(multiply.py_func)
    return uncached.inspect_asm(signature)


@pytest.mark.kernels
@pytest.mark.skipif(not HAS_DOT_PRODUCTS, reason="needs integer dot products")
@pytest.mark.parametrize("kind", [Int8, Int16])
@pytest.mark.parametrize("width", [4, 64, 80, 84, 144, 148, 768])
def test_products_of_codes_at_their_largest_are_exact(rng, kind, width):
    rows = np.zeros((PANEL, padded_width(width)), np.float32)
    rows[:, :width] = rng.choice([-1, 1], (PANEL, 1)) * (rng.random((PANEL, width)) < rng.random((PANEL, 1)) + 0.02)
    rows[0, :width] = 1
    queries, items = (
        np.rint(rows * scales(rows, width)[:, None]).astype(np.int64)
        for scales in (kind.query_scales, kind.item_scales)
    )
    panels, products = np.zeros((1, width * kind.BYTES // 4, PANEL), np.int32), np.zeros((PANEL, PANEL), np.int32)
    pack((items + kind.ITEM_ZERO).astype(kind.DTYPE).view(np.int32), panels)
    words, zero = kind.query_words(queries.astype(kind.DTYPE), width)
    multiply(kind is Int8, words, panels, products)
    np.testing.assert_array_equal(products - zero[:, None], queries @ items.T)


@pytest.mark.skipif(not found_by_numpy.get("ASIMDDP"), reason="needs NEON with dot products")
def test_neon_is_found_and_emitted():
    assert HAS_DOT_PRODUCTS
    emitted = assembly()
    assert "sdot" in emitted and "smlal" in emitted


@pytest.mark.processors
@pytest.mark.skipif("sse2" not in FEATURES, reason="needs x86-64")
@pytest.mark.parametrize("name", X86)
def test_x86_instructions_are_emitted(name):
    flags, wanted = X86[name]
    line = [sys.executable, "-c", "from tests.backends.test_instruction_sets import assembly; print(assembly())"]
    env = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": flags}
    emitted = subprocess.check_output(line, env=env, cwd=Path(__file__).parents[2], text=True)
    assert [instruction for instruction in wanted if instruction not in emitted] == []
