"""Exact ROC curves, AUC and average precision."""

from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from fastmetrics import arrays, checks
from fastmetrics.accumulators import BaseAccumulator, masked
from fastmetrics.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.dispatch import Backend, Execution, start
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run
from fastmetrics.results import Result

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


def from_scores(scores: ArrayLike, target: ArrayLike, **execution: Unpack[Execution]) -> RocResult:
    """Binary for N `scores` and N targets of 0 or 1. Ties count half.

    For N x C scores, each class is scored against the rest: `target` has N class numbers, or is N x C of 0 and 1.
    """
    with start("Sorting", scores, **execution) as (backend, run):
        return _evaluate(backend, run, *_checked(scores, target, backend.ON_HOST))


class Accumulator(BaseAccumulator):
    """`from_scores` for batches. An exact curve needs every score, so it keeps a copy of them, on their device."""

    def __init__(self, **execution: Unpack[Execution]) -> None:
        super().__init__({"family": "roc"}, execution)

    def reset(self) -> None:
        self._batches: list[tuple[Array, Array]] = []

    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        with start("Checking", scores, **self._execution) as (backend, _):
            scores, target = masked(mask, *_checked(scores, target, backend.ON_HOST))
            self._check_like_earlier(scores, target)
            self._batches.append((scores.copy(), target.astype(np.uint8 if target.ndim == 2 else np.int64)))

    def compute(self) -> RocResult:
        if not self._batches:
            raise ValueError("there are no samples to score")
        with start("Sorting", self._batches[0][0], **self._execution) as (backend, run):
            scores, target = (arrays.joined(parts, host=backend.ON_HOST) for parts in zip(*self._batches, strict=True))
            return _evaluate(backend, run, scores, target)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_batches": [tuple(map(arrays.to_host, batch)) for batch in self._batches]}

    def _absorb(self, other: Self) -> None:
        if other._batches:
            self._check_like_earlier(*other._batches[0])
        self._batches.extend(other._batches[:])

    def _check_like_earlier(self, scores: Array, target: Array) -> None:
        for earlier_scores, earlier_target in self._batches[:1]:
            if (scores.shape[1], target.ndim) != (earlier_scores.shape[1], earlier_target.ndim):
                raise ValueError(
                    f"scores of shape {scores.shape} with a target of {target.shape} do not go with an earlier batch's "
                    f"{earlier_scores.shape} and {earlier_target.shape}"
                )


def _checked(scores: ArrayLike, target: ArrayLike, on_host: bool) -> tuple[Array, Array]:
    """What `Ordering.separate` takes. These few operations are the same in NumPy and CuPy."""
    scores, target = (
        arrays.widened(arrays.numbers(*named, host=on_host)) for named in ((scores, "scores"), (target, "target"))
    )
    shapes = f"scores has shape {scores.shape} and target has {target.shape}"
    scores = scores[:, None] if scores.ndim == 1 else scores
    if (
        scores.ndim != 2
        or not scores.shape[1]
        or target.shape not in {scores.shape, scores.shape[:1], (len(scores), 1)}
    ):
        raise ValueError(f"{shapes}; give N or N x C scores for N labels, and flatten masks first")
    if target.shape != scores.shape:
        target = target.reshape(scores.shape if scores.shape[1] == 1 else -1)
    if not len(scores):
        return scores, target
    if scores.dtype.kind == "f" and (scores != scores).any():
        raise ValueError(
            f"scores has NaN in row {int((scores != scores).any(axis=1).argmax())}; check the model's output"
        )
    largest = 1 if target.ndim == 2 else scores.shape[1] - 1
    if target.dtype.kind == "f" or not 0 <= int(target.min()) <= int(target.max()) <= largest:
        flat = target.astype(np.float64).ravel()
        if (wrong := (flat != flat.round()) | (flat < 0) | (flat > largest)).any():
            place = int(wrong.argmax())
            row = place * len(target) // len(flat)
            raise ValueError(
                f"target has the label {float(flat[place]):g} in row {row}; labels must be whole, in 0..{largest}"
            )
        target = flat.astype(np.int64).reshape(target.shape)
    return scores, target


def _evaluate(backend: Backend, run: Run, scores: Array, target: Array) -> RocResult:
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
        raise ValueError("target has only one class; ROC needs both positives and negatives")
    settings = {"family": "roc", "classes": len(auc)}
    return RocResult(
        settings, float(np.nanmean(auc)), float(np.nanmean(precision)), auc, precision, skipped, separations
    )
