"""Deciding what a batch's scores and labels mean. Where their shapes and values leave two readings, the user says.

The operations on whole arrays are the same in NumPy and CuPy.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core import arrays, one_hot
from fastmetrics.core.arrays import Array, ArrayLike, BFloat16
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.identifiers import identifiers
from fastmetrics.core.logits import AS_LOGITS, NOT_PROBABILITIES, are_log_probabilities, softmax_of
from fastmetrics.core.messages import some
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.io.class_names import in_class_order
from fastmetrics.io.classes import Classes, is_one_hot_of
from fastmetrics.roc.options import Label, Options
from fastmetrics.roc.survey import Survey

SAY_POSITIVE = Fix("to say which label is positive", positive=...)
IGNORED_FLAG = 2
IGNORED_CLASS = -1
"""They mark an ignored sample: in a target of 0 and 1 for each score, and in one of class numbers."""


class Batch(NamedTuple):
    """What `Ordering.separate` takes."""

    scores: Array
    target: Array
    negatives: frozenset[int] = frozenset()
    """Which of 0 and -1 stood for a negative."""
    is_pooled: bool = False
    """Whether these are the elements of maps."""
    precision: str = "d"
    """The type in which the caller holds the scores: NumPy's letter for it, or "bfloat16"."""


def read_batch(scores: ArrayLike, target: ArrayLike, mask: ArrayLike | None, options: Options) -> Batch:
    arrays.require_aligned(scores, target, "scores and target")
    has_one_label = getattr(target, "ndim", 1) == 1
    given = arrays.numbers(in_class_order(scores, options.classes) if has_one_label else scores, "scores")
    if options.classes is not None:
        target, options = _with_class_numbers(given, target, options)
    scores = arrays.widened(given)
    target, is_ignored = as_numbers(target, options)
    shapes = f"scores has shape {scores.shape} and target has {target.shape}"
    if not scores.ndim or not target.ndim or len(scores) != len(target) or 0 in scores.shape[1:]:
        raise InputError(f"{shapes}; give N or N x C scores for N labels")
    if (kept := kept_samples(mask, len(scores))) is not None:
        scores, target = scores[kept], target[kept]
        is_ignored = None if is_ignored is None else is_ignored[kept]
    if is_ignored is not None:  # for the checks, they get a label that is right in any reading
        target = target.copy()
        target[is_ignored] = 1
    batch = _read(scores, target, shapes, options)._replace(precision="d" if options.softmax else precision_of(given))
    if is_ignored is None:
        return batch
    marked = batch.target.astype(np.uint8 if batch.target.ndim == 2 else np.int64)
    marked[is_ignored.reshape(marked.shape)] = IGNORED_FLAG if marked.ndim == 2 else IGNORED_CLASS
    return batch._replace(target=marked)


def _with_class_numbers(scores: Array, target: ArrayLike, options: Options) -> tuple[ArrayLike, Options]:
    named = Classes(options.classes, options.ignore_index)
    named.require_columns(scores)
    if is_one_hot_of(scores, target):
        return target, options
    positive = None if options.positive is None else named.numbers_of([options.positive], "positive").item()
    return named.numbers_of(target, "target"), options.replaced(positive=positive, ignore_index=named.ignored)


def as_binary(scores: Array, target: Array, options: Options) -> tuple[Array, Array]:
    """Two columns that add up to 1 say one thing, so the second alone is scored. Other batches stay as they are."""
    if scores.shape[1] != 2 or options.multilabel or options.average:
        return scores, target
    if options.softmax is False and not one_hot.are_probabilities(scores, 1):
        return scores, target
    if target.ndim == 2:
        return scores[:, 1:].copy(), target[:, 1:].copy()
    flags = target.astype(np.uint8)
    if options.ignore_index is not None:
        flags[target == IGNORED_CLASS] = IGNORED_FLAG
    return scores[:, 1:].copy(), flags[:, None]


def precision_of(scores: Array) -> str:
    return "bfloat16" if isinstance(scores, BFloat16) else scores.dtype.char


def common_type(precisions: Iterable[str]) -> np.dtype[Any]:
    """The NumPy type that holds scores of all these `precision_of`."""
    return np.result_type(*(name.replace("bfloat16", "float32") for name in precisions))


