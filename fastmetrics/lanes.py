"""Lane accuracy for row-anchor detectors: how often the best cell is near the right one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.confusion import batches
from fastmetrics.confusion.counts import Counts
from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.primitives.binning import Near
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.result import Fields, Headline, Result, ratio
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums, Statistic
from fastmetrics.results.states import State, joined_if_known, saved_if_known

__all__ = ["Accumulator", "LanesResult", "from_scores"]


@dataclass(frozen=True, repr=False, eq=False)
class LanesResult(Result, family="lanes"):
    FREE_SETTINGS = ("k",)

    accuracy: dict[int, float]
    """Hits over the positions that have a lane; NaN if none has."""
    accuracy_all: dict[int, float]
    """Hits over all positions, as UFLDv2 reports."""
    _images: Ints | None
    """For each image, along the last axis: a key for its target, its positions, those on lanes, and its hits by k."""

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        for metric, where in (("accuracy", "on lanes"), ("accuracy_all", "over all")):
            for k, value in fields[metric].items():
                yield Headline(metric, f"top-{k} {where}", value, int(k))

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        if pairing["images"] is None:
            raise NoSamplesError("each image's hits were not kept by the first release; evaluate again")
        positions, on_lanes, *hits = np.asarray(pairing["images"], np.int64)
        terms = {"positions": positions, "on lanes": on_lanes}
        statistics = []
        for k, own in zip(fields["accuracy"], hits, strict=True):
            terms[f"hits@{k}"] = own
            statistics.append(Statistic.ratio(f"accuracy@{k}", f"hits@{k}", "on lanes"))
            statistics.append(Statistic.ratio(f"accuracy_all@{k}", f"hits@{k}", "positions"))
        return SampleSums("images", positions > 0, terms, statistics)

    def _labels(self) -> list[Any] | None:
        return None if self._images is None else [self._images[:3]]

    def _labels_in_any_order(self) -> list[Any] | None:
        return None if self._images is None else [np.sort(self._images[:3])]

    def _pairing(self) -> dict[str, Any]:
        return {"images": None if self._images is None else self._images[1:]}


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

    def _clear(self) -> None:
        self._counts = Counts()
        self._positions = 0
        self._images: list[Ints | None] = [np.zeros((3 + len(self._k), 0), np.int64)]

    @changes_state
    def update(self, scores: ArrayLike, target: ArrayLike, *, mask: ArrayLike | None = None) -> None:

        def count(backend: Backend, run: Run) -> tuple[Counts, list[Ints]]:
            pairs = batches.of_scores(target, scores, self._background, None, 1, False)
            if pairs.class_axis is None:
                raise InputError(
                    f"scores must have two or more cells on axis 1, beside the target's {pairs.target.shape}"
                )
            return self._counts.plus(backend, run, pairs, mask, Near(self._k))

        self._counts, parts = dispatch.call("Counting", scores, count, self._execution)
        self._positions += sum(int(images[1].sum()) for images in parts)
        self._images += parts

    def compute(self) -> LanesResult:
        self._require_whole()
        if not self._positions:
            raise InputError("there are no positions to score")
        matrix = self._counts.lend()
        reach = {k: min(k, len(matrix)) for k in self._k}
        hits = {k: sum(int(matrix.trace(gap)) for gap in range(1 - cells, cells)) for k, cells in reach.items()}
        on_lanes = {k: float(ratio(count, matrix.sum())) for k, count in hits.items()}
        over_all = {k: count / self._positions for k, count in hits.items()}
        return LanesResult(self.settings, on_lanes, over_all, joined_if_known(self._images))

    def headline_names(self) -> list[str]:
        return [f"{metric}@{k}" for metric in ("accuracy", "accuracy_all") for k in self._k]

    def _absorb(self, other: Self) -> None:
        self._counts.absorb(other._counts)
        self._positions += other._positions
        self._images.extend(other._images[:])

    def _state(self) -> State:
        return self._counts.state() | {"positions": self._positions, "images": joined_if_known(self._images)}

    def _restore(self, state: State) -> None:
        self._counts.restore(state, None)
        self._positions = checks.integer(state["positions"], "the state's positions", least=0)
        self._images = [saved_if_known(state, "images", np.int64, (3 + len(self._k), None))]

    @staticmethod
    def _from_attributes(old: dict[str, Any]) -> tuple[dict[str, Any], State]:
        arguments = {"k": old["_k"], "background": old["_background"]}
        return arguments, old["_counts"].state() | {"positions": old["_positions"], "images": None}
