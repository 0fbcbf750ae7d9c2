"""Counting pairs of mask files. Label maps and regions are applied to each image's counts, and not to its pixels."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.formulas import ConfusionResult
from fastmetrics.confusion.multilabel import MultilabelAccumulator, MultilabelResult
from fastmetrics.core import dispatch
from fastmetrics.core.arrays import Array, Ints, to_host
from fastmetrics.core.dispatch import Backend, Execution
from fastmetrics.core.team import Team
from fastmetrics.files.lookups import VOID, Lookup
from fastmetrics.primitives.binning import Pairs
from fastmetrics.primitives.run import Run

Maps = tuple[Lookup | None, Lookup | None]
"""Of the target's labels and of the prediction's, where those are not classes yet. Both sides are then uint8."""


class ImageCounter:
    def __init__(self, accumulator: Accumulator, regions: Mapping[str, Sequence[int]], execution: Execution) -> None:
        self._accumulator = accumulator
        self._classes = accumulator.settings["num_classes"]
        self._ignored = accumulator.settings["ignore_index"]
        self._execution = execution
        self._regions = regions
        self._members = np.array([np.isin(np.arange(self._classes), own) for own in regions.values()], np.int64)
        self._of_regions = MultilabelAccumulator(len(regions), per_image=True) if regions else None

    def add(self, batch: dict[str, Any], maps: Maps) -> None:
        """`batch` has the keywords of an ``update`` with one image."""
        if any(maps):
            matrix = self._mapped_matrix(batch["target"], batch["pred"], maps)
            self._accumulator.add_image(matrix)
        elif self._of_regions:
            alone = self._accumulator.blank()
            alone.update(**batch)
            matrix = alone.matrix
            self._accumulator.merge(alone)
        else:
            self._accumulator.update(**batch)
            return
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
        labels = int(max(target.max(initial=0), pred.max(initial=0))) + 1

        def count(backend: Backend, run: Run) -> Ints:
            return to_host(backend.count_pairs(Pairs(target, pred, labels), None, "none", run)[0])

        stored = dispatch.call("Counting", None, count, self._execution)
        of_target, of_pred = (each or self._unmapped for each in maps)
        targets, preds = stored.nonzero()
        rows = of_target.classes_of(targets, "the target")
        is_counted = rows != VOID
        targets, preds, rows = targets[is_counted], preds[is_counted], rows[is_counted]
        columns = of_pred.classes_of(preds, "pred")
        if (is_void := columns == VOID).any():
            raise ValueError(f"pred has the label {preds[is_void][0]}, which is void, where the target is not")
        matrix = np.zeros((self._classes, self._classes), np.int64)
        np.add.at(matrix, (rows, columns), stored[targets, preds])
        return matrix

    def _region_matrices(self, matrix: Ints) -> Ints:
        """regions x 2 x 2."""
        sides = np.stack([1 - self._members, self._members], axis=1)
        return sides @ matrix @ sides.transpose(0, 2, 1)
