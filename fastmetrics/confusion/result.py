"""From counts to accuracy, precision, recall, specificity, Dice, IoU, MCC and kappa."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from fastmetrics.confusion.class_rates import MASK_MEANS, ClassRates
from fastmetrics.confusion.options import EmptyTarget
from fastmetrics.confusion.rates import agreement, as_fields, case_dice, rates_of, weighted_mean
from fastmetrics.confusion.samples import MOST_SAMPLES
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import Fix, UndefinedError
from fastmetrics.core.weights import require_some_weight, with_weights
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import ratio
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionResult(ClassRates, family="confusion"):
    """The confusion matrix and its rates. Arrays have one value a class.

    0 / 0 is NaN, and is left out of the means, as are ignored and excluded classes.
    """

    HEADLINES: ClassVar[dict[str, str]] = {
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

    matrix: Ints
    """Rows are the target, columns the prediction. With weights, it holds their sums, as do the other counts."""
    unpredicted: Ints
    """Each class's pixels whose prediction is void. They are false negatives, and are not in the matrix."""
    accuracy: float
    """The share of all pixels or samples that are right."""
    weighted_iou: float
    """Each class weighs as much as it has target pixels."""
    balanced_accuracy: float
    """Another name for `mean_recall`."""
    mcc: float
    """Matthews' correlation coefficient. NaN if either side has only one class."""
    kappa: float
    """Cohen's kappa."""
    _sample_labels: Ints | None
    _weights: Floats | None = None

    def report(self) -> Report:
        return [self.mask_table("class", self._counted_noun), self.overall_table()]

    def overall_table(self) -> Grid:
        counts = {self._counted_noun: (self.tp + self.fn).sum()}
        if self.sample_names is not None:
            counts["images"] = len(self.sample_names)
        if self.unpredicted.any():
            counts["void predictions"] = self.unpredicted.sum()
        return Grid.of_values(self.titled("balanced_accuracy", *MASK_MEANS) | counts)

    def samples(self) -> Samples:
        """The counts are resampled, since the mean of the images' values is another metric."""
        weights = np.asarray(self.pairing["weights"]) if "weights" in self.pairing else None
        if per_image := self.of_each_image:
            tp, fn, fp = per_image["tp"], per_image["fn"], per_image["fp"]
            terms = {"hits": tp, "targets": tp + fn, "predictions": tp + fp}
        elif (labels := self._labels_of_samples) is not None:
            terms = _one_hot_terms(labels, weights, self.settings)
        else:
            raise NoSamplesError(
                f"the result has neither each image's counts, nor the labels of at most {MOST_SAMPLES:,} samples",
                Fix("and evaluate again", per_image=True),
            )
        statistics = self._statistics(tuple(terms), partial(_values, averaged=_averaged(self.settings)))
        sizes = terms["targets"].sum(axis=1)
        shares = ["accuracy"] if sizes.max() == 1 or weights is not None else []
        noun = "images" if per_image else "samples"
        return SampleSums(noun, sizes > 0, terms, statistics, truth=terms["targets"], shares=shares, weights=weights)

    @property
    def _labels_of_samples(self) -> Ints | None:
        """2 x samples: the number of each one's true and predicted class."""
        labels = self.pairing.get("labels")
        return None if labels is None else np.asarray(labels, np.int64)

    @property
    def _counted_noun(self) -> str:
        if "weighted" in self.settings:
            return "weight"
        return "pixels" if self.pairing.get("labels") is None else "samples"

    def _classes(self) -> list[str]:
        return self.class_names or list(map(str, self.settings.get("classes", range(self.settings["num_classes"]))))

    def _sample_rows(self) -> Rows:
        if (numbers := self._labels_of_samples) is None:
            return super()._sample_rows()
        classes = self.class_names or self.settings.get("classes", range(self.settings["num_classes"]))
        is_class = (numbers >= 0) & (numbers < len(classes))
        target, pred = np.array([*classes, None], object)[np.where(is_class, numbers, -1)].tolist()
        accuracy = np.where(numbers[0] == self.settings["ignore_index"], np.nan, numbers[0] == numbers[1])
        return self._named_samples({"target": target, "pred": pred, "accuracy": accuracy})._replace(noun="sample")

    def _labels(self) -> list[Any]:
        if self._weights is None or self._sample_labels is None:
            return [self.tp + self.fn]
        return [np.sort(with_weights(self._sample_labels[0], self._weights))]

    def _pairing(self) -> dict[str, Any]:
        return {"labels": self._sample_labels} | ({} if self._weights is None else {"weights": self._weights})


