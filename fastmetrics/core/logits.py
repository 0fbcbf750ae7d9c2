"""Rows of class scores that stand for probabilities."""

import numpy as np

from fastmetrics.core import arrays, one_hot
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.core.errors import Fix, InputError

NOT_PROBABILITIES = "the rows of scores are not probabilities that add up to 1"
AS_LOGITS = Fix("if they are logits", softmax=True)


def are_log_probabilities(scores: Array) -> bool:
    exponentials = (np.exp(arrays.to_host(tile), dtype=np.float64) for tile in arrays.tiles(scores, whole_axes=1))
    return float(scores.max()) <= 0 and all(one_hot.are_probabilities(tile, tile.ndim - 1) for tile in exponentials)


def softmax_of(scores: Array) -> Floats:
    """In float64 on the host, so that every backend ranks the same values."""
    values = np.array(arrays.to_host(scores), np.float64, order="C")
    largest = values.max(axis=1, keepdims=True)
    if (infinite := np.isinf(largest)).any():
        raise InputError(f"the largest score in row {infinite.argmax()} is infinite, so the row has no softmax")
    values -= largest
    np.exp(values, out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values
