"""From counts to accuracy, precision, recall, specificity, Dice, IoU, MCC and kappa."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.confusion.rates import EmptyTarget, agreement, as_fields, case_dice, headlines, rates_of, weighted_mean
from fastmetrics.confusion.samples import MOST_SAMPLES
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import either
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS
from fastmetrics.results.result import Fields, Headline, Result, ratio
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums, Statistic

HEADLINES = {
    "accuracy": "accuracy",
    "mean_precision": "mean precision",
    "mean_recall": "mean recall",
    "mean_dice": "mean Dice",
    "mean_iou": "mean IoU",
    "weighted_iou": "weighted IoU",
    "mean_f1": "mean F1",
    "balanced_accuracy": "balanced accuracy",
    "mcc": "MCC",
    "kappa": "kappa",
}


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionResult(Result, family="confusion"):
    """Arrays have one value a class. 0 / 0 is NaN, and is left out of means, as are ignored and excluded classes."""

    FREE_SETTINGS = ("thresholds",)

    matrix: Ints
    """Rows are the target, columns the prediction."""
    unpredicted: Ints
    """Each class's pixels whose prediction is void. They are false negatives, and are not in the matrix."""
    accuracy: float
    tp: Ints
    fp: Ints
    fn: Ints
    tn: Ints
    precision: Floats
    recall: Floats
    specificity: Floats
    dice: Floats
    f1: Floats
    """Another name for `dice`."""
    iou: Floats
    mean_precision: float
    """Here a class that occurs and is never predicted counts as 0."""
    mean_recall: float
    mean_specificity: float
    mean_dice: float
    mean_f1: float
    mean_iou: float
    weighted_iou: float
    """Each class weighs as much as it has target pixels."""
    balanced_accuracy: float
    """Another name for `mean_recall`."""
    mcc: float
    """NaN if either side has only one class."""
    kappa: float
    per_image: dict[str, Any] | None
    """If asked for: all of the above but the matrix, by name, with a first axis for the images."""
    case_dice: Floats | None
    """With `per_image`: each class's mean Dice over the images whose target or prediction has it."""
    _sample_labels: Ints | None

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        return headlines(fields, HEADLINES)

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        """The counts are resampled, since the mean of the images' values is another metric."""
        averaged = _averaged(fields["settings"])
        if per_image := fields["per_image"]:
            tp, fn, fp = (np.asarray(per_image[name], np.int64) for name in ("tp", "fn", "fp"))
            terms = {"hits": tp, "targets": tp + fn, "predictions": tp + fp}
        elif pairing.get("labels") is not None:
            terms = _one_hot_terms(np.asarray(pairing["labels"], np.int64), fields["settings"])
        else:
            raise NoSamplesError(
                f"each image's counts were not kept, nor are the labels of more than {MOST_SAMPLES:,} samples; "
                f"evaluate again with {either('per_image=True', '--per-image FILE')}"
            )

        def formula(hits: Ints, targets: Ints, predictions: Ints) -> list[Floats]:
            values = _values(hits, targets, predictions, averaged)
            return [values[name] for name in HEADLINES]

        scored = terms["targets"].sum(axis=1) > 0
        statistics = [Statistic(tuple(HEADLINES), tuple(terms), formula)]
        shares = ["accuracy"] if terms["targets"].sum(axis=1).max() == 1 else []
        noun = "images" if per_image else "samples"
        return SampleSums(noun, scored, terms, statistics, truth=terms["targets"], shares=shares)

    def _labels(self) -> list[Any]:
        return [self.tp + self.fn]

    def _pairing(self) -> dict[str, Any]:
        return {"labels": self._sample_labels}


def summarise(
    matrix: Ints,
    unpredicted: Ints,
    margins: Ints | None,
    labels: Ints | None,
    settings: dict[str, Any],
    empty_target: EmptyTarget,
) -> ConfusionResult:
    targets = matrix.sum(axis=1) + unpredicted if len(matrix) else unpredicted
    if not targets.any():
        raise InputError("there is nothing to score: no labels were given, or every target is the ignored label")
    averaged = _averaged(settings)
    pooled = _values(matrix.diagonal().copy(), targets, matrix.sum(axis=0), averaged)
    per_image = None
    if margins is not None:
        per_image = _values(margins[:, HITS], margins[:, TARGETS], margins[:, PREDICTIONS], averaged)
    return ConfusionResult(
        settings,
        matrix,
        unpredicted,
        **as_fields(pooled),
        per_image=per_image,
        case_dice=case_dice(per_image, empty_target),
        _sample_labels=labels,
    )


def _averaged(settings: Fields) -> Any:
    """Whether each class counts in the means."""
    left_out = [*settings["exclude_classes"], settings["ignore_index"]]
    return ~np.isin(np.arange(settings["num_classes"]), [label for label in left_out if label is not None])


def _one_hot_terms(labels: Ints, settings: Fields) -> dict[str, Any]:
    from scipy import sparse

    target, pred = labels
    (counted,) = (target != settings["ignore_index"]).nonzero()

    def one_hot(samples: Ints, classes: Ints) -> Any:
        ones = np.ones(len(samples), np.int64)
        return sparse.csr_array((ones, (samples, classes[samples])), (len(target), settings["num_classes"]))

    hits = counted[target[counted] == pred[counted]]
    predicted = counted[(pred[counted] >= 0) & (pred[counted] < settings["num_classes"])]
    return {"hits": one_hot(hits, target), "targets": one_hot(counted, target), "predictions": one_hot(predicted, pred)}


def _values(tp: Ints, targets: Ints, predictions: Ints, averaged: Any) -> dict[str, Any]:
    """Classes lie along the last axis."""
    pixels = targets.sum(axis=-1)
    fp = predictions - tp
    fn = targets - tp
    tn = pixels[..., None] - targets - fp
    values = rates_of(tp, fp, fn, tn, averaged)
    overall = {
        "accuracy": ratio(tp.sum(axis=-1), pixels),
        "balanced_accuracy": values["mean_recall"],
        "weighted_iou": weighted_mean(values["iou"], averaged * targets),
    }
    return overall | values | agreement(tp, fp, fn, tn, void=pixels - predictions.sum(axis=-1))
