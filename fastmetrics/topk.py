"""Top-k accuracy and the classification CMC."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks, one_hot
from fastmetrics.core.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.masking import kept_parts
from fastmetrics.io.class_names import in_class_order
from fastmetrics.primitives.labels import HAS_NAN, IGNORED, OUTSIDE
from fastmetrics.primitives.ranking import Matrix, TieOrder
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.result import Fields, Headline, Result, values_by_sample
from fastmetrics.results.samples import Samples, SampleSums
from fastmetrics.results.states import State, joined_if_known, saved_array, saved_if_known

__all__ = ["Accumulator", "TopkResult", "from_scores"]


@dataclass(frozen=True, repr=False, eq=False)
class TopkResult(Result, family="topk"):
    FREE_SETTINGS = "k", "ties"

    accuracy: dict[int, float]
    cmc: Floats
    """The accuracy at every k, from 1 to the number of classes."""
    ranks: Floats
    """Of each sample's label, from 1; NaN where it is the ignored one."""
    skipped: int
    _target: Ints | None

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        for k, value in fields["accuracy"].items():
            yield Headline("accuracy", f"top-{k}", value, int(k), per_sample=partial(_ranked_within, fields, int(k)))

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        return SampleSums.of_means("samples", values_by_sample(TopkResult.declare(fields)))

    def _labels(self) -> list[Any] | None:
        return None if self._target is None else [self._target, len(self.cmc)]

    def _labels_in_any_order(self) -> list[Any] | None:
        return None if self._target is None else [np.sort(self._target), len(self.cmc)]


def _ranked_within(fields: Fields, k: int) -> Floats:
    ranks = np.asarray(fields["ranks"], np.float64)
    return np.where(np.isnan(ranks), np.nan, ranks <= k)


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    k: int | Iterable[int] = (1, 5),
    ignore_index: int | None = None,
    ties: TieOrder = "index",
    **execution: Unpack[Execution],
) -> TopkResult:
    """How often each sample's label is among the best k of its `scores` (samples x classes)."""
    accumulator = Accumulator(k, ignore_index, ties=ties, **execution)
    accumulator.update(scores, target)
    return accumulator.compute().indexed_like(target, scores)


class Accumulator(BaseAccumulator):
    """`from_scores` for batches. It keeps the rank and the label of each sample."""

    def __init__(
        self,
        k: int | Iterable[int] = (1, 5),
        ignore_index: int | None = None,
        *,
        ties: TieOrder = "index",
        **execution: Unpack[Execution],
    ) -> None:
        checks.choice(ties, "ties", TieOrder)
        self._k = checks.cutoffs(k)
        self._ties = ties
        self._ignored = None if ignore_index is None else checks.integer(ignore_index, "ignore_index")
        arguments = {"k": self._k, "ignore_index": self._ignored, "ties": ties}
        super().__init__(arguments, {"family": "topk", **arguments}, execution)

    def _clear(self) -> None:
        self._ranks: list[Floats] = []
        self._targets: list[Ints | None] = []
        self._classes: int | None = None

    @changes_state
    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        arrays.require_aligned(scores, target, "scores and target")
        scores = in_class_order(scores)

        def rank(backend: Backend, run: Run) -> tuple[int, list[tuple[Floats, Ints]]]:
            matrix = ranking.matrix(scores, "scores", "samples x classes")
            labels = _labels(target, matrix.shape)
            self._check_classes(matrix.shape[1])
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

    def compute(self) -> TopkResult:
        self._require_whole()
        ranks = np.concatenate([np.zeros(0), *self._ranks])
        scored = int(np.count_nonzero(ranks > 0))
        if not scored or self._classes is None:
            raise InputError("there is nothing to score: no samples were given, or every target is the ignored label")
        cmc = ranking.cumulative_share(ranks, self._classes, scored)
        accuracy = {k: float(cmc[min(k, self._classes) - 1]) for k in self._k}
        return TopkResult(self.settings, accuracy, cmc, ranks, len(ranks) - scored, joined_if_known(self._targets))

    def headline_names(self) -> list[str]:
        return [f"accuracy@{k}" for k in self._k]

    def _absorb(self, other: Self) -> None:
        if other._classes is not None:
            self._check_classes(other._classes)
            self._ranks.extend(other._ranks[:])
            self._targets.extend(other._targets[:])
            self._classes = other._classes

    def _state(self) -> State:
        ranks = np.concatenate([np.zeros(0), *self._ranks])
        return {"ranks": ranks, "target": joined_if_known(self._targets), "classes": self._classes}

    def _restore(self, state: State) -> None:
        self._ranks = [saved_array(state, "ranks", np.float64, (None,))]
        self._targets = [saved_if_known(state, "target", np.int64, self._ranks[0].shape)]
        if state["classes"] is not None:
            self._classes = checks.integer(state["classes"], "the state's classes", least=0)

    @staticmethod
    def _from_attributes(old: dict[str, Any]) -> tuple[dict[str, Any], State]:
        arguments = {"k": old["_k"], "ignore_index": old["_ignored"], "ties": old["_ties"]}
        ranks = np.concatenate([np.zeros(0), *old["_ranks"]])
        return arguments, {"ranks": ranks, "target": None, "classes": old["_classes"]}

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