def summarise(
    matrix: Ints,
    unpredicted: Ints,
    margins: Ints | None,
    labels: Ints | None,
    settings: dict[str, Any],
    empty_target: EmptyTarget,
    class_names: list[str] | None,
) -> ConfusionResult:
    targets = matrix.sum(axis=1) + unpredicted if len(matrix) else unpredicted
    if not targets.any():
        raise UndefinedError("there is nothing to score: no labels were given, or every target is the ignored label")
    averaged = _averaged(settings)
    pooled = _values(matrix.diagonal().copy(), targets, matrix.sum(axis=0), averaged)
    per_image = None
    if margins is not None:
        per_image = _values(margins[:, HITS], margins[:, TARGETS], margins[:, PREDICTIONS], averaged)
    return ConfusionResult(
        settings,
        matrix=matrix,
        unpredicted=unpredicted,
        **as_fields(pooled),
        per_image=per_image,
        case_dice=case_dice(per_image, empty_target),
        class_names=class_names,
        _sample_labels=labels,
    )


def summarise_weighted(
    labels: Ints, weights: Floats, settings: dict[str, Any], class_names: list[str] | None
) -> ConfusionResult:
    """From 2 x samples: the number of each one's true and predicted class."""
    classes = settings["num_classes"]
    (counted,) = (labels[0] != settings["ignore_index"]).nonzero()
    target, pred = labels[:, counted]
    require_some_weight(weights[counted].sum() if len(counted) else 1)
    columns = np.where((pred >= 0) & (pred < classes), pred, classes)
    sums: Any = np.bincount(target * (classes + 1) + columns, weights[counted], classes * (classes + 1))
    sums = sums.reshape(classes, classes + 1)
    return replace(summarise(sums[:, :-1], sums[:, -1], None, labels, settings, "zero", class_names), _weights=weights)


def _averaged(settings: dict[str, Any]) -> Any:
    """Whether each class counts in the means."""
    left_out = [*settings["exclude_classes"], settings["ignore_index"]]
    return ~np.isin(np.arange(settings["num_classes"]), [label for label in left_out if label is not None])


def _one_hot_terms(labels: Ints, weights: Floats | None, settings: dict[str, Any]) -> dict[str, Any]:
    from scipy import sparse

    target, pred = labels
    (counted,) = (target != settings["ignore_index"]).nonzero()

    def one_hot(samples: Ints, classes: Ints) -> Any:
        ones = np.ones(len(samples), np.int64) if weights is None else weights[samples]
        return sparse.csr_array((ones, (samples, classes[samples])), (len(target), settings["num_classes"]))

    hits = counted[target[counted] == pred[counted]]
    predicted = counted[(pred[counted] >= 0) & (pred[counted] < settings["num_classes"])]
    return {"hits": one_hot(hits, target), "targets": one_hot(counted, target), "predictions": one_hot(predicted, pred)}


def _values(tp: Ints, targets: Ints, predictions: Ints, averaged: Any) -> dict[str, Any]:
    """Classes lie along the last axis."""
    pixels = targets.sum(axis=-1)
    fp = predictions - tp
    fn = targets - tp
    tn = _without_rounding(pixels[..., None] - targets - fp, pixels[..., None])
    values = rates_of(tp, fp, fn, tn, averaged)
    overall = {
        "accuracy": ratio(tp.sum(axis=-1), pixels),
        "balanced_accuracy": values["mean_recall"],
        "weighted_iou": weighted_mean(values["iou"], averaged * targets),
    }
    return (
        overall | values | agreement(tp, fp, fn, tn, void=_without_rounding(pixels - predictions.sum(axis=-1), pixels))
    )


def _without_rounding(rest: Any, total: Any) -> Any:
    """What is left of a sum of weights may miss 0 in its last digits, and would then hide a 0 / 0."""
    return rest if rest.dtype.kind != "f" else np.where(rest > 1e-14 * total, rest, 0)
