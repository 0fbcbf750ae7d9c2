"""Moments of features, and the trace of the square root of a product of two covariances."""

from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.run import Run


class Sums(NamedTuple):
    """The mean is ``origin + offset``: keeping them apart loses nothing to a large common value."""

    samples: int
    origin: Floats
    """The first sample."""
    offset: Floats
    scatter: Array
    """width x width float64, on the backend's device: the sum of the centred samples' outer products. Only the upper
    triangle is meant."""


class Factor(NamedTuple):
    """A covariance as ``rows.T @ rows``, with the features in some order."""

    rows: Floats
    """rank x width."""
    order: Ints | None = None
    """If given, column c belongs to feature ``order[c]``, and `rows` is zero below its diagonal."""


def root_of_eigenvalues(eigenvalues: Floats) -> tuple[float, float]:
    """The sum of the roots of a Gram matrix's eigenvalues, and how far rounding may have moved it.

    Each eigenvalue is off by up to about a rounding of the largest, which the root magnifies for those near zero.
    Such errors have random signs and add in quadrature, except so near zero that the root's curve biases them.
    """
    values = np.maximum(eigenvalues, 0)
    blur = np.finfo(np.float64).eps * values.max()
    errors = (np.sqrt(values + blur) - np.sqrt(np.maximum(values - blur, 0))) / 2
    return float(np.sqrt(values).sum()), float(np.sqrt(np.square(errors).sum()) + errors[values < 1000 * blur].sum())


class Moments(Protocol):
    def add_samples(self, sums: Sums | None, samples: Array, run: Run) -> Sums:
        """Add finite samples x width features. The scatter changes in place if it is on this backend's device."""

    def cholesky(self, correlation: Floats, least_pivot: float, run: Run) -> Factor:
        """Factor a symmetric matrix whose diagonal is at most 1, and which this may overwrite.

        The largest pivot goes first, and the rows end when none is above `least_pivot`. Another order will do for a
        matrix that is far from singular.
        """

    def root_trace(self, a: Factor, b: Factor, tolerance: float, run: Run) -> float:
        """The sum of the singular values of ``A @ B.T``, within `tolerance`, for factors of norm at most 1."""
