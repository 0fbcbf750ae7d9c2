"""Counting pairs of mask files. Label maps and regions are applied to each image's counts, and not to its pixels."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics import dispatch
from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.multilabel import MultilabelAccumulator, MultilabelResult
from fastmetrics.confusion.options import EmptyTarget
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core.arrays import Array, Ints, to_host
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.io.masks.lookups import VOID, Lookup
from fastmetrics.primitives.binning import Pairs
from fastmetrics.primitives.run import Run

Maps = tuple[Lookup | None, Lookup | None]
"""Of the target's labels and of the prediction's, where those are not classes yet. Both sides are then uint8."""


class ImageCounter:
    def __init__(
        self,
        accumulator: Accumulator,
        regions: Mapping[str, Sequence[int]],
        empty_target: EmptyTarget,
        execution: Execution,
    ) -> None:
        self._accumulator = accumulator
        self._classes = accumulator.settings["num_classes"]
        self._ignored = accumulator.settings["ignore_index"]
        self._execution = execution
        self._regions = regions
        self._of_regions = None
        if regions:
            labels = accumulator.settings.get("classes", range(self._classes))
            self._members = np.array([np.isin(labels, own) for own in regions.values()], np.int64)
            self._of_regions = MultilabelAccumulator(len(regions), per_image=True, empty_target=empty_target)

    def add(self, batch: dict[str, Any], maps: Maps) -> None:
        """`batch` has the keywords of an ``update`` with one image."""
        if any(maps):
            self.add_matrix(self._mapped_matrix(batch["target"], batch["pred"], maps))
        elif self._of_regions:
            alone = self._accumulator.blank()
            alone.update(**batch)
            self.add_matrix(np.column_stack([alone.matrix, alone.unpredicted]))
        else:
            self._accumulator.update(**batch)

    def add_matrix(self, matrix: Ints) -> None:
        """Its last column has the void predictions."""
        self._accumulator.add_image(matrix[:, :-1], matrix[:, -1])
        if self._of_regions:
            self._of_regions.add_images(self._region_matrices(matrix)[None])

    def results(self, team: Team) -> tuple[ConfusionResult, MultilabelResult | None]:
        of_classes = team.merged(self._accumulator).compute()
        if self._of_regions is None:
            return of_classes, None
        of_regions = team.merged(self._of_regions).compute()
        regions = {name: list(own) for name, own in self._regions.items()}
        return of_classes, replace(of_regions, settings=of_regions.settings | {"regions": regions})

    @functools.cached_property
    def _unmapped(self) -> Lookup:
        return Lookup.of_classes(self._classes, self._ignored)

    def _mapped_matrix(self, target: Array, pred: Array, maps: Maps) -> Ints:
        stored = matrix_of_small_labels(target, pred, self._execution)
        of_target, of_pred = (each or self._unmapped for each in maps)
        targets, preds = stored.nonzero()
        rows = of_target.classes_of(targets, "the target")
        is_counted = rows != VOID
        targets, preds, rows = targets[is_counted], preds[is_counted], rows[is_counted]
        columns = of_pred.classes_of(preds, "pred")
        matrix = np.zeros((self._classes, self._classes + 1), np.int64)
        np.add.at(matrix, (rows, np.where(columns == VOID, self._classes, columns)), stored[targets, preds])
        return matrix

    def _region_matrices(self, matrix: Ints) -> Ints:
        """regions x 2 x 2. A void prediction is in no region."""
        predicted = np.pad(self._members, ((0, 0), (0, 1)))
        targets, preds = (np.stack([1 - members, members], axis=1) for members in (self._members, predicted))
        return targets @ matrix @ preds.transpose(0, 2, 1)


def matrix_of_small_labels(target: Array, pred: Array, execution: Execution) -> Ints:
    """With a row and a column for each label from 0 to the largest."""
    labels = int(max(target.max(initial=0), pred.max(initial=0))) + 1

    def count(backend: Backend, run: Run) -> Ints:
        return to_host(backend.count_pairs(Pairs(target, pred, labels), None, "none", run)[0])

    return dispatch.call("Counting", None, count, execution)
