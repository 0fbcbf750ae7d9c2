"""The signatures by which an axis is known to count classes. They work on NumPy and CuPy arrays alike."""

from collections.abc import Iterator

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array
from fastmetrics.core.errors import Fix, InputError

SUM_TOLERANCE = 0.05
"""Probabilities that were rounded for a table, or to bfloat16, add up to 1 only so well."""
LEAST_LINES = 6
"""Binary masks with fewer lines can be one-hot by chance, so these count only if the prediction looks so too."""


def class_numbers(labels: Array, axis: int, name: str) -> Array:
    """One-hot `labels` as the numbers of their classes."""
    if not -labels.ndim <= axis < labels.ndim or (labels.size and not is_one_hot(labels, axis % labels.ndim)):
        raise InputError(f"{name}, of shape {labels.shape}, does not have a single 1 among zeros along axis {axis}")
    axis %= labels.ndim
    if labels.ndim == 1 or not labels.size:
        return arrays.widened(labels).argmax(axis=axis)
    narrow = np.min_scalar_type(labels.shape[axis])
    found = [tile.argmax(axis=-1).astype(narrow).ravel() for tile in _tiles_of_lines(labels, axis)]
    return arrays.joined(found).reshape(labels.shape[:axis] + labels.shape[axis + 1 :])


def refuse_unsaid(target: Array, other: Array, classes: int | None, is_scores: bool) -> None:
    """Refuse a `target` that may be one-hot, where it would be read as a binary mask of `other`'s shape."""
    if target.shape != other.shape or not target.size:
        return
    axes = [axis for axis, length in enumerate(target.shape) if length >= 2 and (is_scores or length == classes)]
    for axis, ones in zip(axes, arrays.fetched(*(_first_line(target, axis).sum() for axis in axes)), strict=True):
        if ones != 1 or is_not_one_hot(target, axis):
            continue
        length = target.shape[axis]
        is_alike = are_probabilities(other, axis) and (length > 2 or target.size > 4)
        if is_alike or target.size >= LEAST_LINES * length:
            raise InputError(
                f"the target, of shape {target.shape}, is one-hot along axis {axis}, but would be read as a mask of 0 "
                "and 1",
                Fix("if that axis holds the classes", one_hot=True, class_axis=axis),
                Fix("if it is a mask", one_hot=False),
            )


def is_one_hot(labels: Array, axis: int) -> bool:
    """Whether each line along `axis` has a single 1 among zeros."""
    return float(_first_line(labels, axis).sum()) == 1 and not is_not_one_hot(labels, axis)


def is_not_one_hot(labels: Array, axis: int) -> Array:
    """A boolean on the labels' device."""
    return arrays.any_of(
        ((tile != 0) != (tile == 1)).any() | (tile.sum(axis=-1) != 1).any() for tile in _tiles_of_lines(labels, axis)
    )


def are_probabilities(scores: Array, axis: int) -> bool:
    """Whether each line along `axis` lies in 0..1 and adds up to 1."""
    return not are_not_probabilities(scores, axis)


def are_not_probabilities(scores: Array, axis: int) -> Array:
    """A boolean on the scores' device."""

    def strays(tile: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):  # such a tile fails the first test
            sums = tile.sum(axis=-1)
        are_inside = (tile.min() >= 0) & (tile.max() <= 1)
        return ~(are_inside & (sums.min() >= 1 - SUM_TOLERANCE) & (sums.max() <= 1 + SUM_TOLERANCE))

    return arrays.any_of(map(strays, _tiles_of_lines(scores, axis)))


def _tiles_of_lines(array: Array, axis: int) -> Iterator[Array]:
    """In order, with `axis` last and whole."""
    return arrays.tiles(array.transpose(*(each for each in range(array.ndim) if each != axis), axis), whole_axes=1)


def _first_line(array: Array, axis: int) -> Array:
    """Most arrays fail on this line alone, which spares a pass over them."""
    return arrays.widened(array[tuple(slice(None) if each == axis else 0 for each in range(array.ndim))]) != 0
