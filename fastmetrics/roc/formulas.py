"""From how positives lie among negatives to AUC, average precision and the curves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.core.dispatch import Backend
from fastmetrics.core.results import Fields, Headline, Result, defined_mean
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run
from fastmetrics.roc.batches import Options


@dataclass(frozen=True, repr=False, eq=False)
class RocResult(Result, family="roc"):
    """With several classes, `auc` and `average_precision` are plain means over those that could be scored."""

    auc: float
    average_precision: float
    per_class_auc: Floats
    """NaN for a class without positives or without negatives."""
    per_class_average_precision: Floats
    skipped: int
    """Classes that could not be scored."""
    _separations: list[Separation]

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        yield Headline("auc", "AUC", fields["auc"])
        yield Headline("average_precision", "average precision", fields["average_precision"])

    def curve(self, class_index: int | None = None) -> tuple[Floats, Floats, Floats]:
        """False and true positive rates of ``score >= threshold``, and the thresholds: infinity, then each score."""
        false, true, thresholds = self._counts(class_index)
        return np.append(0, false / false[-1]), np.append(0, true / true[-1]), np.append(np.inf, thresholds)

    def precision_recall_curve(self, class_index: int | None = None) -> tuple[Floats, Floats, Floats]:
        """Precision and recall of ``score >= threshold``, and the thresholds: each distinct score, falling."""
        false, true, thresholds = self._counts(class_index)
        return true / (true + false), true / true[-1], thresholds

    def _counts(self, class_index: int | None) -> tuple[Ints, Ints, Floats]:
        classes = len(self._separations)
        if class_index is None and classes > 1:
            raise ValueError(f"there is a curve for each of {classes:,} classes; say which, as in curve(0)")
        number = checks.integer(class_index or 0, "class_index", least=0, most=classes - 1)
        if np.isnan(self.per_class_auc[number]):
            raise ValueError(f"class {number} has no curve: it needs both positives and negatives")
        positives, negatives = map(arrays.to_host, self._separations[number][:2])
        rising = np.unique(np.concatenate([positives, negatives]))
        false, true = (len(side) - np.searchsorted(side, rising)[::-1] for side in (negatives, positives))
        return false, true, rising[::-1].astype(np.float64)


def evaluate(backend: Backend, run: Run, scores: Array, target: Array, options: Options) -> RocResult:
    if not len(scores):
        raise ValueError("there are no samples to score")
    separations = backend.separate(scores, target, run)
    auc, precision = np.full((2, len(separations)), np.nan)
    for number, each in enumerate(separations):
        if pairs := len(each.positives) * len(each.negatives):
            auc[number] = (2 * each.ordered + each.tied) / (2 * pairs)
            precision[number] = each.precision_sum / len(each.positives)
    skipped = int(np.count_nonzero(np.isnan(auc)))
    if skipped == len(auc):
        named = "" if options.positive is None else f" (is {options.positive!r} spelled as it is there?)"
        raise ValueError(f"target has only one class{named}; ROC needs both positives and negatives")
    settings = {"family": "roc", "classes": len(auc), **options.settings()}
    return RocResult(settings, defined_mean(auc), defined_mean(precision), auc, precision, skipped, separations)
