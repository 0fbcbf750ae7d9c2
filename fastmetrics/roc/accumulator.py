"""ROC for batches."""

from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics import dispatch
from fastmetrics.core import arrays, gpu
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.dispatch import Backend
from fastmetrics.io.classes import require_class_numbers
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.batch_weights import BatchWeights
from fastmetrics.results.states import State, saved_array
from fastmetrics.roc.batches import Batch, read_batch, require_one_negative, without_nan
from fastmetrics.roc.evaluation import evaluate, evaluate_weighted
from fastmetrics.roc.options import Keywords, Options
from fastmetrics.roc.result import RocResult


@documented()
class Accumulator(BaseAccumulator):
    """`from_scores` for batches. An exact curve needs every score, so it keeps a copy of them, on their device.

    Examples
    --------
    >>> accumulator = fm.roc.Accumulator()
    >>> accumulator.update([0.1, 0.4], [0, 0])
    >>> accumulator.update([0.35, 0.8], [1, 1])
    >>> accumulator.compute().auc
    0.75
    """

    RESULT = RocResult
    STATE_VERSION = 2
    OLD_DEFAULTS: ClassVar[dict[str, Any]] = {"average": "macro"}

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        settings = {"family": "roc", **self._options.settings()}
        super().__init__(vars(self._options), settings, execution, self._options.changed("average"))

    def _clear(self) -> None:
        self._batches: list[tuple[Array, Array]] = []
        self._negatives = frozenset[int]()
        self._is_pooled = False
        self._precisions = frozenset[str]()
        self._weights = BatchWeights()
        self._score_copies = _Copies()
        self._target_copies = _Copies()

    @changes_state
    def update(
        self,
        scores: ArrayLike,
        target: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add a batch of `scores` and their labels."""
        weights = self._weights.checked(sample_weight, target, mask)
        if self._options.classes is None and self._options.positive is None and arrays.has_columns(scores):
            require_class_numbers(scores, target)

        def read(backend: Backend, run: Run) -> Batch:
            batch = read_batch(scores, target, mask, self._options)
            self._check_like_earlier(batch.scores, batch.target)
            require_one_negative(self._negatives | batch.negatives)
            return batch._replace(
                scores=self._score_copies.make(batch.scores, batch.scores.dtype),
                target=self._target_copies.make(batch.target, np.uint8 if batch.target.ndim == 2 else np.int64),
            )

        kept = dispatch.call("Checking", scores, read, self._execution)
        self._batches.append((kept.scores, kept.target))
        self._weights.add(weights)
        self._negatives |= kept.negatives
        self._is_pooled |= kept.is_pooled
        self._precisions |= {kept.precision}

    def compute(self) -> RocResult:
        """The result of all the batches so far."""
        self._require_whole()
        if not self._batches:
            raise UndefinedError("there are no samples to score")
        if (weights := self._weights.joined()) is not None:
            batch = Batch(**_joined_on_host(self._batches), is_pooled=self._is_pooled)
            return evaluate_weighted(batch, weights, self._precisions, self._options, self._execution)

        def sort(backend: Backend, run: Run) -> RocResult:
            scores, target = (arrays.joined(parts) for parts in zip(*self._batches, strict=True))
            return evaluate(backend, run, scores, target, self._precisions, self._is_pooled, self._options)

        return dispatch.call("Sorting", self._batches[0][0], sort, self._execution)

    def _state(self) -> State:
        seen = {"negatives": sorted(self._negatives), "precisions": sorted(self._precisions)}
        return (
            _joined_on_host(self._batches) | seen | {"is_pooled": self._is_pooled} | self._weights.state(2, otherwise=1)
        )

    def _restore(self, state: State) -> None:
        self._negatives = frozenset(state["negatives"])
        self._is_pooled = bool(state["is_pooled"])
        self._precisions = frozenset(state["precisions"])
        if state["scores"] is None:
            return
        scores = without_nan(saved_array(state, "scores", None, (None, None)))
        self._weights.restore(state, len(scores))
        if len(state["target"].shape) == 2:
            self._batches = [(scores, saved_array(state, "target", np.uint8, scores.shape))]
        else:
            self._batches = [(scores, saved_array(state, "target", np.int64, scores.shape[:1]))]

    def _absorb(self, other: Self) -> None:
        if other._batches:
            self._check_like_earlier(*other._batches[0])
        require_one_negative(self._negatives | other._negatives)
        self._weights.absorb(other._weights)
        self._negatives |= other._negatives
        self._is_pooled |= other._is_pooled
        self._precisions |= other._precisions
        self._batches.extend(other._batches[:])

    def _check_like_earlier(self, scores: Array, target: Array) -> None:
        for earlier_scores, earlier_target in self._batches[:1]:
            if (scores.shape[1], target.ndim) != (earlier_scores.shape[1], earlier_target.ndim):
                raise InputError(
                    f"scores of shape {scores.shape} with a target of {target.shape} do not go with an earlier batch's "
                    f"{earlier_scores.shape} and {earlier_target.shape}"
                )


class _Copies:
    """On a GPU they are cut from blocks that double in size, since asking the driver for memory is slow."""

    MOST_SPARE_ELEMENTS = 2**23

    def __init__(self) -> None:
        self._spare: Array = None
        self._copied = 0

    def make(self, array: Array, dtype: DTypeLike) -> Array:
        if not arrays.on_gpu(array):
            return np.array(array, dtype, order="C")
        spare = self._spare
        if spare is None or spare.size < array.size or spare.dtype != dtype or not arrays.in_session(spare):
            with gpu.lasting():
                size = max(array.size, min(self._copied, self.MOST_SPARE_ELEMENTS))
                spare = arrays.module_of(array).empty(size, dtype)
        copy = spare[: array.size].reshape(array.shape)
        copy[...] = array
        self._spare = spare[array.size :]
        self._copied += array.size
        return copy


def _joined_on_host(batches: list[tuple[Array, Array]]) -> State:
    if not batches:
        return {"scores": None, "target": None}
    scores, target = (arrays.joined(parts, host=True) for parts in zip(*batches, strict=True))
    return {"scores": scores, "target": target}
