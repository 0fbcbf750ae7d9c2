"""Eigenvalues of a symmetric matrix by two-stage reduction.

LAPACK's one-stage reduction reads the whole trailing matrix for every column, so memory sets its speed. Reducing to a
band first takes only matrix products, and the band then fits in cache while a kernel reduces it to a tridiagonal.
Both stages are Householder similarities, so they are as stable as LAPACK's.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from fastmetrics.arrays import Floats
from fastmetrics.backends.cpu import tiles
from fastmetrics.backends.cpu.jit import helper, kernel
from fastmetrics.backends.cpu.vectors import load, multiply_add, splat, store, total

BAND = 32
STRIDE = 3 * BAND
"""Entry (i, j) of the band is at ``BAND + j * STRIDE + i``, which leaves room for a block above and a bulge below."""


def eigenvalues(matrix: Floats) -> Floats:
    """Of a Fortran-ordered symmetric matrix of norm at most 1, given by its lower triangle, which this overwrites."""
    from scipy.linalg import lapack

    size = len(matrix)
    _reduce_to_band(matrix)
    band = tiles.aligned(((size + 2 * BAND + 1) * (STRIDE + 1),), np.float64)
    for distance in range(min(BAND + 1, size)):
        diagonal = matrix.diagonal(-distance)
        band[BAND + distance :: STRIDE + 1][: len(diagonal)] = diagonal
        if distance < BAND:
            band[BAND + distance * STRIDE :: STRIDE + 1][: len(diagonal)] = diagonal
    _chase_bulges(band, size, *tiles.aligned((3, BAND), np.float64))
    values, failed = lapack.dsterf(band[BAND :: STRIDE + 1][:size], band[BAND + 1 :: STRIDE + 1][: max(size - 1, 1)])
    if failed:
        raise np.linalg.LinAlgError("the eigenvalues did not converge")
    return values


def _reduce_to_band(matrix: Floats) -> None:
    """QR-factor the panel under each diagonal block as I - V T V', and apply that to both sides of the rest."""
    from scipy.linalg import blas, lapack

    size = len(matrix)
    for first in range(BAND, size - 1, BAND):
        panel, rest = matrix[first:, first - BAND : first], matrix[first:, first:]
        rows, count = len(rest), min(BAND, len(rest))
        factored, t, _ = lapack.dgeqrt(count, panel)
        panel[:count] = factored[:count]
        v = factored[:, :count]
        v[:count] = np.tril(v[:count], -1) + np.eye(count)
        vt, w = blas.dtrmm(1.0, t, v, side=1), np.empty_like(v, order="F")
        _blas("dsymm", b"L", b"L", rows, count, 1.0, rest, size, vt, rows, 0.0, w, rows)
        w = blas.dgemm(-0.5, v, blas.dgemm(1.0, vt, w, trans_a=True), 1.0, w, overwrite_c=True)
        _blas("dsyr2k", b"L", b"N", rows, count, -1.0, v, rows, w, rows, 1.0, rest, size)


def _blas(name: str, *args: Any) -> None:
    """Call SciPy's BLAS on part of a matrix in place, which its Python wrappers would copy."""
    scalars: dict[type, Any] = {bytes: ctypes.c_char, int: ctypes.c_int, float: ctypes.c_double}
    pointers = (
        arg.ctypes.data if isinstance(arg, np.ndarray) else ctypes.byref(scalars[type(arg)](arg)) for arg in args
    )
    _blas_function(name, len(args))(*pointers)


@functools.cache
def _blas_function(name: str, arity: int) -> Any:
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arity)(
        get_cython_function_address("scipy.linalg.cython_blas", name)
    )


@helper
def _reflect(band: Floats, at: int, v: Floats) -> float:
    """Zero all but the first of `BAND` entries with I - tau v v'; write v and return tau."""
    head = band[at]
    store(v, 0, load(band, at, BAND))
    v[0] = 0.0
    tail = load(v, 0, BAND)
    squares = total(tail * tail)
    if squares < 1e-280:
        return 0.0
    length = -np.copysign(np.sqrt(head * head + squares), head)
    store(v, 0, tail * splat(1 / (head - length), BAND))
    store(band, at, splat(0.0, BAND))
    v[0], band[at] = 1.0, length
    return (length - head) / length


@helper
def _times(band: Floats, block: int, v: Floats, tau: float) -> Any:
    """``tau * block @ v``."""
    even = odd = splat(0.0, BAND)
    for column in range(0, BAND, 2):
        even = multiply_add(load(band, block + column * STRIDE, BAND), splat(v[column], BAND), even)
        odd = multiply_add(load(band, block + (column + 1) * STRIDE, BAND), splat(v[column + 1], BAND), odd)
    return (even + odd) * splat(tau, BAND)


@kernel
def _chase_bulges(band: Floats, size: int, v: Floats, following: Floats, w: Floats) -> None:
    """Reduce a band, padded with zeros, to its tridiagonal.

    Each sweep clears one column. Its reflection fills the block below; clearing that block's first column fills the
    next, and so on down. The rest of each bulge is met by the following sweeps, whose blocks lie one row lower.
    Diagonal blocks are held whole, so only their newest row has to be mirrored.
    """
    for sweep in range(size - 2):
        tau = _reflect(band, BAND + sweep * STRIDE + sweep + 1, v)
        for first in range(sweep + 1, size, BAND):
            block, vector = BAND + first * (STRIDE + 1), load(v, 0, BAND)
            for column in range(BAND - 1):
                band[np.uint64(block + (BAND - 1) * STRIDE + column)] = band[
                    np.uint64(block + column * STRIDE + BAND - 1)
                ]
            product = _times(band, block, v, -tau)
            update = product - vector * splat(0.5 * tau * total(product * vector), BAND)
            store(w, 0, update)
            for column in range(BAND):
                entries = multiply_add(update, splat(v[column], BAND), load(band, block + column * STRIDE, BAND))
                store(band, block + column * STRIDE, multiply_add(vector, splat(w[column], BAND), entries))

            block += BAND
            product = _times(band, block, v, -tau)
            store(band, block, multiply_add(product, splat(v[0], BAND), load(band, block, BAND)))
            tau = _reflect(band, block, following)
            vector = load(following, 0, BAND)
            for column in range(1, BAND):
                entries = multiply_add(product, splat(v[column], BAND), load(band, block + column * STRIDE, BAND))
                store(
                    band,
                    block + column * STRIDE,
                    multiply_add(vector, splat(-tau * total(entries * vector), BAND), entries),
                )
            store(v, 0, vector)
