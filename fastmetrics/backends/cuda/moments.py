"""Moments and the covariance root in float64, on cuBLAS and cuSOLVER."""

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.core.arrays import Array, Floats, to_host
from fastmetrics.primitives.moments import Factor, Sums, root_of_eigenvalues
from fastmetrics.primitives.run import Run, spans

FAR_FROM_SINGULAR = 1000
"""How many times the least pivot a matrix's smallest eigenvalue must be for any order of pivots to do."""


def add_samples(device: Device, sums: Sums | None, samples: Array, run: Run) -> Sums:
    """Centre each tile on its own mean, and add the outer product of that mean's gap from the mean so far."""
    xp = device.xp
    width = samples.shape[1]
    if sums is None:
        sums = Sums(
            0,
            to_host(samples[0]).astype(np.float64),
            np.zeros(width),
            device.keep(xp.zeros((width, width), np.float64)),
        )
    scatter = sums.scatter if device.holds(sums.scatter) else device.keep(device.upload(sums.scatter))
    count = sums.samples
    origin = device.upload(sums.origin)
    offset = device.upload(sums.offset)
    for rows in spans(len(samples), device.memory(run) // (32 * width)):
        tile = device.stored(samples[rows])
        centred = xp.empty(tile.shape, np.float64)
        added = len(tile)
        arguments = {"samples": tile, "origin": origin, "offset": offset, "count": added, "width": width}
        device.launch("centre", device.blocks_for(tile.size), out=centred, **arguments)
        gap = centred.sum(axis=0) / added
        centred -= gap
        scatter += centred.T @ centred
        scatter += gap[:, None] * (gap * (count * added / (count + added)))
        offset = offset + gap * (added / (count + added))
        count = count + added
        run.advance(added / len(samples))
    return Sums(count, sums.origin, offset.get(), scatter)


def cholesky(device: Device, correlation: Floats, least_pivot: float, run: Run) -> Factor:
    """cuSOLVER cannot pivot, so a matrix that needs it is factored on the host, where it already is."""
    from fastmetrics.backends import cpu

    try:
        lower = device.xp.linalg.cholesky(device.upload(correlation))
        inverse = device.xp.linalg.inv(lower)
        # The squares of the inverse factor add up to the reciprocals of all the eigenvalues.
        if float((inverse * inverse).sum()) * least_pivot * FAR_FROM_SINGULAR < 1:
            return Factor(device.upload(lower.T).get(), np.arange(len(correlation)))
    except np.linalg.LinAlgError:
        pass
    return cpu.cholesky(correlation, least_pivot, run)


def root_trace(device: Device, a: Factor, b: Factor, tolerance: float, run: Run) -> float:
    def on_device(side: Factor) -> Array:
        rows = device.upload(side.rows)
        return rows if side.order is None else rows[:, device.upload(np.argsort(side.order))]

    shorter, longer = sorted((a, b), key=lambda side: len(side.rows))
    product = on_device(shorter) @ on_device(longer).T
    root, error = root_of_eigenvalues(device.xp.linalg.eigvalsh(product @ product.T).get())
    if error <= tolerance:
        return root
    return float(device.xp.linalg.svd(product, full_matrices=False, compute_uv=False).sum())
