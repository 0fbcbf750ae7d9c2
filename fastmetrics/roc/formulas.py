"""From how positives lie among negatives to AUC, average precision and the curves."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core import checks
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.core.dispatch import Backend
from fastmetrics.core.results import Fields, Headline, Result, defined_mean
from fastmetrics.core.samples import Influences, NoSamplesError, Samples
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run
from fastmetrics.roc.batches import Options
from fastmetrics.roc.influences import NAMES, delong_variance
from fastmetrics.roc.scored import Scored

POOLED = "the pooled elements of a map are not independent, so have no interval, groups or paired test"


@dataclass(frozen=True, repr=False, eq=False)
class RocResult(Result, family="roc"):
    """With several classes, `auc` and `average_precision` are plain means over those that could be scored."""

    FREE_SETTINGS = "softmax", "positive"

    auc: float
    average_precision: float
    per_class_auc: Floats
    """NaN for a class without positives or without negatives."""
    per_class_average_precision: Floats
    skipped: int
    """Classes that could not be scored."""
    _separations: list[Separation]
    _scored: Scored
    _is_pooled: bool

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        yield Headline("auc", "AUC", fields["auc"])
        yield Headline("average_precision", "average precision", fields["average_precision"])

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        if "influences" not in pairing:
            raise NoSamplesError(pairing["lack"])
        values = {name: np.frombuffer(base64.b64decode(pairing["influences"][name]), "<f8") for name in NAMES}
        return Influences(len(values["auc"]), list(NAMES), lambda: values)

    def samples(self) -> Samples:
        if self._is_pooled:
            raise NoSamplesError(POOLED)
        (first, *others) = self._separations
        known = {} if others or self._lack() else {"auc": delong_variance(first)}
        return Influences(len(self._scored.scores), list(NAMES), self._influences, self._scored.flat_of, known)

    def _influences(self) -> dict[str, Floats]:
        if lack := self._lack():
            raise NoSamplesError(lack)
        return self._scored.influences

    def _lack(self) -> str:
        """Why there can be no interval, if that is so."""
        if self._is_pooled:
            return POOLED
        if max(min(each.positives, each.negatives) for each in self._separations) < 2:
            return "an interval or a test needs at least 2 positives and 2 negatives"
        return ""

    def _labels(self) -> list[Any]:
        return [self._scored.labels(), self._scored.scores.shape]

    def _pairing(self) -> dict[str, Any]:
        """Packed, since there can be millions."""
        if lack := self._lack():
            return {"lack": lack}
        influences = self._scored.influences
        return {"influences": {name: base64.b64encode(influences[name].astype("<f8").data).decode() for name in NAMES}}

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
        scores, is_positive = self._scored.column(number)
        positives = np.sort(scores[is_positive])
        negatives = np.sort(scores[~is_positive])
        rising = np.unique(np.concatenate([positives, negatives]))
        false, true = (len(side) - np.searchsorted(side, rising)[::-1] for side in (negatives, positives))
        return false, true, rising[::-1].astype(np.float64)


def evaluate(backend: Backend, run: Run, scores: Array, target: Array, is_pooled: bool, options: Options) -> RocResult:
    if not len(scores):
        raise ValueError("there are no samples to score")
    separations = backend.separate(scores, target, run)
    auc, precision = np.full((2, len(separations)), np.nan)
    for number, each in enumerate(separations):
        if pairs := each.positives * each.negatives:
            auc[number] = (2 * each.ordered + each.tied) / (2 * pairs)
            precision[number] = each.precision_sum / each.positives
    skipped = int(np.count_nonzero(np.isnan(auc)))
    if skipped == len(auc):
        named = "" if options.positive is None else f" (is {options.positive!r} spelled as it is there?)"
        raise ValueError(f"target has only one class{named}; ROC needs both positives and negatives")
    settings = {"family": "roc", "classes": len(auc), **options.settings()}
    with backend.lasting():  # only now, so that the copies take the memory that the sorted ones had
        kept = Scored(scores.copy(), target.astype(np.uint8 if target.ndim == 2 else np.int32))
    means = defined_mean(auc), defined_mean(precision)
    return RocResult(settings, *means, auc, precision, skipped, separations, kept, is_pooled)
