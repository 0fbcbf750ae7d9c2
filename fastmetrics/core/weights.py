"""The weights of samples."""

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError, UndefinedError

MAX_WEIGHT = 1e30
"""MCC multiplies four sums of weights."""


def checked_weights(given: ArrayLike | None, target: ArrayLike) -> Floats | None:
    """In new memory: one for each row of the `target`."""
    if given is None:
        return None
    arrays.require_aligned(given, target, "`sample_weight` and target")
    weights = np.array(arrays.to_host(arrays.numbers(given, "`sample_weight`", host=True)), np.float64)
    samples = (np.shape(target) or (1,))[0]
    if weights.shape not in {(samples,), (samples, 1)}:
        raise InputError(f"`sample_weight` must have one number for each of {samples:,} samples, not {weights.shape}")
    weights = weights.reshape(samples)
    if samples and not 0 <= weights.min() <= weights.max() <= MAX_WEIGHT:
        row = int(((weights >= 0) & (weights <= MAX_WEIGHT)).argmin())
        raise InputError(f"the weight in row {row} is {weights[row]:g}, but weights must be from 0 to {MAX_WEIGHT:g}")
    return weights


def require_some_weight(total: float) -> None:
    if not total:
        raise UndefinedError("there is nothing to score: the weights of all the samples are 0")


def with_weights(keys: Ints, weights: Floats | None) -> Ints:
    """Each sample's number for a digest. A weight counts as float32, in which it may have been stored."""
    return keys if weights is None else keys + (np.abs(weights, dtype=np.float32).view(np.int32).astype(np.int64) << 32)


def effective_size(weights: Floats) -> int:
    """The number of samples of equal weight that would give as steady a mean."""
    shares = weights / weights.sum()
    return max(round(1 / float(np.square(shares).sum())), 1)
