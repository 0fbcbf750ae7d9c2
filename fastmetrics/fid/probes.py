"""Telling a caller's networks apart by what they make of fixed images, since two lambdas have one name."""

from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.pipeline.networks import Network, rows_from

SIDE = 224
TOLERANCE = 1e-3
"""Of the output's norm. Another device or precision moves it less, and other weights far more."""


def probe(extractor: Network, own_shape: tuple[int, ...]) -> Floats | None:
    """Its features of two fixed images, of the usual size or else of its own images'; None if it takes neither."""
    for height, width in ((SIDE, SIDE), own_shape[:2]):
        try:
            return np.concatenate(
                list(rows_from(extractor, "the extractor", _images(height, width), 2)), dtype=np.float64
            )
        except Exception:  # whatever the caller's network raises for a size that it does not take
            continue
    return None


def are_alike(first: Floats | None, second: Floats | None) -> bool:
    if first is None or second is None or np.array_equal(first, second, equal_nan=True):
        return True
    return first.shape == second.shape and bool(np.linalg.norm(first - second) <= TOLERANCE * np.linalg.norm(first))


def require_alike(first: Floats | None, second: Floats | None) -> None:
    if not are_alike(first, second):
        raise InputError(
            "the two sides come from extractors that give different features for one image, so their distance means "
            "nothing; use one extractor, in evaluation mode, or to compare them anyway pass (mean, covariance) pairs"
        )


def _images(height: int, width: int) -> list[Any]:
    """Waves of another length in each channel, over a slope, and the negative of that."""
    down, across, channel = np.ogrid[:height, :width, 1:4]
    pixels = (down * channel * 5 + across * across * channel) % 97 + 50 * channel * down // height
    return [pixels.astype(np.uint8), (255 - pixels).astype(np.uint8)]
