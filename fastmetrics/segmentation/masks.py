"""The two masks of a case, checked and laid out as the primitives take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.primitives.shapes import MAX_ROWS, MAX_SIDE, Lattice

LEAST_SPACING, MOST_SPACING = 1e-30, 1e30


class Masks(NamedTuple):
    target: NDArray[Any]
    pred: NDArray[Any]
    """Both are rows x width."""
    lattice: Lattice

    @classmethod
    def of(cls, target: ArrayLike, pred: ArrayLike, spacing: ArrayLike | None) -> "Masks":
        """Axes of length 1 are dropped, down to two. `spacing` may leave those out too."""
        target, pred = (
            arrays.to_host(arrays.numbers(side, name, host=True)) for side, name in ((target, "target"), (pred, "pred"))
        )
        axes = _spatial_axes(target.shape)
        shape = tuple(target.shape[axis] for axis in axes)
        if shape != tuple(pred.shape[axis] for axis in _spatial_axes(pred.shape)):
            raise InputError(f"target has the shape {target.shape} and pred has {pred.shape}; they must be the same")
        if len(shape) not in {2, 3} or not target.size:
            raise InputError(f"a case must be a 2-D or 3-D array of labels, but has the shape {target.shape}")
        steps = _checked_spacing(spacing, axes, target.shape)
        target, pred = target.reshape(shape), pred.reshape(shape)
        is_reversed = target.flags.f_contiguous and not target.flags.c_contiguous  # as nibabel's are
        if is_reversed:
            target, pred, steps = target.T, pred.T, steps[::-1]
        planes, height, width = (1, *target.shape)[-3:]
        if max(shape) > MAX_SIDE or planes * height > MAX_ROWS:
            raise InputError(f"the shape {shape} has a side over {MAX_SIDE:,}, or over {MAX_ROWS:,} rows")
        lattice = Lattice(planes, height, width, (1.0, *steps)[-3:], is_reversed)  # type: ignore[arg-type]
        return cls(target.reshape(-1, width), pred.reshape(-1, width), lattice)


def spacing_of_each(spacing: ArrayLike | None, cases: int) -> list[Any]:
    """From one spacing for all, or one for each case."""
    if spacing is None or not np.iterable(spacing) or arrays.is_flat(spacing):
        return [spacing] * cases
    if len(spacing) != cases:  # type: ignore[arg-type]
        raise InputError(f"`spacing` has {len(spacing):,} entries for {cases:,} cases")  # type: ignore[arg-type]
    return list(spacing)


def _spatial_axes(shape: tuple[int, ...]) -> list[int]:
    ones = [axis for axis, length in enumerate(shape) if length == 1]
    dropped = ones[: max(len(shape) - 2, 0)]
    return [axis for axis in range(len(shape)) if axis not in dropped]


def _checked_spacing(spacing: ArrayLike | None, axes: list[int], shape: tuple[int, ...]) -> list[float]:
    if spacing is None:
        return [1.0] * len(axes)
    given = arrays.to_host(arrays.numbers(spacing, "`spacing`", host=True)).astype(np.float64)
    steps = given.tolist() if given.ndim else [float(given)] * len(axes)
    if given.ndim > 1 or len(steps) not in {len(axes), len(shape)}:
        raise InputError(f"`spacing` must have a number for each axis of the shape {shape}, but is {steps}")
    if not all(LEAST_SPACING <= step <= MOST_SPACING for step in steps):
        raise InputError(f"`spacing` must be above 0, from {LEAST_SPACING:g} to {MOST_SPACING:g}, but is {steps}")
    return steps if len(steps) == len(axes) else [steps[axis] for axis in axes]
