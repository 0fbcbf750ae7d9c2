"""What a model gives in a training loop: batches, scores and one-hot labels."""

import math
from typing import Any

import numpy as np

from fastmetrics.core import arrays, one_hot
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.errors import Fix, InputError


def is_batch(target: ArrayLike, spacing: ArrayLike | None) -> bool:
    """Three axes could be one volume or several images, unless the spacing tells."""
    if isinstance(target, list | tuple) and len(target) and hasattr(target[0], "shape"):
        return True
    if len(shape := np.shape(target)) != 3 or shape[0] == 1:
        return len(shape) > 2
    if spacing is not None and len(of_spacing := np.shape(spacing)):
        return of_spacing[-1] == 2
    raise InputError(
        f"a target of the shape {tuple(shape)} could be a batch of images or one volume",
        Fix("for images", batched=True),
        Fix("for a volume", batched=False),
    )


def are_scores(output: ArrayLike, target: ArrayLike | None) -> bool:
    """Whether `output` has an axis of classes where `target` has none, or one of length 1."""
    if isinstance(output, list | tuple) and isinstance(target, list | tuple) and output and target:
        output, target = output[0], target[0]
    return target is not None and math.prod(np.shape(output)) > math.prod(np.shape(target))


def as_labels(target: ArrayLike, output: ArrayLike, has_scores: bool, is_one_hot: bool | None) -> tuple[Array, Array]:
    """Of one case. The classes of scores and of one-hot labels are on axis 0."""
    target = arrays.numbers(target, "target", host=True)
    output = arrays.numbers(output, "the prediction", host=True)
    if is_one_hot:
        has_scores = has_scores or output.shape == target.shape
        target = one_hot.class_numbers(target, 0, "target")
    elif is_one_hot is None and _looks_one_hot(target):
        raise InputError(
            f"the target, of shape {target.shape}, is one-hot along its first axis",
            Fix("if that axis holds the classes", one_hot=True),
            Fix("if it is a volume", one_hot=False),
        )
    return target, _best_classes(arrays.to_host(output)) if has_scores else output


def _looks_one_hot(target: Array) -> bool:
    """A volume with one full slice does not."""
    if target.ndim < 3 or not target.size or not one_hot.is_one_hot(target, 0):
        return False
    return int(np.count_nonzero(arrays.to_host(target).reshape(len(target), -1).any(axis=1))) > 1


def _best_classes(scores: Any) -> Array:
    """A class at a time, since ``argmax`` along the first axis would copy all the scores."""
    if scores.ndim < 3 or len(scores) < 2:
        raise InputError(f"scores must have 2 or more classes first, but a case has the shape {scores.shape}")
    best = scores[0].copy()
    labels = np.zeros(best.shape, np.min_scalar_type(len(scores)))
    for label in range(1, len(scores)):
        np.maximum(labels, (scores[label] > best) * labels.dtype.type(label), out=labels)
        np.maximum(best, scores[label], out=best)
    if np.isnan(best).any():
        raise InputError("scores has NaN; check the model's output")
    return labels
