"""From a batch of probabilities, or of confidences, to a few numbers for each sample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.calibration.options import Options
from fastmetrics.core import arrays, digests, one_hot
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.logits import AS_LOGITS, NOT_PROBABILITIES, are_log_probabilities, softmax_of
from fastmetrics.dispatch import HostBackend
from fastmetrics.io.class_names import in_class_order
from fastmetrics.io.classes import Classes, distinct_labels, is_one_hot_of, require_class_numbers
from fastmetrics.primitives.probabilities import RowSummary
from fastmetrics.primitives.run import Run

IGNORED = -1


class Predictions(NamedTuple):
    """One value a sample."""

    keys: Ints
    """Of the true labels."""
    bins: Ints
    """`IGNORED` for a sample that does not count."""
    confidence: Floats
    is_right: Floats
    brier: Floats
    log_loss: Floats
    """These two are NaN where only the confidence is known."""


def of_scores(
    scores: ArrayLike, target: ArrayLike, kept: Ints | None, options: Options, backend: HostBackend, run: Run
) -> Predictions:
    arrays.require_aligned(scores, target, "scores and target")
    rows = arrays.to_host(arrays.numbers(in_class_order(scores, options.classes), "scores", host=True))
    if rows.ndim not in {1, 2} or 0 in rows.shape[1:]:
        raise InputError(f"scores must be samples x classes, or one for each sample, but have the shape {rows.shape}")
    labels, ignored = _class_numbers(scores, rows, target, options)
    if kept is not None:
        rows, labels = rows[kept], labels[kept]
    if rows.ndim == 1 or rows.shape[1] == 1:
        if options.softmax:
            raise InputError("`softmax` is for a row of class scores, and not for one score a sample")
        second = rows.reshape(-1).astype(rows.dtype if rows.dtype.kind == "f" else np.float64)
        rows = np.column_stack([1 - second, second])
    is_counted = labels != ignored
    if (outside := is_counted & ((labels < 0) | (labels >= rows.shape[1]))).any():
        raise InputError(f"target has the label {labels[outside][0]}, outside 0..{rows.shape[1] - 1}")

    found, dtype = _of_probabilities(rows, labels * is_counted, options.softmax, backend, run)
    brier = np.maximum(found.squares - 2 * found.own + 1, 0) / (2 if rows.shape[1] == 2 else 1)
    least = float(np.finfo(dtype).eps)
    bins = _bins(found.highest, dtype, is_counted, options.bins)
    return Predictions(
        labels.copy(), bins, found.highest, found.is_first, brier, -np.log(np.clip(found.own, least, 1 - least))
    )


def of_confidences(
    target: ArrayLike, pred: ArrayLike, confidence: ArrayLike, kept: Ints | None, options: Options
) -> Predictions:
    for name, other in (("pred", pred), ("confidence", confidence)):
        arrays.require_aligned(target, other, f"target and {name}")
    given = arrays.to_host(arrays.numbers(confidence, "confidence", host=True))
    labels = list({*distinct_labels(target, "target"), *distinct_labels(pred, "pred")} - {options.ignore_index})
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("target and pred mix text with other labels; use one type")
    named = Classes(labels, options.ignore_index)
    true, predicted = named.numbers_of(target, "target"), named.numbers_of(pred, "pred")
    if not true.shape == predicted.shape == given.shape == (given.size,):
        shapes = f"{true.shape}, {predicted.shape} and {given.shape}"
        raise InputError(f"target, pred and confidence must each have one value a sample, but have the shapes {shapes}")
    if kept is not None:
        true, predicted, given = true[kept], predicted[kept], given[kept]
    if (outside := ~((given >= 0) & (given <= 1))).any():
        raise InputError(f"confidence must be from 0 to 1, but is {given[outside][0]:g} in row {outside.argmax()}")
    keys = np.append(digests.keys_of(np.array(labels, object)), IGNORED)[true]
    values, unknown = given.astype(np.float64), np.full(len(given), np.nan)
    bins = _bins(values, _float_type(given), true != named.ignored, options.bins)
    return Predictions(keys, bins, values, (true == predicted).astype(np.float64), unknown, unknown)


def _class_numbers(scores: ArrayLike, rows: NDArray[Any], target: ArrayLike, options: Options) -> tuple[Ints, Any]:
    """With the number of the ignored label."""
    ignored = options.ignore_index
    if is_one_hot_of(rows, target):
        target = one_hot.class_numbers(arrays.numbers(target, "target", host=True), 1, "target")
    elif options.classes is None:
        require_class_numbers(scores, target)
    else:
        named = Classes(options.classes, ignored)
        named.require_columns(rows)
        target, ignored = named.numbers_of(target, "target"), named.ignored
    labels = arrays.integers(target, "target")
    if labels.shape not in {(len(rows),), (len(rows), 1)}:
        raise InputError(f"scores has shape {rows.shape}, so target must have ({len(rows)},), not {labels.shape}")
    return labels.reshape(-1), ignored


def _of_probabilities(
    rows: NDArray[Any], labels: Ints, softmax: bool, backend: HostBackend, run: Run
) -> tuple[RowSummary, Any]:
    """With the type in which they were given."""
    if not softmax:
        found = backend.summarise_rows(rows, labels, run)
        are_sound = (found.lowest >= 0) & (found.highest <= 1) & (np.abs(found.total - 1) <= one_hot.SUM_TOLERANCE)
        if are_sound.all():
            return found, _float_type(rows)
    if (has_nan := np.isnan(rows.max(axis=1))).any():
        raise InputError(f"scores has NaN in row {has_nan.argmax()}; check the model's output")
    if not softmax and not are_log_probabilities(rows):
        raise InputError(NOT_PROBABILITIES, AS_LOGITS)
    return backend.summarise_rows(softmax_of(rows), labels, run if softmax else run.part(0)), np.float64


def _float_type(values: NDArray[Any]) -> Any:
    return values.dtype if values.dtype.kind == "f" else np.float64


def _bins(confidence: Floats, dtype: Any, is_counted: NDArray[np.bool_], count: int) -> Ints:
    """A bin holds its upper edge. The edges are rounded as the confidences were, so a float32 0.6 is on 0.6."""
    edges = (np.arange(1, count) / count).astype(dtype).astype(np.float64)
    return np.where(is_counted, edges.searchsorted(confidence), IGNORED)
