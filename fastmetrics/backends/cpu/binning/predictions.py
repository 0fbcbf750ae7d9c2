"""Labels from scores, for a run of pixels at a time: by threshold or by argmax."""

import math
from typing import Any

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.tiles import Int32s
from fastmetrics.backends.cpu.runtime.vectors import (
    bits,
    convert,
    decode,
    first_lane,
    lane_numbers,
    load,
    load_up_to,
    prefetch,
    select,
    splat,
    store,
)
from fastmetrics.core.arrays import Array
from fastmetrics.primitives.binning import Pairs

PLANE_RUN, PLANES_AT_ONCE = 2**14, 5
"""Planes often lie a power of two apart, so only a few at a time fit the cache's sets. Long runs stream well."""


class Predictor:
    """Reads contiguous scores where they lie, whether classes come first or last, and others a piece at a time."""

    def __init__(self, pairs: Pairs) -> None:
        self._pairs = pairs
        self._scores = pairs.classes_last
        self._whole = None
        self.width = pairs.scores_a_pixel
        if tiles.in_place(self._scores):
            self._whole = tiles.stored(self._scores).reshape(-1, self.width, 1)
        elif pairs.class_axis is not None and tiles.in_place(pairs.pred):
            self._whole = tiles.stored(pairs.pred).reshape(
                -1, self.width, math.prod(pairs.pred.shape[pairs.class_axis + 1 :])
            )
        self.copies = self._whole is None

    def predict(self, pixels: slice, index: tuple[Any, ...]) -> Int32s:
        """The labels of one of `binning.pieces`."""
        pairs = self._pairs
        count = pixels.stop - pixels.start
        scores = self._whole
        first = pixels.start
        labels = tiles.aligned((count + LANES,), np.int32)
        if scores is None:
            scores = tiles.stored_exactly(self._scores[index]).reshape(count, self.width, 1)
            first = 0
        if pairs.threshold is not None:
            sound = _threshold(scores, first, count, pairs.threshold, *pairs.score_range, labels)
        else:
            best = tiles.aligned((min(PLANE_RUN, count) + LANES,), np.float32 if scores.itemsize == 2 else scores.dtype)
            sound = (_argmax_rows if scores.shape[2] == 1 else _argmax_planes)(scores, first, count, best, labels)
        if not sound:
            pairs.refuse()
        return labels[:count]


@kernel
def _threshold(scores: Array, first: int, count: int, threshold: float, least: float, most: float, out: Int32s) -> bool:
    """``out = scores.flat[first : first + count] > threshold``; false if any is NaN or out of range."""
    outside = 0
    for at in range(0, count, LANES):
        values = convert(decode(load_up_to(scores, first + at, count - at, LANES)), np.float64)
        outside |= bits((values >= splat(least, LANES)) & (values <= splat(most, LANES))) ^ (2**LANES - 1)
        store(out, at, convert(values > splat(threshold, LANES), np.int32))
    return outside == 0


@kernel
def _argmax_planes(scores: Array, first: int, count: int, best: Array, out: Int32s) -> bool:
    """images x classes x pixels -> the first maximum of `count` pixels; false on NaN. Only a higher score wins."""
    classes = scores.shape[1]
    plane = scores.shape[2]
    nans = 0
    done = 0
    while done < count:
        image, pixel = divmod(first + done, plane)
        length = min(PLANE_RUN, plane - pixel, count - done)
        for group in range(0, classes, PLANES_AT_ONCE):
            origin = image * classes * plane + pixel
            for at in range(0, length, LANES):
                if group:
                    maxima, labels = load(best, at, LANES), load(out, done + at, LANES)
                else:
                    maxima = decode(load_up_to(scores, origin + at, length - at, LANES))
                    labels = splat(np.int32(0), LANES)
                for label in range(group, min(group + PLANES_AT_ONCE, classes)):
                    prefetch(scores, origin + label * plane + at + 256)
                    values = decode(load_up_to(scores, origin + label * plane + at, length - at, LANES))
                    nans |= bits(values != values)
                    labels = select(values > maxima, splat(np.int32(label), LANES), labels)
                    maxima = select(values > maxima, values, maxima)
                store(best, at, maxima)
                store(out, done + at, labels)
        done += length
    return nans == 0


@helper
def _entry(scores: Array, at: int) -> Any:
    return first_lane(decode(load(scores, at, 1)))


@kernel
def _argmax_rows(scores: Array, first: int, count: int, best: Array, out: Int32s) -> bool:
    """pixels x classes x 1 -> the first maximum of `count` pixels; false on NaN.

    Each lane keeps its own first maximum. The last load overlaps the one before, which cannot change a maximum.
    """
    classes = scores.shape[1]
    nans = 0
    for pixel in range(count):
        origin = (first + pixel) * classes
        label = 0
        highest = _entry(scores, origin)
        if classes < 2 * LANES:
            for other in range(classes):
                value = _entry(scores, origin + other)
                nans |= value != value
                label, highest = (other, value) if value > highest else (label, highest)
        else:
            maxima, labels = splat(highest, LANES), splat(np.int32(0), LANES)
            for start in range(0, classes, LANES):
                at = min(start, classes - LANES)
                values = decode(load(scores, origin + at, LANES))
                nans |= bits(values != values)
                labels = select(values > maxima, lane_numbers(LANES) + splat(np.int32(at), LANES), labels)
                maxima = select(values > maxima, values, maxima)
            store(best, 0, maxima)
            store(out, pixel, labels)
            for lane in range(LANES):
                value = best[lane]
                other = out[pixel + lane]
                if (value > highest) | ((value == highest) & (other < label)):
                    label = other
                    highest = value
        out[pixel] = label
    return nans == 0
