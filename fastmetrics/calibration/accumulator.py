"""Calibration for batches."""

from functools import partial
from typing import Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.calibration import batches
from fastmetrics.calibration.batches import Predictions
from fastmetrics.calibration.options import Keywords, Options
from fastmetrics.calibration.result import CalibrationResult
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.batch_weights import BatchWeights
from fastmetrics.results.states import State, saved_array

TYPES = np.int64, np.int64, *[np.float64] * 4
"""Of the fields of `Predictions`."""


@documented()
class Accumulator(BaseAccumulator):
    """`from_scores` and `from_labels` for batches. It keeps six numbers for each sample, and no scores.

    Examples
    --------
    >>> accumulator = fm.calibration.Accumulator(bins=10)
    >>> accumulator.update([[0.25, 0.75]], [1])
    >>> accumulator.update([[0.75, 0.25]], [1])
    >>> accumulator.compute().ece
    0.25
    """

    RESULT = CalibrationResult

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        super().__init__(vars(self._options), self._options.settings(), execution)

    def _clear(self) -> None:
        self._batches: list[Predictions] = []
        self._weights = BatchWeights()

    @changes_state
    def update(
        self,
        scores: ArrayLike | None = None,
        target: ArrayLike | None = None,
        *,
        pred: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add the `target` of a batch, with its `scores`, or else with its `pred` labels and their `confidence`."""
        if target is None or not (scores is not None) == (pred is None) == (confidence is None):
            raise InputTypeError("give target, with either scores, or pred and confidence")
        weights = self._weights.checked(sample_weight, target, mask)
        kept = kept_samples(mask, len(target))
        if scores is None:
            batch = batches.of_confidences(target, pred, confidence, kept, self._options)
        else:
            work = partial(batches.of_scores, scores, target, kept, self._options)
            batch = dispatch.call_on_host("Reading", work, self._execution)
        self._batches.append(batch)
        self._weights.add(weights)

    def compute(self) -> CalibrationResult:
        """The result of all the batches so far."""
        self._require_whole()
        return CalibrationResult.of(self._joined(), self._weights.joined(), self.settings | self._weights.settings())

    def _joined(self) -> Predictions:
        if len(self._batches) == 1:
            return self._batches[0]
        return Predictions._make(
            map(np.concatenate, zip((np.zeros(0, each) for each in TYPES), *self._batches, strict=True))
        )

    def _absorb(self, other: Self) -> None:
        self._weights.absorb(other._weights)
        self._batches += other._batches[:]

    def _state(self) -> State:
        return self._joined()._asdict() | self._weights.state(1, otherwise=1)

    def _restore(self, state: State) -> None:
        samples = len(state["keys"])
        fields = zip(Predictions._fields, TYPES, strict=True)
        batch = Predictions._make(saved_array(state, name, dtype, (samples,)) for name, dtype in fields)
        if samples and not batches.IGNORED <= batch.bins.min() <= batch.bins.max() < self._options.bins:
            raise InputError("the state is damaged: it has a sample outside its bins")
        self._batches = [batch]
        self._weights.restore(state, samples)
