"""Streaming moments, and the root from symmetric factors.

All products go through SciPy's BLAS: NumPy brings another, and the idle threads of one would spin against the other.
"""

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import blas_threads
from fastmetrics.core.arrays import Array, Floats, to_host
from fastmetrics.primitives.moments import Factor, Sums, root_of_eigenvalues
from fastmetrics.primitives.run import Run, spans

TILE_ELEMENTS = 2**21
LARGEST_SVD = 256
"""Up to this rank, singular values cost too little to try anything else."""


def add_samples(sums: Sums | None, samples: Array, run: Run) -> Sums:
    """Centre each tile on the mean so far; taking ``s s' / n`` off the scatter then moves it to the new mean."""
    from scipy.linalg import blas

    width = samples.shape[1]
    sums = sums or Sums(0, np.array(samples[0], np.float64), np.zeros(width), np.zeros((width, width)))
    count = sums.samples
    offset = sums.offset
    scatter = to_host(sums.scatter)
    tile_rows = max(1, min(len(samples), min(TILE_ELEMENTS, run.host_memory // 16) // width))
    centred = np.empty((tile_rows, width))
    with blas_threads(run.threads):
        for rows in spans(len(samples), tile_rows):
            tile = tiles.readable(samples[rows], tiles.float_type(samples))
            total = np.empty(width)
            _centre(tile, sums.origin, offset, centred, total)
            if count < len(tile):  # the mean so far is too poor a guess
                gap = total / (count + len(tile))
                blas.dsyr(count, gap, lower=True, a=scatter.T, overwrite_a=True)
                offset = offset + gap
                _centre(tile, sums.origin, offset, centred, total)
                total -= count * gap
            count += len(tile)
            blas.dsyrk(1.0, centred[: len(tile)].T, 1.0, scatter.T, lower=True, overwrite_c=True)
            blas.dsyr(-1 / count, total, lower=True, a=scatter.T, overwrite_a=True)
            offset = offset + total / count
            run.advance(len(tile) / len(samples))
    return Sums(count, sums.origin, offset, scatter)


@kernel
def _centre(tile: Array, origin: Floats, offset: Floats, out: Floats, total: Floats) -> None:
    """Widen and centre a samples x width tile into `out`, and sum its columns, in one pass."""
    for column in range(len(total)):
        total[column] = 0.0
    for row in range(len(tile)):
        for column in range(len(total)):
            out[row, column] = centred = (np.float64(tile[row, column]) - origin[column]) - offset[column]
            total[column] += centred


def cholesky(correlation: Floats, least_pivot: float, run: Run) -> Factor:
    from scipy.linalg import lapack

    with blas_threads(run.threads):
        lower, pivots, rank, _ = lapack.dpstrf(correlation.T, least_pivot, lower=True, overwrite_a=True)
    rows = lower.T[:rank]
    for row in range(1, rank):
        rows[row, :row] = 0
    return Factor(rows, pivots.astype(np.int64) - 1)


def root_trace(a: Factor, b: Factor, tolerance: float, run: Run) -> float:
    from scipy import linalg

    with blas_threads(run.threads):
        product = _product(a, b)
        if min(product.shape) > LARGEST_SVD:
            gram = linalg.blas.dsyrk(1.0, product, trans=product.shape[0] > product.shape[1], lower=True)
            eigenvalues = linalg.eigvalsh(gram, lower=True, overwrite_a=True, check_finite=False, driver="ev")
            root, error = root_of_eigenvalues(eigenvalues)
            if error <= tolerance:
                return root
        return float(linalg.svdvals(product, overwrite_a=True, check_finite=False).sum())


def _product(a: Factor, b: Factor) -> Floats:
    """``A @ B.T`` or its transpose, in Fortran order; a triangular factor halves the work."""
    from scipy.linalg import blas

    if a.order is None or len(b.rows) > len(a.rows):
        a, b = b, a
    width = a.rows.shape[1]
    if a.order is None and b.order is None:
        return blas.dgemm(1.0, a.rows.T, b.rows.T, trans_a=True)
    columns = np.arange(width) if b.order is None else np.argsort(b.order)
    aligned = b.rows.take(columns if a.order is None else columns[a.order], axis=1)
    if a.order is None or len(a.rows) < width:
        return blas.dgemm(1.0, a.rows.T, aligned.T, trans_a=True)
    return blas.dtrmm(1.0, a.rows.T, aligned.T, lower=True, trans_a=True, overwrite_b=True)
