"""Top-k accuracy for batches."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks, one_hot
from fastmetrics.core.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.core.weights import require_some_weight
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.masking import kept_parts
from fastmetrics.io.class_names import in_class_order
from fastmetrics.io.classes import Classes, is_one_hot_of, require_class_numbers
from fastmetrics.primitives.labels import HAS_NAN, IGNORED, OUTSIDE
from fastmetrics.primitives.ranking import Matrix, TieOrder
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.batch_weights import BatchWeights
from fastmetrics.results.states import State, joined_if_known, saved_array, saved_if_known
from fastmetrics.topk.options import USUAL_K, Keywords
from fastmetrics.topk.result import TopkResult


@documented(Keywords)
class Accumulator(BaseAccumulator):
    """`from_scores` for batches. It keeps the rank and the label of each sample.

    Examples
    --------
    >>> accumulator = fm.topk.Accumulator(k=1)
    >>> accumulator.update([[0.7, 0.3]], [0])
    >>> accumulator.update([[0.6, 0.4]], [1])
    >>> accumulator.compute().accuracy
    {1: 0.5}
    """

    RESULT = TopkResult
    STATE_VERSION = 2

    def __init__(
        self,
        k: int | Sequence[int] = USUAL_K,
        ignore_index: Hashable | None = None,
        *,
        ties: TieOrder = "index",
        classes: Iterable[Hashable] | None = None,
        **execution: Unpack[Execution],
    ) -> None:
        checks.choice(ties, "`ties`", TieOrder)
        self._k = checks.cutoffs(k)
        self._ties = ties
        self._named = None if classes is None else Classes(classes, ignore_index)
        ignored = self._named.ignored if self._named else ignore_index
        self._ignored = None if ignored is None else checks.integer(ignored, "`ignore_index`")
        numbered = {"k": self._k, "ignore_index": self._ignored, "ties": ties}
        named = {"classes": self._named.labels, "ignore_index": ignore_index} if self._named else {}
        settings = {"family": "topk", **numbered} | ({"classes": self._named.in_settings()} if self._named else {})
        super().__init__(numbered | named, settings, execution)

    def _clear(self) -> None:
        self._ranks: list[Floats] = []
        self._targets: list[Ints | None] = []
        self._classes: int | None = None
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
        """Add samples x classes `scores`, and the true label of each sample."""
        arrays.require_aligned(scores, target, "scores and target")
        weights = self._weights.checked(sample_weight, target, mask)
        scores = in_class_order(scores, self._named.labels if self._named else None)
        if self._named is None:
            require_class_numbers(scores, target)
        elif not is_one_hot_of(scores, target):
            target = self._named.numbers_of(target, "target")

        def rank(backend: Backend, run: Run) -> tuple[int, list[tuple[Floats, Ints]]]:
            matrix = ranking.matrix(scores, "scores", "samples x classes")
            labels = _labels(target, matrix.shape)
            self._check_classes(matrix.shape[1])
            if self._named:
                self._named.require_columns(matrix.values)
            if mask is None:
                return matrix.shape[1], [self._rank(backend, run, matrix, labels)]
            return matrix.shape[1], [
                self._rank(backend, part, matrix.take_rows(rows), labels[rows])
                for rows, part in kept_parts(mask, [matrix.values], run)
            ]

        self._classes, parts = dispatch.call("Ranking", scores, rank, self._execution)
        for ranks, labels in parts:
            self._ranks.append(ranks)
            self._targets.append(labels)
        self._weights.add(weights)

    def compute(self) -> TopkResult:
        """The result of all the batches so far."""
        self._require_whole()
        ranks = np.concatenate([np.zeros(0), *self._ranks])
        scored = int(np.count_nonzero(ranks > 0))
        if not scored or self._classes is None:
            raise UndefinedError(
                "there is nothing to score: no samples were given, or every target is the ignored label"
            )
        if (weights := self._weights.joined()) is None:
            cmc = ranking.cumulative_share(ranks, self._classes, scored)
        else:
            within = np.bincount(np.nan_to_num(ranks).astype(np.int64), weights, self._classes + 1)[1:].cumsum()
            require_some_weight(within[-1])
            cmc = within / within[-1]
        accuracy = {k: float(cmc[min(k, self._classes) - 1]) for k in self._k}
        settings = self.settings | self._weights.settings()
        return TopkResult(settings, accuracy, cmc, ranks, len(ranks) - scored, joined_if_known(self._targets), weights)

    def _absorb(self, other: Self) -> None:
        if other._classes is not None:
            self._check_classes(other._classes)
            self._weights.absorb(other._weights)
            self._ranks.extend(other._ranks[:])
            self._targets.extend(other._targets[:])
            self._classes = other._classes

    def _state(self) -> State:
        ranks = np.concatenate([np.zeros(0), *self._ranks])
        own = {"ranks": ranks, "target": joined_if_known(self._targets), "classes": self._classes}
        return own | self._weights.state(2, otherwise=1)

    def _restore(self, state: State) -> None:
        self._ranks = [saved_array(state, "ranks", np.float64, (None,))]
        self._targets = [saved_if_known(state, "target", np.int64, self._ranks[0].shape)]
        self._weights.restore(state, len(self._ranks[0]))
        if state["classes"] is not None:
            self._classes = checks.integer(state["classes"], "the state's classes", least=0)

    def _rank(self, backend: Backend, run: Run, matrix: Matrix, labels: Array) -> tuple[Floats, Ints]:
        """The ranks, and a copy of the labels."""
        before, labels = backend.rank_labels(matrix, labels, self._ignored, self._ties, run)
        if before.min(initial=0) >= 0:
            return np.add(before, 1, dtype=np.float64), labels.copy()
        if (outside := before == OUTSIDE).any():
            row = int(outside.argmax())
            raise InputError(
                f"target has the label {int(labels[row])} in row {matrix.row_numbers[row]}, "
                f"outside 0..{matrix.shape[1] - 1}"
            )
        if (has_nan := before == HAS_NAN).any():
            raise matrix.nan_error(int(has_nan.argmax()))
        return np.where(before == IGNORED, np.nan, before + 1.0), labels.copy()

    def _check_classes(self, classes: int) -> None:
        if self._classes not in {None, classes}:
            raise InputError(f"scores has {classes:,} classes, but earlier batches had {self._classes:,}")


def _labels(target: ArrayLike, shape: tuple[int, int]) -> Array:
    """One class number a sample, from those or from one-hot rows."""
    samples, classes = shape
    given = arrays.numbers(target, "target")
    if classes > 1 and given.shape == shape and samples and one_hot.is_one_hot(given, 1):
        given = one_hot.class_numbers(given, 1, "target")
    if given.shape not in {(samples,), (samples, 1)}:
        raise InputError(f"scores has shape {shape}, so target must have ({samples},), not {given.shape}")
    return arrays.integers(given, "target", host=False).reshape(samples)
