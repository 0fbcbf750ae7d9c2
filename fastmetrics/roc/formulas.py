"""From how positives lie among negatives to AUC, average precision and the curves."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core import checks, gpu
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run, spans
from fastmetrics.results.result import Fields, Headline, Result, defined_mean
from fastmetrics.results.samples import Influences, NoSamplesError, Samples
from fastmetrics.roc.batches import IGNORED_CLASS, IGNORED_FLAG, Options, as_binary
from fastmetrics.roc.influences import NAMES, delong_variance
from fastmetrics.roc.places import OperatingPoint, Places, Steps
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
    _kept: Scored | Places
    """`from_batches` keeps only the places of its positives."""
    _precisions: frozenset[str]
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

    @property
    def positives(self) -> Ints:
        """How many each class has."""
        return np.array([each.positives for each in self._separations])

    @property
    def negatives(self) -> Ints:
        return np.array([each.negatives for each in self._separations])

    def samples(self) -> Samples:
        if self._is_pooled or isinstance(self._kept, Places):
            raise NoSamplesError(POOLED)
        (first, *others) = self._separations
        known = {} if others or self._lack() else {"auc": delong_variance(first)}
        pairs = 0 if self._lack() else min(filter(None, np.minimum(self.positives, self.negatives).tolist()))
        return Influences(len(self._kept.scores), list(NAMES), self._influences, self._kept.flat_of, known, pairs)

    def _influences(self) -> dict[str, Floats]:
        if lack := self._lack():
            raise NoSamplesError(lack)
        assert isinstance(self._kept, Scored)
        return self._kept.influences

    def _lack(self) -> str:
        """Why there can be no interval, if that is so."""
        if self._is_pooled:
            return POOLED
        if max(min(each.positives, each.negatives) for each in self._separations) < 2:
            return "an interval or a test needs at least 2 positives and 2 negatives"
        return ""

    def _labels(self) -> list[Any]:
        if isinstance(self._kept, Places):
            return [len(self._kept.positives), self._kept.negatives]
        return [self._kept.labels(), self._kept.scores.shape]

    def _labels_in_any_order(self) -> list[Any]:
        return [self.positives, self.negatives]

    def _pairing(self) -> dict[str, Any]:
        """Packed, since there can be millions."""
        if lack := self._lack():
            return {"lack": lack}
        influences = self._influences()
        return {"influences": {name: base64.b64encode(influences[name].astype("<f8").data).decode() for name in NAMES}}

    def curve(self, class_index: int | None = None) -> tuple[Floats, Floats, Floats]:
        """False and true positive rates of ``score >= threshold``, and the thresholds: infinity, then each score."""
        false, true, thresholds = self._counts(class_index)
        return np.append(0, false / false[-1]), np.append(0, true / true[-1]), np.append(np.inf, thresholds)

    def precision_recall_curve(self, class_index: int | None = None) -> tuple[Floats, Floats, Floats]:
        """Precision and recall of ``score >= threshold``, and the thresholds: each distinct score, falling."""
        false, true, thresholds = self._counts(class_index)
        return true / (true + false), true / true[-1], thresholds

    def at(
        self, *, tpr: float | None = None, fpr: float | None = None, class_index: int | None = None
    ) -> OperatingPoint:
        """The fewest false positives with at least this `tpr`; or the most true ones with at most this `fpr`."""
        steps = self._steps(class_index)
        if tpr is not None and fpr is None:
            return steps.point(steps.reaching(tpr), self._precisions)
        if fpr is not None and tpr is None:
            return steps.point(steps.within(fpr), self._precisions)
        raise InputTypeError("give either tpr or fpr")

    def best_f1(self, class_index: int | None = None) -> OperatingPoint:
        """Of equally good thresholds, the highest. It is chosen on these very samples, so its F1 is optimistic."""
        steps = self._steps(class_index)
        return steps.point(steps.best_f1(), self._precisions)

    def _steps(self, class_index: int | None) -> Steps:
        number = self._class_with_a_curve(class_index)
        return (self._kept if isinstance(self._kept, Places) else Places.of(*self._kept.column(number))).steps()

    def _class_with_a_curve(self, class_index: int | None) -> int:
        classes = len(self._separations)
        if class_index is None and classes > 1:
            raise InputError(
                f"there is a curve for each of {classes:,} classes; say which, as in curve(0) or class_index=0"
            )
        number = checks.integer(class_index or 0, "class_index", least=0, most=max(classes - 1, 1))
        number = min(number, classes - 1)  # a binary result's one curve is that of class 1
        if np.isnan(self.per_class_auc[number]):
            raise InputError(f"class {number} has no curve: it needs both positives and negatives")
        return number

    def _counts(self, class_index: int | None) -> tuple[Ints, Ints, Floats]:
        if isinstance(self._kept, Places):
            return self._steps(class_index).corners()
        scores, is_positive = self._kept.column(self._class_with_a_curve(class_index))
        positives = np.sort(scores[is_positive])
        negatives = np.sort(scores[~is_positive])
        rising = np.unique(np.concatenate([positives, negatives]))
        false, true = (len(side) - np.searchsorted(side, rising)[::-1] for side in (negatives, positives))
        return false, true, rising[::-1].astype(np.float64)


def evaluate(
    backend: Backend,
    run: Run,
    scores: Array,
    target: Array,
    precisions: frozenset[str],
    is_pooled: bool,
    options: Options,
) -> RocResult:
    if not len(scores):
        raise InputError("there are no samples to score")
    scores, target = as_binary(scores, target, options)
    may_ignore = options.ignore_index is not None
    separations = (
        _separate_counted(backend, run, scores, target) if may_ignore else backend.separate(scores, target, run)
    )
    with gpu.lasting():  # only now, so that the copies take the memory that the sorted ones had
        kept = Scored(scores.copy(), target.astype(np.uint8 if target.ndim == 2 else np.int32), may_ignore)
    return summarise(separations, kept, precisions, is_pooled, options)


def _separate_counted(backend: Backend, run: Run, scores: Array, target: Array) -> list[Separation]:
    if target.ndim == 1:
        counted = target != IGNORED_CLASS
        return backend.separate(scores[counted], target[counted], run)
    found = []
    for column in spans(scores.shape[1], 1):
        counted = target[:, column.start] != IGNORED_FLAG
        found += backend.separate(scores[:, column][counted], target[:, column][counted], run.part(1 / scores.shape[1]))
    return found


def summarise(
    separations: list[Separation], kept: Scored | Places, precisions: frozenset[str], is_pooled: bool, options: Options
) -> RocResult:
    auc, precision = np.full((2, len(separations)), np.nan)
    for number, each in enumerate(separations):
        if pairs := each.positives * each.negatives:
            auc[number] = (2 * each.ordered + each.tied) / (2 * pairs)
            precision[number] = each.precision_sum / each.positives
    skipped = int(np.count_nonzero(np.isnan(auc)))
    if skipped == len(auc):
        named = "" if options.positive is None else f" (is {options.positive!r} spelled as it is there?)"
        raise InputError(f"target has only one class{named}; ROC needs both positives and negatives")
    settings = {"family": "roc", "classes": len(auc), **options.settings()}
    means = defined_mean(auc), defined_mean(precision)
    return RocResult(settings, *means, auc, precision, skipped, separations, kept, precisions, is_pooled)
