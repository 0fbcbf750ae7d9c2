"""A classifier's report for batches."""

from typing import Any, Self, Unpack

import numpy as np

from fastmetrics import calibration, confusion, roc
from fastmetrics.classification.functions import from_scores
from fastmetrics.classification.options import Keywords, Options
from fastmetrics.classification.result import ClassificationResult
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.io.class_names import in_class_order
from fastmetrics.io.classes import require_class_numbers
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.batch_weights import BatchWeights
from fastmetrics.results.states import State, saved_array


@documented()
class Accumulator(BaseAccumulator):
    """`from_scores` for batches. AUC needs every score, so it keeps a copy of them, in CPU memory.

    Examples
    --------
    >>> accumulator = fm.classification.Accumulator()
    >>> accumulator.update([[0.75, 0.25]], [0])
    >>> accumulator.update([[0.25, 0.75]], [1])
    >>> accumulator.compute().calibration.ece
    0.25
    """

    RESULT = ClassificationResult

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        if self._options.classes is not None:
            self._options.classes = list(arrays.as_entries(self._options.classes))
        super().__init__(vars(self._options), {"family": "classification", **self._options.settings()}, execution)

    def _clear(self) -> None:
        self._batches: list[tuple[Any, Ints]] = []
        self._weights = BatchWeights()

    @changes_state
    def update(
        self,
        scores: ArrayLike,
        target: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add samples x classes `scores`, or one score a sample for two classes, and the true labels."""
        options = self._options
        weights = self._weights.checked(sample_weight, target, mask)
        arrays.require_aligned(scores, target, "scores and target")
        if options.classes is None:
            require_class_numbers(scores, target)
        rows = np.array(arrays.to_host(arrays.numbers(in_class_order(scores, options.classes), "scores", host=True)))
        if rows.ndim not in {1, 2}:
            raise InputError(f"scores must be samples x classes, but have the shape {rows.shape}")
        rows = rows[:, None] if rows.ndim == 1 else rows
        counter = confusion.Accumulator(max(rows.shape[1], 2), **options.of_labels, **self._execution)
        counter.update(target=target, scores=rows, threshold=options.threshold, mask=mask)  # which checks the batch
        labels = (
            arrays.integers(target, "target") if counter._named is None else counter._named.numbers_of(target, "target")
        )
        kept: Any = kept_samples(mask, len(rows))
        kept = slice(None) if kept is None else kept
        self._add([(rows[kept], labels.reshape(-1)[kept].copy())])
        self._weights.add(weights)

    def compute(self) -> ClassificationResult:
        """The result of all the batches so far."""
        self._require_whole()
        if not self._batches:
            raise UndefinedError("there are no samples to score")
        scores, target = map(np.concatenate, zip(*self._batches, strict=True))
        if self._options.classes is not None:
            target = np.fromiter([*self._options.classes, self._options.ignore_index], object)[target]
        return from_scores(
            scores, target, sample_weight=self._weights.joined(), **vars(self._options), **self._execution
        )

    def headline_names(self, per_class: bool = False) -> list[str]:
        """Those that the input cannot give are then missing from the result. A class has names only with `classes`."""
        classes = self._options.classes
        parts = (
            confusion.Accumulator(classes=classes or [0]),
            roc.Accumulator(classes=classes),
            calibration.Accumulator(),
        )
        names = [name for part in parts for name in part.headline_names(per_class and classes is not None)]
        return names + [f"accuracy@{k}" for k in self._options.k if classes is None or k < len(classes)]

    def _add(self, batches: list[tuple[Any, Ints]]) -> None:
        if len(widths := {scores.shape[1] for scores, _ in [*self._batches[:1], *batches]}) > 1:
            raise InputError(f"the batches have different numbers of columns: {sorted(widths)}")
        self._batches += batches

    def _absorb(self, other: Self) -> None:
        weights = BatchWeights()
        for each in (self, other):
            weights.absorb(each._weights)
        self._add(other._batches[:])
        self._weights = weights

    def _state(self) -> State:
        scores, target = map(np.concatenate, zip(*self._batches, strict=True)) if self._batches else (None, None)
        return {"scores": scores, "target": target} | self._weights.state(1, otherwise=1)

    def _restore(self, state: State) -> None:
        if state["scores"] is not None:
            scores = saved_array(state, "scores", None, (None, None))
            self._batches = [(scores, saved_array(state, "target", np.int64, (len(scores),)))]
            self._weights.restore(state, len(scores))
