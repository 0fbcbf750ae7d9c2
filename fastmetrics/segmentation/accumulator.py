"""Segmentation for one case, or one batch of cases, at a time."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self, Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.states import State, saved_array
from fastmetrics.segmentation import batches
from fastmetrics.segmentation.evaluation import OF_OBJECTS, Case, measure
from fastmetrics.segmentation.masks import Masks, spacing_of_each
from fastmetrics.segmentation.options import Keywords, Options
from fastmetrics.segmentation.result import SegmentationResult
from fastmetrics.segmentation.summary import summarise


@documented()
class Accumulator(BaseAccumulator):
    """`from_masks` for one case at a time. It keeps a few numbers for each case and class, and no mask.

    Examples
    --------
    >>> accumulator = fm.segmentation.Accumulator()
    >>> accumulator.update(target=[[1, 1, 0, 0]], pred=[[1, 1, 1, 0]], spacing=(1, 0.5), name="first")
    >>> accumulator.compute().hd
    0.5
    """

    RESULT = SegmentationResult

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        self._options, execution = Options.from_keywords(keywords)
        super().__init__(vars(self._options), self._options.settings(), execution)

    def _clear(self) -> None:
        self._cases: list[Case] = []

    def update(
        self,
        *,
        target: ArrayLike,
        pred: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        spacing: ArrayLike | None = None,
        name: str | Sequence[str] | None = None,
        batched: bool = False,
        one_hot: bool | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Add one case: a 2-D or 3-D `target`, with `pred` labels or with `scores` that have the classes first.

        If it is `batched`, axis 0 counts cases, and `spacing` and `name` may have one for each. `one_hot` says whether
        labels have the classes first too.
        """
        if (pred is None) == (scores is None):
            raise InputTypeError("give either pred (labels) or scores")
        output: Any = scores if pred is None else pred
        targets, outputs = (side if batched else [side] for side in (target, output))
        names = [None] * len(targets) if name is None else list(map(str, arrays.as_entries(name)))
        if not len(targets) == len(outputs) == len(names):
            raise InputError(
                f"there are {len(targets):,} targets, {len(outputs):,} predictions and {len(names):,} names"
            )
        spacings = spacing_of_each(spacing, len(targets))
        kept = kept_samples(mask, len(targets))
        cases = []
        for number in range(len(targets)) if kept is None else kept.tolist():
            labels = batches.as_labels(targets[number], outputs[number], pred is None, one_hot)
            work = partial(measure, Masks.of(*labels, spacings[number]), names[number], self._options)
            cases.append(dispatch.call_on_host("Measuring", work, self._execution))
        self._cases += cases

    def compute(self) -> SegmentationResult:
        """The result of all the cases so far."""
        return summarise(self._cases, self._options)

    def by_name(self, *batch: Any, **keywords: Any) -> dict[str, Any]:
        """A training loop mostly gives batches, so the shapes must tell. An output with one more axis is scores."""
        if len(batch) > 2:
            raise InputTypeError("give the model's output and the target, and all else by name")
        keywords |= zip(["target"], batch[1:], strict=False)
        if batch:
            keywords["scores" if batches.are_scores(batch[0], keywords.get("target")) else "pred"] = batch[0]
        if "batched" not in keywords:
            keywords["batched"] = batches.is_batch(keywords.get("target"), keywords.get("spacing"))
        return super().by_name(**keywords)

    def reorder(self, order: Ints) -> None:
        self._cases = [self._cases[number] for number in order]

    def _absorb(self, other: Self) -> None:
        self._cases += other._cases[:]

    def _state(self) -> State:
        blank = Case(
            None,
            np.zeros(0, np.int64),
            np.zeros((0, 3), np.int64),
            np.zeros(0, np.int64),
            np.zeros((0, OF_OBJECTS.stop)),
        )
        joined = {
            name: np.concatenate([getattr(case, name) for case in (blank, *self._cases)]) for name in Case._fields[1:]
        }
        sizes = np.array([(len(case.cells), len(case.keys)) for case in self._cases], np.int64).reshape(-1, 2)
        return joined | {"sizes": sizes, "names": [case.name for case in self._cases]}

    def _restore(self, state: State) -> None:
        sizes = saved_array(state, "sizes", np.int64, (len(state["names"]), 2))
        cell_stops, key_stops = sizes.cumsum(axis=0).T
        cells, keys = sizes.sum(axis=0).tolist()
        fields = (
            saved_array(state, "geometry", np.int64, (6 * len(sizes),)).reshape(-1, 6),
            np.split(saved_array(state, "cells", np.int64, (cells, 3)), cell_stops),
            np.split(saved_array(state, "keys", np.int64, (keys,)), key_stops),
            np.split(saved_array(state, "values", np.float64, (keys, OF_OBJECTS.stop)), key_stops),
        )
        self._cases = list(map(Case, state["names"], *fields))
