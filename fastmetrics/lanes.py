"""Lane accuracy for row-anchor detectors: how often the best cell is near the right one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, Unpack

from fastmetrics.confusion import batches
from fastmetrics.confusion.counts import Counts
from fastmetrics.core import checks
from fastmetrics.core.accumulators import BaseAccumulator
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Execution, start
from fastmetrics.core.results import Result, ratio

__all__ = ["Accumulator", "LanesResult", "from_scores"]


@dataclass(frozen=True, repr=False, eq=False)
class LanesResult(Result):
    accuracy: dict[int, float]
    """Hits over the positions that have a lane; NaN if none has."""
    accuracy_all: dict[int, float]
    """Hits over all positions, as UFLDv2 reports."""


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    k: int | Iterable[int] = (1, 2, 3),
    background: int | None = -1,
    **execution: Unpack[Execution],
) -> LanesResult:
    """A hit is an argmax over axis 1 of `scores` (N x cells x ...) fewer than k cells from `target` (N x ...)."""
    accumulator = Accumulator(k=k, background=background, **execution)
    accumulator.update(scores, target)
    return accumulator.compute()


class Accumulator(BaseAccumulator):
    """`from_scores` for batches."""

    def __init__(
        self, k: int | Iterable[int] = (1, 2, 3), background: int | None = -1, **execution: Unpack[Execution]
    ) -> None:
        self._k, self._background = checks.cutoffs(k), batches.ignored_label(background, "background")
        super().__init__({"family": "lanes", "k": self._k, "background": self._background}, execution)

    def reset(self) -> None:
        self._counts, self._positions = Counts(), 0

    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        with start("Counting", scores, **self._execution) as (backend, run):
            pairs = batches.of_scores(target, scores, self._background, None, 1, False, backend.ON_HOST)
            if pairs.class_axis is None:
                raise ValueError(
                    f"scores must have two or more cells on axis 1, beside the target's {pairs.target.shape}"
                )
            pairs = batches.masked(pairs, mask)
            self._counts.add(backend, run, pairs)
        self._positions += pairs.target.size

    def compute(self) -> LanesResult:
        if not self._positions:
            raise ValueError("there are no positions to score")
        matrix = self._counts.lend()
        reach = {k: min(k, len(matrix)) for k in self._k}
        hits = {k: sum(int(matrix.trace(gap)) for gap in range(1 - cells, cells)) for k, cells in reach.items()}
        on_lanes = {k: float(ratio(count, matrix.sum())) for k, count in hits.items()}
        return LanesResult(self.settings, on_lanes, {k: count / self._positions for k, count in hits.items()})

    def _absorb(self, other: Self) -> None:
        self._counts.absorb(other._counts)
        self._positions += other._positions
