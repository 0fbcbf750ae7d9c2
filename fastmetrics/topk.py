"""Top-k accuracy and the classification CMC."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, Unpack

import numpy as np

from fastmetrics.core import arrays, checks, one_hot, ranking
from fastmetrics.core.accumulators import BaseAccumulator, masked
from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.dispatch import Execution, start
from fastmetrics.core.ranking import Ties
from fastmetrics.core.results import Result
from fastmetrics.primitives.ranking import ItemLists, Matrix

__all__ = ["Accumulator", "TopkResult", "from_scores"]


@dataclass(frozen=True, repr=False, eq=False)
class TopkResult(Result):
    accuracy: dict[int, float]
    cmc: Floats
    """The accuracy at every k, from 1 to the number of classes."""
    ranks: Floats
    """Of each sample's label, from 1; NaN where it is the ignored one."""
    skipped: int


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    k: int | Iterable[int] = (1, 5),
    ignore_index: int | None = None,
    ties: Ties = "index",
    **execution: Unpack[Execution],
) -> TopkResult:
    """How often each sample's label is among the best k of its `scores` (samples x classes)."""
    accumulator = Accumulator(k, ignore_index, ties=ties, **execution)
    accumulator.update(scores, target)
    return accumulator.compute()


class Accumulator(BaseAccumulator):
    """`from_scores` for batches. It keeps one rank for each sample."""

    def __init__(
        self,
        k: int | Iterable[int] = (1, 5),
        ignore_index: int | None = None,
        *,
        ties: Ties = "index",
        **execution: Unpack[Execution],
    ) -> None:
        checks.choice(ties, "ties", Ties)
        self._k, self._ties = checks.cutoffs(k), ties
        self._ignored = None if ignore_index is None else checks.integer(ignore_index, "ignore_index")
        super().__init__({"family": "topk", "k": self._k, "ignore_index": self._ignored, "ties": ties}, execution)

    def reset(self) -> None:
        self._ranks: list[Floats] = []
        self._classes: int | None = None

    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        arrays.require_aligned(scores, target, "scores and target")
        with start("Ranking", scores, **self._execution) as (backend, run):
            matrix = ranking.matrix(backend, scores, "scores", "samples x classes")
            labels, (samples, classes) = arrays.integers(target, "target"), matrix.shape
            if classes > 1 and labels.shape == matrix.shape and samples and one_hot.is_one_hot(labels, 1):
                labels = labels.argmax(axis=1)
            if labels.shape not in {(samples,), (samples, 1)}:
                raise ValueError(
                    f"scores has shape {matrix.shape}, so target must have ({samples},), not {labels.shape}"
                )
            self._check_classes(classes)
            values, labels = masked(mask, matrix.values, labels.reshape(samples))
            matrix, ranks = Matrix(values, matrix.name), np.full(len(labels), np.nan)
            counted = np.ones(len(labels), bool) if self._ignored is None else labels != self._ignored
            if (outside := counted & ((labels < 0) | (labels >= classes))).any():
                row = int(outside.argmax())
                raise ValueError(f"target has the label {labels[row]} in row {row}, outside 0..{classes - 1}")
            for rows in ranking.blocks(matrix, counted.astype(np.int64), run):
                lists = ItemLists.of_lengths(counted[rows], labels[rows][counted[rows]])
                part = run.part((rows.stop - rows.start) / len(labels))
                ahead = ranking.count_ahead(backend, part, matrix.take_rows(rows), lists, lists)
                ranks[rows][counted[rows]] = ranking.competitors_before(ahead, self._ties) + 1
        self._ranks.append(ranks)
        self._classes = classes

    def compute(self) -> TopkResult:
        ranks = np.concatenate([np.zeros(0), *self._ranks])
        scored = int(np.count_nonzero(~np.isnan(ranks)))
        if not scored or self._classes is None:
            raise ValueError("there is nothing to score: no samples were given, or every target is the ignored label")
        cmc = ranking.cumulative_share(ranks, self._classes, scored)
        accuracy = {k: float(cmc[min(k, self._classes) - 1]) for k in self._k}
        return TopkResult(self.settings, accuracy, cmc, ranks, len(ranks) - scored)

    def _absorb(self, other: Self) -> None:
        if other._classes is not None:
            self._check_classes(other._classes)
            self._ranks.extend(other._ranks[:])
            self._classes = other._classes

    def _check_classes(self, classes: int) -> None:
        if self._classes not in {None, classes}:
            raise ValueError(f"scores has {classes:,} classes, but earlier batches had {self._classes:,}")
