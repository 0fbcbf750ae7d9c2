"""Each instruction set's dot products: that they are emitted and, where they can run, that they are right."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES
from fastmetrics.backends.cpu.runtime.vectors import store
from fastmetrics.backends.cpu.screens.integer_products import (
    HAS_DOT_PRODUCTS,
    INSTRUCTIONS,
    PANEL,
    STRIP,
    int8_strip,
    int16_strip,
    pack,
)

AVX2 = "+avx,+avx2,+fma"
X86 = {
    "znver4": (f"{AVX2},+avx512f,+avx512bw,+avx512vl,+avx512vnni,+evex512", ["vpdpbusd", "vpdpwssd", "%zmm"]),
    "alderlake": (f"{AVX2},+avxvnni", ["{vex}\tvpdpbusd", "%ymm"]),
    "haswell": (AVX2, ["vpmaddubsw", "vpmaddwd"]),
}


@numba.njit
def multiply(queries, panels, of_int8, of_int16):
    zero = np.int32(0)
    rows, zeros = (0, 1, 2, 3, 4, 5), (zero, zero, zero, zero, zero, zero)
    bytes_products, shorts_products = (
        int8_strip(queries, rows, zeros, panels, 0),
        int16_strip(queries, rows, zeros, panels, 0),
    )
    for row in range(STRIP):
        store(of_int8, row * PANEL, bytes_products[row])
        store(of_int16, row * PANEL, shorts_products[row])


def assembly():
    signature = (numba.int32[:, ::1], numba.int32[:, :, ::1], numba.int32[:, ::1], numba.int32[:, ::1])
    multiply.compile(signature)
    return multiply.inspect_asm(signature)


@pytest.mark.kernels
@pytest.mark.skipif(not HAS_DOT_PRODUCTS, reason="needs integer dot products")
def test_products_are_exact(rng):
    peak = INSTRUCTIONS.query_int8_peak
    queries = rng.choice([-peak, peak, 1, -7], (STRIP, 20)).astype(np.int8)
    items = rng.choice([0, 127, 128, 255, 3], (PANEL, 20)).astype(np.uint8)
    panels, products = np.zeros((1, 5, PANEL), np.int32), np.zeros((2, STRIP, PANEL), np.int32)
    pack(items.view(np.int32), panels)
    multiply(queries.view(np.int32), panels, *products)
    item_bytes = items if INSTRUCTIONS.item_int8_zero else items.view(np.int8)
    np.testing.assert_array_equal(products[0], queries.astype(np.int32) @ item_bytes.astype(np.int32).T)
    np.testing.assert_array_equal(products[1], queries.view(np.int16).astype(np.int32) @ items.view(np.int16).T)


@pytest.mark.skipif("dotprod" not in FEATURES, reason="needs NEON")
def test_neon_is_emitted():
    assert "sdot" in assembly() and "smlal" in assembly()


@pytest.mark.processors
@pytest.mark.skipif("sse2" not in FEATURES, reason="needs x86-64")
@pytest.mark.parametrize("name", X86)
def test_x86_instructions_are_emitted(name):
    flags, wanted = X86[name]
    line = [sys.executable, "-c", "from tests.backends.test_instruction_sets import assembly; print(assembly())"]
    env = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": flags}
    emitted = subprocess.check_output(line, env=env, cwd=Path(__file__).parents[2], text=True)
    assert [instruction for instruction in wanted if instruction not in emitted] == []
