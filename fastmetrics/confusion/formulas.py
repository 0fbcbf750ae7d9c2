"""From counts to accuracy, precision, recall, specificity, Dice and IoU."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.results import Fields, Headline, Result, field_at, ratio
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS

HEADLINES = {
    "accuracy": "accuracy",
    "mean_precision": "mean precision",
    "mean_recall": "mean recall",
    "mean_dice": "mean Dice",
    "mean_iou": "mean IoU",
    "weighted_iou": "weighted IoU",
}


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionResult(Result, family="confusion"):
    """Arrays have one value a class. 0 / 0 is NaN, and is left out of means, as are ignored and excluded classes."""

    matrix: Ints
    """Rows are the target, columns the prediction."""
    accuracy: float
    tp: Ints
    fp: Ints
    fn: Ints
    tn: Ints
    precision: Floats
    recall: Floats
    specificity: Floats
    dice: Floats
    iou: Floats
    mean_precision: float
    """Here a class that occurs and is never predicted counts as 0."""
    mean_recall: float
    mean_specificity: float
    mean_dice: float
    mean_iou: float
    weighted_iou: float
    """Each class weighs as much as it has target pixels."""
    per_image: dict[str, Any] | None
    """If asked for: all of the above but the matrix, by name, with a first axis for the images."""

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        for metric, title in HEADLINES.items():
            per_image = field_at(fields, "per_image", metric) if fields.get("per_image") else None
            yield Headline(metric, title, fields[metric], per_sample=per_image)


def summarise(matrix: Ints, margins: Ints | None, settings: dict[str, Any]) -> ConfusionResult:
    targets = matrix.sum(axis=1)
    if not targets.any():
        raise ValueError("there is nothing to score: no labels were given, or every target is the ignored label")
    left_out = [*settings["exclude_classes"], settings["ignore_index"]]
    averaged = ~np.isin(np.arange(len(matrix)), [label for label in left_out if label is not None])
    pooled = _values(matrix.diagonal().copy(), targets, matrix.sum(axis=0), averaged)
    per_image = None
    if margins is not None:
        per_image = _values(margins[:, HITS], margins[:, TARGETS], margins[:, PREDICTIONS], averaged)
    fields: dict[str, Any] = {name: value if value.ndim else float(value) for name, value in pooled.items()}
    return ConfusionResult(settings, matrix, **fields, per_image=per_image)


def _values(tp: Ints, targets: Ints, predictions: Ints, averaged: Any) -> dict[str, Any]:
    """Classes lie along the last axis."""
    pixels = targets.sum(axis=-1)
    fp = predictions - tp
    fn = targets - tp
    tn = pixels[..., None] - targets - fp
    rates = {
        "precision": ratio(tp, predictions),
        "recall": ratio(tp, targets),
        "specificity": ratio(tn, tn + fp),
        "dice": ratio(2 * tp, 2 * tp + fp + fn),
        "iou": ratio(tp, tp + fp + fn),
    }
    means = {f"mean_{name}": _mean(values, averaged) for name, values in rates.items()}
    # A class that occurs and is never predicted must not raise the mean by dropping out of it.
    means["mean_precision"] = _mean(np.where((predictions == 0) & (targets > 0), 0, rates["precision"]), averaged)
    counts = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    overall = {"accuracy": ratio(tp.sum(axis=-1), pixels), "weighted_iou": _mean(rates["iou"], averaged * targets)}
    return {**overall, **counts, **rates, **means}


def _mean(values: Floats, weights: Any) -> Floats:
    return ratio(np.nansum(values * weights, axis=-1), (~np.isnan(values) * weights).sum(axis=-1))
