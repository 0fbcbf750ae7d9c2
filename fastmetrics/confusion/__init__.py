"""Segmentation and classification metrics, all from one confusion matrix.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from collections.abc import Iterable
from typing import Self, Unpack

import numpy as np

from fastmetrics.confusion import batches
from fastmetrics.confusion.counts import Counts
from fastmetrics.confusion.formulas import ConfusionResult, summarise
from fastmetrics.core import arrays, checks
from fastmetrics.core.accumulators import BaseAccumulator
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.dispatch import Execution, needs_host, start

__all__ = ["Accumulator", "ConfusionResult", "from_labels", "from_scores"]


def from_labels(
    *,
    target: ArrayLike,
    pred: ArrayLike,
    num_classes: int,
    ignore_index: int | None = None,
    exclude_classes: Iterable[int] = (),
    per_image: bool = False,
    one_hot: bool | None = None,
    class_axis: int = 1,
    **execution: Unpack[Execution],
) -> ConfusionResult:
    """Compare two label arrays of one shape: integers, booleans or whole floats, from 0 to ``num_classes - 1``.

    `ignore_index` drops pixels by their target, and that class from the means. `exclude_classes` keeps the pixels and
    leaves classes out of the means. With `per_image`, axis 0 counts images. Labels that look one-hot need `one_hot`:
    true if they are so along `class_axis`, and false if they are masks of 0 and 1.
    """
    accumulator = Accumulator(num_classes, ignore_index, exclude_classes, per_image, **execution)
    accumulator.update(target=target, pred=pred, one_hot=one_hot, class_axis=class_axis)
    return accumulator.compute()


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    threshold: float | None = None,
    class_axis: int = 1,
    one_hot: bool | None = None,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    exclude_classes: Iterable[int] = (),
    per_image: bool = False,
    **execution: Unpack[Execution],
) -> ConfusionResult:
    """As `from_labels`, predicting the argmax over `class_axis`.

    Scores of the target's shape are binary instead, and positive when above `threshold`. Its default of 0.5 is for
    probabilities only, and nothing is ever passed through a sigmoid.
    """
    if num_classes is None:
        arrays.require_aligned(target, scores, "target and the prediction")
        on_host = needs_host(scores, execution)
        target, scores = arrays.numbers(target, "target", host=on_host), arrays.numbers(scores, "scores", host=on_host)
        num_classes = batches.of_scores(target, scores, None, threshold, class_axis, one_hot, on_host).classes
    accumulator = Accumulator(num_classes, ignore_index, exclude_classes, per_image, **execution)
    accumulator.update(target=target, scores=scores, threshold=threshold, class_axis=class_axis, one_hot=one_hot)
    return accumulator.compute()


class Accumulator(BaseAccumulator):
    """`from_labels` and `from_scores` for batches, whose images may differ in size."""

    def __init__(
        self,
        num_classes: int,
        ignore_index: int | None = None,
        exclude_classes: Iterable[int] = (),
        per_image: bool = False,
        **execution: Unpack[Execution],
    ) -> None:
        self._classes, self._ignored = batches.class_count(num_classes), batches.ignored_label(ignore_index)
        self._per_image = bool(per_image)
        listed = exclude_classes if isinstance(exclude_classes, Iterable) else [exclude_classes]
        excluded = {
            checks.integer(label, "a class in exclude_classes", least=0, most=self._classes - 1) for label in listed
        }
        settings = {"num_classes": self._classes, "ignore_index": self._ignored, "exclude_classes": sorted(excluded)}
        super().__init__({"family": "confusion", **settings}, execution)

    def reset(self) -> None:
        self._counts = Counts()
        self._margins: list[Ints] = []
        self._thresholds: set[float] = set()

    def update(
        self,
        *,
        target: ArrayLike,
        pred: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        threshold: float | None = None,
        class_axis: int = 1,
        one_hot: bool | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add a batch of `target` labels, with either `pred` labels or `scores`. Axis 0 counts images."""
        if (pred is None) == (scores is None):
            raise TypeError("give either pred (labels) or scores")
        if scores is None and threshold is not None:
            raise TypeError("a threshold applies to scores, but pred (labels) was given")
        arrays.require_aligned(target, pred if scores is None else scores, "target and the prediction")
        with start("Counting", pred if scores is None else scores, **self._execution) as (backend, run):
            if scores is None:
                pairs = batches.of_labels(
                    target, pred, self._classes, self._ignored, class_axis, one_hot, backend.ON_HOST
                )
            else:
                pairs = batches.of_scores(
                    target, scores, self._ignored, threshold, class_axis, one_hot, backend.ON_HOST
                )
            if pairs.classes != self._classes:
                raise ValueError(
                    f"scores of shape {pairs.pred.shape} for a target of {pairs.target.shape} mean {pairs.classes:,} "
                    f"classes, but num_classes is {self._classes:,}"
                )
            margins = self._counts.add(backend, run, batches.masked(pairs, mask), self._per_image)
        if margins is not None:
            self._margins.append(margins)
        if pairs.threshold is not None:
            self._thresholds.add(0.5 if threshold is None else float(threshold))

    def compute(self) -> ConfusionResult:
        settings = {**self.settings, "thresholds": sorted(self._thresholds)}
        return summarise(self._counts.lend(), np.concatenate(self._margins) if self._margins else None, settings)

    def _absorb(self, other: Self) -> None:
        if other._per_image != self._per_image:
            raise ValueError("cannot merge accumulators with different settings: only one has per_image")
        self._counts.absorb(other._counts)
        self._margins.extend(other._margins[:])
        self._thresholds |= other._thresholds
