"""Moments of features, and the trace of the square root of a product of two covariances."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.run import Run

ACCURACY = 1e-9
"""Of a distance, as a share of the sum of both traces."""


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


class Traces(NamedTuple):
    """Of two covariances, and of the root of their product once each is divided by its trace."""

    first: float
    second: float
    unit_root: float = 0.0

    @property
    def scale(self) -> float:
        return math.sqrt(max(self.first, 0)) * math.sqrt(max(self.second, 0))

    @property
    def tolerance(self) -> float:
        """On `unit_root`."""
        return ACCURACY / 4 * (self.first + self.second) / self.scale


def rounding_of(width: int) -> float:
    """The eigenvalue of a correlation matrix below which it cannot be told from zero."""
    return 8 * max(width, 16) * float(np.finfo(np.float64).eps)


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
        """Add finite samples x width features. A backend on the host may change a scatter there in place."""

    def cholesky(self, correlation: Floats, least_pivot: float, run: Run) -> Factor:
        """Factor a symmetric matrix whose diagonal is at most 1, and which this may overwrite.

        The largest pivot goes first, and the rows end when none is above `least_pivot`.
        """

    def root_trace(self, a: Factor, b: Factor, tolerance: float, run: Run) -> float:
        """The sum of the singular values of ``A @ B.T``, within `tolerance`, for factors of norm at most 1."""

    def direct_traces(self, a: Array, b: Array, run: Run) -> Traces | None:
        """All at once from two width x width arrays, or None to leave them to `cholesky` and `root_trace`.

        A backend may answer only if both are finite, symmetric and far from singular.
        """


def leave_to_factors(a: Array, b: Array, run: Run) -> None:
    """`Moments.direct_traces` for a backend whose factors cost no transfer."""
