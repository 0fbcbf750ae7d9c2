"""Moments and the covariance root in float64, on cuBLAS and cuSOLVER.

cuSOLVER fails silently, and asking it for its status would wait for the card. So its results are checked instead.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmetrics.backends.cuda.device import BLOCK, Device
from fastmetrics.backends.cuda.scores import in_float64
from fastmetrics.core.arrays import Array, Floats, fetched, on_gpu, to_host
from fastmetrics.primitives.moments import Factor, Sums, Traces, root_of_eigenvalues, rounding_of
from fastmetrics.primitives.run import Run, spans

MOST_WAYS = 64
FAR_FROM_SINGULAR = 1000
"""How many times the level of rounding a matrix's smallest eigenvalue must be for any order of pivots to do."""
MAX_ASYMMETRY = 1e-5
MAX_VARIANCE = 1e200
"""Both are stricter than what the host accepts, so that it decides every doubtful case."""


def add_samples(device: Device, sums: Sums | None, samples: Array, run: Run) -> Sums:
    """Centre each tile on its own mean, and add the outer product of that mean's gap from the mean so far."""
    xp = device.xp
    width = samples.shape[1]
    if sums is None:
        sums = Sums(
            0,
            to_host(samples[0]).astype(np.float64),
            np.zeros(width),
            xp.zeros((width, width), np.float64),
        )
    scatter = device.keep(sums.scatter)
    count = sums.samples
    origin = device.upload(sums.origin)
    offset = device.upload(sums.offset)
    for rows in spans(len(samples), device.memory(run) // (32 * width)):
        tile = device.stored(samples[rows])
        added = len(tile)
        ways = min(added, MOST_WAYS)
        blocks = -(-ways * width // BLOCK)
        arguments = {"samples": tile, "origin": origin, "offset": offset, "count": added, "width": width, "ways": ways}
        arguments["totals"] = xp.empty((ways, width), np.float64)
        device.launch("sum_gaps", blocks, **arguments)
        centred = xp.empty((added + 1, width), np.float64)
        offset = xp.empty(width, np.float64)
        weights = {"gap_weight": math.sqrt(count * added / (count + added)), "gap_share": added / (count + added)}
        device.launch("centre", blocks, out=centred, new_offset=offset, **weights, **arguments)
        device.add_gram(centred, scatter)
        count += added
        run.advance(added / len(samples))
    return Sums(count, sums.origin, offset.get(), scatter)


def cholesky(correlation: Floats, least_pivot: float, run: Run) -> Factor:
    """What `direct_traces` has left needs pivots, which cuSOLVER cannot do. The matrix is on the host already."""
    from fastmetrics.backends import cpu

    return cpu.cholesky(correlation, least_pivot, run)


def root_trace(device: Device, a: Factor, b: Factor, tolerance: float, run: Run) -> float:
    def on_device(side: Factor) -> Array:
        rows = device.upload(side.rows)
        return rows if side.order is None else rows[:, device.upload(np.argsort(side.order))]

    shorter, longer = sorted((a, b), key=lambda side: len(side.rows))
    return _nuclear_norm(device, on_device(shorter) @ on_device(longer).T, tolerance)


def direct_traces(device: Device, a: Array, b: Array, run: Run) -> Traces | None:
    try:
        first, second = (_Factored.of(device, covariance) for covariance in (a, b))
    except np.linalg.LinAlgError:  # if the caller has asked CuPy for such errors
        return None
    first_trace, second_trace, *are_sound = fetched(first.trace, second.trace, first.is_sound, second.is_sound)
    if not all(are_sound):
        return None
    traces = Traces(float(first_trace), float(second_trace))
    return traces._replace(unit_root=_nuclear_norm(device, first.lower.T @ second.lower, traces.tolerance))


class _Factored(NamedTuple):
    """All on the device."""

    trace: Array
    lower: Array
    """``lower @ lower.T`` is the covariance over its trace, if it `is_sound`."""
    is_sound: Array

    @classmethod
    def of(cls, device: Device, covariance: Array) -> "_Factored":
        """If the correlations can be factored with a margin taken off their diagonal, no eigenvalue is near zero."""
        xp = device.xp
        given = in_float64(device, covariance if on_gpu(covariance) else device.upload(covariance))
        symmetric = (given + given.T) / 2
        variances = symmetric.diagonal()
        trace = variances.sum()
        deviations = xp.sqrt(variances)
        correlation = symmetric / deviations / deviations[:, None]
        margin = FAR_FROM_SINGULAR * rounding_of(len(given))
        lowered = correlation - xp.eye(len(given)) * margin
        witness = xp.linalg.cholesky(lowered)
        residual = witness @ witness.T - lowered
        is_sound = (residual * residual).sum() < (margin / 2) ** 2
        is_sound &= abs(given - symmetric).max() <= MAX_ASYMMETRY * variances.max()
        is_sound &= (variances.min() > 1 / MAX_VARIANCE) & (trace < MAX_VARIANCE)
        return cls(trace, xp.linalg.cholesky(correlation) * (deviations / xp.sqrt(trace))[:, None], is_sound)


def _nuclear_norm(device: Device, product: Array, tolerance: float) -> float:
    """The sum of the singular values of a matrix with no more rows than columns."""
    linalg = device.xp.linalg
    squares = (product * product).sum()
    eigenvalues, total = fetched(linalg.eigvalsh(product @ product.T), squares)
    root, error = root_of_eigenvalues(eigenvalues)
    if error <= tolerance and np.isclose(eigenvalues.sum(), total, rtol=1e-9, atol=0):
        return root
    values = linalg.svd(product, full_matrices=False, compute_uv=False).get()
    if not np.isclose(values @ values, total, rtol=1e-9, atol=1e-300):
        raise ArithmeticError("cuSOLVER's singular values did not converge")
    return float(values.sum())
