"""Exact ROC curves, AUC and average precision.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.accumulators import BaseAccumulator
from fastmetrics.core.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.core.dispatch import Backend, Execution, start
from fastmetrics.core.results import Result
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run
from fastmetrics.roc.batches import Label, Options, read_batch, require_one_negative

__all__ = ["Accumulator", "RocResult", "from_scores"]


@dataclass(frozen=True, repr=False, eq=False)
class RocResult(Result):
    """With several classes, `auc` and `average_precision` are plain means over those that could be scored."""

    auc: float
    average_precision: float
    per_class_auc: Floats
    """NaN for a class without positives or without negatives."""
    per_class_average_precision: Floats
    skipped: int
    """Classes that could not be scored."""
    _separations: list[Separation]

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


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    positive: Label | None = None,
    softmax: bool | None = None,
    multilabel: bool | None = None,
    **execution: Unpack[Execution],
) -> RocResult:
    """Binary for N `scores` and N labels: 0 and 1, -1 and 1, or any of which one is `positive`. Ties count half.

    For N x C scores and N class numbers, or a one-hot target, each class is scored against the rest. Rows that are not
    probabilities need `softmax`: true for logits, false to take them as they are. Any other target of the scores' shape
    needs `multilabel`: true if each column is a label, false to pool every element.
    """
    options = Options(positive, softmax, multilabel)
    with start("Sorting", scores, **execution) as (backend, run):
        batch = read_batch(scores, target, None, options, backend.ON_HOST)
        return _evaluate(backend, run, batch.scores, batch.target, options)


class Accumulator(BaseAccumulator):
    """`from_scores` for batches. An exact curve needs every score, so it keeps a copy of them, on their device."""

    _options = Options()
    _negatives: frozenset[int] = frozenset()

    def __init__(
        self,
        *,
        positive: Label | None = None,
        softmax: bool | None = None,
        multilabel: bool | None = None,
        **execution: Unpack[Execution],
    ) -> None:
        self._options = Options(positive, softmax, multilabel)
        super().__init__({"family": "roc", **self._options.settings()}, execution)

    def reset(self) -> None:
        self._batches: list[tuple[Array, Array]] = []
        self._negatives = frozenset()

    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        with start("Checking", scores, **self._execution) as (backend, _):
            scores, target, negatives = read_batch(scores, target, mask, self._options, backend.ON_HOST)
            self._check_like_earlier(scores, target)
            require_one_negative(self._negatives | negatives)
            self._batches.append((scores.copy(), target.astype(np.uint8 if target.ndim == 2 else np.int64)))
            self._negatives |= negatives

    def compute(self) -> RocResult:
        if not self._batches:
            raise ValueError("there are no samples to score")
        with start("Sorting", self._batches[0][0], **self._execution) as (backend, run):
            scores, target = (arrays.joined(parts, host=backend.ON_HOST) for parts in zip(*self._batches, strict=True))
            return _evaluate(backend, run, scores, target, self._options)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_batches": [tuple(map(arrays.to_host, batch)) for batch in self._batches]}

    def _absorb(self, other: Self) -> None:
        if other._batches:
            self._check_like_earlier(*other._batches[0])
        require_one_negative(self._negatives | other._negatives)
        self._negatives |= other._negatives
        self._batches.extend(other._batches[:])

    def _check_like_earlier(self, scores: Array, target: Array) -> None:
        for earlier_scores, earlier_target in self._batches[:1]:
            if (scores.shape[1], target.ndim) != (earlier_scores.shape[1], earlier_target.ndim):
                raise ValueError(
                    f"scores of shape {scores.shape} with a target of {target.shape} do not go with an earlier batch's "
                    f"{earlier_scores.shape} and {earlier_target.shape}"
                )


def _evaluate(backend: Backend, run: Run, scores: Array, target: Array, options: Options) -> RocResult:
    if not len(scores):
        raise ValueError("there are no samples to score")
    separations = backend.separate(scores, target, run)
    auc, precision = np.full((2, len(separations)), np.nan)
    for number, each in enumerate(separations):
        if pairs := len(each.positives) * len(each.negatives):
            auc[number] = (2 * each.ordered + each.tied) / (2 * pairs)
            precision[number] = each.precision_sum / len(each.positives)
    skipped = int(np.isnan(auc).sum())
    if skipped == len(auc):
        named = "" if options.positive is None else f" (is {options.positive!r} spelled as it is there?)"
        raise ValueError(f"target has only one class{named}; ROC needs both positives and negatives")
    settings = {"family": "roc", "classes": len(auc), **options.settings()}
    return RocResult(
        settings, float(np.nanmean(auc)), float(np.nanmean(precision)), auc, precision, skipped, separations
    )