def _read(scores: Array, target: Array, shapes: str, options: Options) -> Batch:
    score_axes, target_axes = ([length for length in side.shape[1:] if length != 1] for side in (scores, target))
    is_pooled = score_axes == target_axes and (not score_axes or options.multilabel is False)
    if is_pooled:
        if options.softmax:
            raise InputError("softmax is for a row of class scores, but each of these has a label of its own")
        scores, target = scores.reshape(-1, 1), target.reshape(-1, 1)
        survey = Survey(scores, target, unasked={"not probabilities", "not one-hot"})
        return _labelled(without_nan(scores, survey), target, survey)._replace(is_pooled=bool(score_axes))
    if scores.ndim != 2 or (target_axes and target.shape != scores.shape):
        pooling = Fix("with both in one shape, to score every element as one sample", multilabel=False)
        raise InputError(f"{shapes}; give N or N x C scores for N labels", pooling)
    if options.multilabel and not target_axes:
        raise InputError(f"{shapes}; `multilabel` needs a target of 0 and 1 for each score")
    if options.positive is not None and not (target_axes and options.multilabel):
        raise InputError(f"{shapes}; `positive` is for one score a label, so give only that class's column")
    survey = Survey(scores, target, unasked=() if target_axes else {"not one-hot"})
    scores = without_nan(scores, survey)
    if not target_axes:
        comparable = _comparable(scores, options.softmax, survey)
        return Batch(comparable, _class_numbers(target.reshape(-1), scores.shape[1], survey))
    if options.multilabel:
        return _labelled(_comparable(scores, bool(options.softmax), survey), target, survey)
    if len(target) and survey["not one-hot"]:
        raise InputError(
            f"{shapes}, and the target is not one-hot",
            Fix("if each column is a label", multilabel=True),
            Fix("to pool every element, as for a map and its mask", multilabel=False),
        )
    return _labelled(_comparable(scores, options.softmax, survey), target, survey)


def require_one_negative(negatives: frozenset[int]) -> None:
    if len(negatives) > 1:
        raise InputError(
            "target has the labels -1, 0 and 1",
            Fix("if -1 is a negative too", positive=1),
            Fix("if it marks samples without a label", ignore_index=-1),
        )


def as_numbers(target: ArrayLike, options: Options, host: bool = False) -> tuple[Array, Array | None]:
    """The labels, and which of them are the ignored one, if there is one."""
    labels = arrays.widened(arrays.view(target, "target", host=host))
    if labels.dtype.kind in "USTO":
        given = target if isinstance(target, list | tuple) and labels.ndim == 1 else labels.ravel()
        labels = identifiers(given, "target", labels.size, "labels").reshape(labels.shape)
    ignored = options.ignore_index
    if ignored is not None and isinstance(ignored, str) != (labels.dtype.kind == "U"):
        raise InputTypeError(f"`ignore_index` is {ignored!r}, but target holds {labels.dtype}")
    return _with_positive(labels, options.positive), None if ignored is None else labels == ignored


def _with_positive(labels: Array, positive: Label | None) -> Array:
    is_text = labels.dtype.kind == "U"
    if positive is None and is_text:
        found = some([repr(label) for label in np.unique(labels).tolist()])
        raise InputError(f"target has the labels {found}", SAY_POSITIVE)
    if positive is None:
        return arrays.numbers(labels, "target")
    if isinstance(positive, str) != is_text:
        raise InputTypeError(f"`positive` is {positive!r}, but target holds {'text' if is_text else 'numbers'}")
    if labels.dtype.kind == "f" and (labels != labels).any():
        raise InputError("target has NaN, which is no label; leave those samples out")
    return labels == positive


def without_nan(scores: Array, survey: Survey | None = None) -> Array:
    if scores.dtype.kind == "f" and scores.size and math.isnan(survey["largest score"] if survey else scores.max()):
        row = int((scores != scores).any(axis=1).argmax())
        raise InputError(f"scores has NaN in row {row}; check the model's output")
    return scores


def _labelled(scores: Array, target: Array, survey: Survey) -> Batch:
    """A label for each score: 0 and 1, or -1 and 1."""
    if not len(target):
        return Batch(scores, target)
    if survey["least label"] == -1:
        _require_labels(target, -1, 1, survey)
        negatives = frozenset([-1, 0] if survey["has zeros"] else [-1])
        require_one_negative(negatives)
        return Batch(scores, target > 0, negatives)
    return Batch(scores, _class_numbers(target, 2, survey), frozenset() if survey["least label"] else frozenset([0]))


def _class_numbers(target: Array, classes: int, survey: Survey) -> Array:
    if not len(target):
        return target
    _require_labels(target, 0, classes - 1, survey)
    return target.astype(np.min_scalar_type(classes)) if target.dtype.kind == "f" else target


def _require_labels(target: Array, least: int, largest: int, survey: Survey) -> None:
    if least <= survey["least label"] and survey["largest label"] <= largest and not survey["has fractions"]:
        return
    passed = 0
    for tile in arrays.tiles(target):
        flat = tile.astype(np.float64).ravel()
        if (wrong := (flat != flat.round()) | (flat < least) | (flat > largest)).any():
            place = int(wrong.argmax())
            raise InputError(
                f"target has the label {float(flat[place]):g} in row {(passed + place) * len(target) // target.size}; "
                f"labels must be whole, in {least}..{largest}",
                *([SAY_POSITIVE] if target.ndim == 2 else []),
            )
        passed += len(flat)


def _comparable(scores: Array, softmax: bool | None, survey: Survey) -> Array:
    """A class's scores are compared across rows, so an offset in each row, which logits have, would move its AUC."""
    if softmax:
        return softmax_of(scores)
    if softmax is None and len(scores) and survey["not probabilities"] and not are_log_probabilities(scores):
        raise InputError(NOT_PROBABILITIES, AS_LOGITS, Fix("to use them as they are", softmax=False))
    return scores
