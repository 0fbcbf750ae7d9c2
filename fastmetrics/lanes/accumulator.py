"""Lane accuracy for batches."""

from collections.abc import Sequence
from typing import Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.confusion import batches
from fastmetrics.confusion.counts import Counts
from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.lanes.result import LanesResult
from fastmetrics.primitives.binning import Near
from fastmetrics.primitives.run import Run
from fastmetrics.results.accumulators import BaseAccumulator, changes_state
from fastmetrics.results.result import ratio
from fastmetrics.results.states import State, joined_if_known, saved_if_known

USUAL_K = (1, 2, 3)


@documented()
class Accumulator(BaseAccumulator):
    """`from_scores` for batches.

    Parameters
    ----------
    k : int or list of int, default (1, 2, 3)
        A hit is fewer than k cells from the true one.
    background : int or None, default -1
        The target of a position that has no lane.

    Examples
    --------
    >>> accumulator = fm.lanes.Accumulator(k=1)
    >>> accumulator.update([[0.1, 0.8, 0.1], [0.9, 0.1, 0.0]], [1, -1])
    >>> accumulator.compute().flat()
    {'accuracy@1': 1.0, 'accuracy_all@1': 0.5}
    """

    RESULT = LanesResult

    def __init__(
        self, k: int | Sequence[int] = USUAL_K, background: int | None = -1, **execution: Unpack[Execution]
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
        """Add images x cells x ... `scores`, and the true cell at each position."""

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
        """The result of all the batches so far."""
        self._require_whole()
        if not self._positions:
            raise UndefinedError("there are no positions to score")
        matrix = self._counts.lend()
        reach = {k: min(k, len(matrix)) for k in self._k}
        hits = {k: sum(int(matrix.trace(gap)) for gap in range(1 - cells, cells)) for k, cells in reach.items()}
        on_lanes = {k: float(ratio(count, matrix.sum())) for k, count in hits.items()}
        over_all = {k: count / self._positions for k, count in hits.items()}
        return LanesResult(self.settings, on_lanes, over_all, joined_if_known(self._images))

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
