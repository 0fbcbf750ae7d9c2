"""Checking the shapes of a batch, and deciding what its scores mean."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real

import numpy as np

from fastmetrics.core import arrays, checks, one_hot
from fastmetrics.core.arrays import Array, ArrayLike, BFloat16
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.primitives.binning import Pairs

MAX_CLASSES = 32_768
"""The matrix then takes 8 GiB, of which only the pages that are counted in become real."""


def class_count(classes: int, name: str = "`num_classes`") -> int:
    return checks.integer(classes, name, least=1, most=MAX_CLASSES)


def ignored_label(label: int | None, name: str = "`ignore_index`") -> int | None:
    return None if label is None else checks.integer(label, name, least=-(2**53), most=2**53)


def excluded_classes(listed: Iterable[int], classes: int) -> list[int]:
    return sorted(
        {checks.integer(label, "a class in `exclude_classes`", least=0, most=classes - 1) for label in listed}
    )


def checked_names(names: Sequence[str] | None, classes: int) -> list[str] | None:
    if names is not None and (isinstance(names, str) or len(names) != classes):
        raise InputError(f"`class_names` must be a list with a name for each of the {classes:,} classes")
    return None if names is None else list(map(str, names))


def of_labels(
    target: ArrayLike,
    pred: ArrayLike,
    classes: int,
    ignore_index: int | None,
    axis: int,
    hot: bool | None,
) -> Pairs:
    """`hot` says whether `target`, and a `pred` of its shape, are one-hot along `axis`."""
    target, pred = _with_an_axis(target, "target"), _with_an_axis(pred, "pred")
    if hot:
        pred = one_hot.class_numbers(pred, axis, "pred") if pred.shape == target.shape else pred
        target = one_hot.class_numbers(target, axis, "target")
    elif hot is None and target.ndim > 1:
        one_hot.refuse_unsaid(target, pred, classes, is_scores=False)
    if target.shape != pred.shape:
        hint = "; if pred holds scores, pass it as scores" if pred.ndim == target.ndim + 1 else ""
        raise InputError(f"target has shape {target.shape} and pred has {pred.shape}; they must be the same{hint}")
    return Pairs(target, pred, classes, ignore_index)


def of_scores(
    target: ArrayLike,
    scores: ArrayLike,
    ignore_index: int | None,
    threshold: float | None,
    axis: int,
    hot: bool | None,
) -> Pairs:
    """The number of classes comes from the scores. A class axis of length 1 holds a binary score."""
    target = _with_an_axis(target, "target")
    scores = _with_an_axis(scores, "scores")
    if hot:
        target = one_hot.class_numbers(target, axis, "target")
    elif hot is None and threshold is None and target.ndim > 1:
        one_hot.refuse_unsaid(target, scores, None, is_scores=True)
    if scores.shape != target.shape:
        shapes = f"scores has shape {scores.shape} and target has {target.shape}"
        axis = checks.integer(axis, "class_axis")
        if not -scores.ndim <= axis < scores.ndim:
            raise InputError(f"{shapes}; they must be the same, since scores has no class axis {axis}")
        axis %= scores.ndim
        only_class = (slice(None),) * axis + (0,)
        if target.ndim == scores.ndim > 1 and target.shape[axis] == 1:
            target = target[only_class]
        if scores.shape[:axis] + scores.shape[axis + 1 :] != target.shape:
            fixes = [Fix("if they are on the last", class_axis=-1)] if scores.shape[:-1] == target.shape else []
            raise InputError(
                f"{shapes}; scores must have the target's shape, or that with the classes on axis {axis}", *fixes
            )
        if scores.shape[axis] != 1:
            if threshold is not None:
                raise InputError(f"a threshold is for binary scores of the target's shape, but {shapes}")
            classes = class_count(scores.shape[axis], "the length of the class axis of scores")
            return Pairs(target, scores, classes, ignore_index, class_axis=axis)
        scores = scores[only_class]
    return Pairs(target, scores, 2, ignore_index, _rounded(threshold, scores), probabilities=threshold is None)


def _with_an_axis(value: ArrayLike, name: str) -> Array:
    array = arrays.numbers(value, name, tiled=True)
    return array if array.ndim else array.reshape(1)


def _rounded(threshold: float | None, scores: Array) -> float:
    """The threshold in the scores' own precision, as ``scores > threshold`` has it: a float32 0.3 is not above 0.3."""
    if threshold is None:
        return 0.5
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise InputError(f"threshold must be a number, not {threshold!r}")
    with np.errstate(over="ignore"):
        rounded = np.array(threshold, scores.dtype.char if scores.dtype.kind == "f" else np.float64)
    if isinstance(scores, BFloat16):
        word = int(rounded.view(np.uint32))
        rounded = np.array((word + 0x7FFF + (word >> 16 & 1)) & 0xFFFF0000, np.uint32).view(np.float32)
    return float(rounded)
