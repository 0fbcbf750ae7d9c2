"""Two-pass moments, and the root from singular values, which stay exact on singular input."""

import numpy as np

from fastmetrics.core.arrays import Array, Floats, to_host
from fastmetrics.primitives.moments import Factor, Sums
from fastmetrics.primitives.run import Run


def add_samples(sums: Sums | None, samples: Array, run: Run) -> Sums:
    samples = np.asarray(samples, np.float64)
    width = samples.shape[1]
    sums = sums or Sums(0, samples[0].copy(), np.zeros(width), np.zeros((width, width)))
    moved = samples - sums.origin
    mean = moved.mean(axis=0)
    count = sums.samples + len(samples)
    centred = moved - mean
    gap = mean - sums.offset
    scatter = to_host(sums.scatter) + centred.T @ centred + np.outer(gap, gap) * (sums.samples * len(samples) / count)
    return Sums(count, sums.origin, sums.offset + gap * (len(samples) / count), scatter)


def cholesky(correlation: Floats, least_pivot: float, run: Run) -> Factor:
    width = len(correlation)
    rows = np.zeros((width, width))
    pivots = correlation.diagonal().copy()
    order = np.arange(width)
    for rank in range(width):
        best = rank + int(pivots[order[rank:]].argmax())
        if not pivots[order[best]] > least_pivot:
            return Factor(np.triu(rows[:rank, order]), order)
        order[[rank, best]] = order[[best, rank]]
        feature = order[rank]
        rows[rank] = (correlation[feature] - rows[:rank, feature] @ rows[:rank]) / np.sqrt(pivots[feature])
        rows[rank, feature] = np.sqrt(pivots[feature])
        rows[rank, order[:rank]] = 0
        pivots -= rows[rank] ** 2
    return Factor(rows[:, order], order)


def root_trace(a: Factor, b: Factor, tolerance: float, run: Run) -> float:
    first, second = (side.rows if side.order is None else side.rows[:, np.argsort(side.order)] for side in (a, b))
    return float(np.linalg.svd(first @ second.T, compute_uv=False).sum())
