"""Lane accuracy for row-anchor detectors: how often the best cell is near the right one."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, Unpack

from fastmetrics.confusion import batches
from fastmetrics.confusion.counts import Counts
from fastmetrics.core import arrays, checks
from fastmetrics.core.accumulators import BaseAccumulator, kept_samples
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Execution, start
from fastmetrics.core.results import Fields, Headline, Result, ratio
from fastmetrics.core.states import State

__all__ = ["Accumulator", "LanesResult", "from_scores"]


@dataclass(frozen=True, repr=False, eq=False)
class LanesResult(Result, family="lanes"):
    accuracy: dict[int, float]
    """Hits over the positions that have a lane; NaN if none has."""
    accuracy_all: dict[int, float]
    """Hits over all positions, as UFLDv2 reports."""

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        for metric, where in (("accuracy", "on lanes"), ("accuracy_all", "over all")):
            for k, value in fields[metric].items():
                yield Headline(metric, f"top-{k} {where}", value, int(k))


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
        self._k = checks.cutoffs(k)
        self._background = batches.ignored_label(background, "background")
        arguments = {"k": self._k, "background": self._background}
        super().__init__(arguments, {"family": "lanes", **arguments}, execution)

    def reset(self) -> None:
        self._counts = Counts()
        self._positions = 0

    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:
        if arrays.on_gpu(mask):  # it is read twice
            mask = arrays.view(mask, "mask", host=True)
        with start("Counting", scores, **self._execution) as (backend, run):
            pairs = batches.of_scores(target, scores, self._background, None, 1, False, backend.ON_HOST)
            if pairs.class_axis is None:
                raise ValueError(
                    f"scores must have two or more cells on axis 1, beside the target's {pairs.target.shape}"
                )
            self._counts.add(backend, run, pairs, mask)
        images, *positions = pairs.target.shape
        kept = kept_samples(mask, images)
        self._positions += (images if kept is None else len(kept)) * math.prod(positions)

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

    def _state(self) -> State:
        return self._counts.state() | {"positions": self._positions}

    def _restore(self, state: State) -> None:
        self._counts.restore(state, None)
        self._positions = checks.integer(state["positions"], "the state's positions", least=0)

    @staticmethod
    def _from_attributes(old: dict[str, Any]) -> tuple[dict[str, Any], State]:
        arguments = {"k": old["_k"], "background": old["_background"]}
        return arguments, old["_counts"].state() | {"positions": old["_positions"]}
