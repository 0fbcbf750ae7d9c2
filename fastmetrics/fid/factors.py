"""A covariance as a symmetric factor, and the checks that it is one."""

import numpy as np

from fastmetrics.core.arrays import Array, Floats, module_of, on_gpu
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.moments import Factor, rounding_of
from fastmetrics.primitives.run import Run, spans

MAX_ASYMMETRY, MAX_NEGATIVE_EIGENVALUE = 1e-4, 1e-4
"""As shares of the largest entry and of the largest eigenvalue; well above what float32 storage can cause."""
MAX_VARIANCE = 1e220
BLOCK = 128


def symmetrised(covariance: Floats, name: str) -> Floats:
    """A float64 copy of a covariance that is finite and symmetric up to rounding, made exactly symmetric."""
    out = np.array(covariance, np.float64, order="C")
    width = len(covariance)
    largest = max(out.max(), -out.min())
    if not largest <= MAX_VARIANCE:
        row, column = np.argwhere(~(np.abs(out) <= MAX_VARIANCE))[0]
        raise InputError(f"{name} has {'NaN' if np.isnan(out[row, column]) else out[row, column]} at [{row}, {column}]")
    for rows in spans(width, BLOCK):  # in blocks, since a whole transpose misses the cache at every entry
        for columns in spans(width, BLOCK, rows.start):
            upper, lower = out[rows, columns], out[columns, rows].T
            if np.array_equal(upper, lower):
                continue
            if (gaps := np.abs(upper - lower)).max() > MAX_ASYMMETRY * largest:
                row, column = np.add(np.unravel_index(gaps.argmax(), gaps.shape), (rows.start, columns.start))
                raise InputError(
                    f"{name} is not symmetric: it has {out[row, column]:g} at [{row}, {column}] and "
                    f"{out[column, row]:g} at [{column}, {row}]"
                )
            upper[:] = lower[:] = (upper + lower) / 2
    return out


def mirrored(upper: Array) -> Array:
    """With the upper triangle copied onto the lower. On the host, that is done in place."""
    if on_gpu(upper):
        xp = module_of(upper)
        return xp.triu(upper) + xp.triu(upper, 1).T
    for rows in spans(len(upper), BLOCK):
        upper[rows, rows] = np.triu(upper[rows, rows]) + np.triu(upper[rows, rows], 1).T
        upper[rows.stop :, rows] = upper[rows, rows.stop :].T
    return upper


def unit_factor(backend: Backend, run: Run, covariance: Floats, name: str) -> Factor:
    """A factor of the covariance divided by its trace.

    A root turns rounding of 1e-16 in a zero eigenvalue into 1e-8, so directions at the level of rounding are dropped.
    That is judged on correlations, which keeps features of tiny but real variance.
    """
    variances = covariance.diagonal()
    width = len(covariance)
    deviations = np.sqrt(np.where(variances > 1e-300, variances, max(np.abs(variances).max(), 1e-300)))
    with np.errstate(over="ignore", invalid="ignore"):  # only a matrix that fails the checks below can overflow
        correlation = covariance / deviations
        correlation /= deviations[:, None]
        np.fill_diagonal(correlation, np.where(variances > 1e-300, 1, correlation.diagonal()))  # ties go to the first
        rounding = rounding_of(width)
        rows, order = backend.cholesky(correlation, rounding, run)
        assert order is not None
        rest = order[len(rows) :]
        left_out = rows[:, len(rows) :]
        residual = covariance[np.ix_(rest, rest)] / np.outer(deviations[rest], deviations[rest]) - left_out.T @ left_out
    if np.abs(residual).max(initial=0) <= 16 * rounding:
        rows *= deviations[order] / np.sqrt(max(variances.sum(), 1e-300))
        return Factor(rows, order)

    values, vectors = np.linalg.eigh(covariance)
    if values[0] < -MAX_NEGATIVE_EIGENVALUE * values[-1]:
        raise InputError(
            f"{name} is not positive semi-definite: its eigenvalues run from {values[0]:g} to {values[-1]:g}"
        )
    kept = values > rounding / 8 * values[-1]
    return Factor(np.ascontiguousarray((vectors[:, kept] * np.sqrt(values[kept] / variances.sum())).T))
