"""Measuring the pairs of two folders. Each thread decodes a pair and measures it, so few volumes are held at once."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics import dispatch
from fastmetrics.confusion.reading.folders import MaskFolders
from fastmetrics.confusion.reading.occurring import require_plain_labels
from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError, located
from fastmetrics.core.options import BaseOptions
from fastmetrics.core.progress import progress_bar
from fastmetrics.dispatch import Execution, default_threads, quietly
from fastmetrics.io.masks import spacings, volumes
from fastmetrics.io.masks.folders import MaskPair
from fastmetrics.primitives.binning import LabelError
from fastmetrics.segmentation import batches
from fastmetrics.segmentation.evaluation import Case, measure
from fastmetrics.segmentation.masks import Masks
from fastmetrics.segmentation.options import Options
from fastmetrics.segmentation.result import SegmentationResult
from fastmetrics.segmentation.summary import summarise

OUTSIDE_THE_VIEW = -1
"""The void label of masks that have none."""


class _Measured(NamedTuple):
    case: Case
    unit: str | None


class Cases:
    def __init__(self, masks: MaskFolders, files: BaseOptions, given: Mapping[str, Any]) -> None:
        """`given` has the keywords of the measures."""
        self.masks = masks
        self._files = files
        void = OUTSIDE_THE_VIEW if files.valid and masks.classes.void is None else masks.classes.void
        self.options = Options(**{**given, "ignore_index": void, "classes": self._classes(given)})

    def result(self, execution: Execution) -> SegmentationResult:
        folders, count = self.masks.folders, self.masks.classes.count
        threads = execution.get("threads") or default_threads()
        for_each = quietly(execution) | {"threads": max(1, threads * folders.team.size // len(folders.pairs))}
        with progress_bar("Measuring", execution.get("progress", False)) as advance:
            own = [each for _, each in folders.read(partial(self._measured, for_each), execution, advance)]
        measured = [each for part in folders.team.exchange(own) for each in part]
        if len(units := {each.unit for each in measured} - {None}) > 1:
            raise InputError(f"the spacings are in different units: {sorted(map(str, units))}. Save all in one")
        cases = [each.case for each in measured]
        if self.options.objects == "ids":
            return summarise(cases, self.options)
        self.masks.require_one_meaning_of_white()
        result = summarise(cases, self.options, range(count))
        labels = result.confusion.settings["classes"]
        if not count:
            require_plain_labels(labels)
        matrix = result.confusion.matrix
        if count and len(labels) < count:  # the void label is one of the classes
            matrix = np.zeros((count, count), np.int64)
            matrix[np.ix_(labels, labels)] = result.confusion.matrix
        self.masks.check(matrix, list(range(count)) or labels)
        names = self.masks.classes.names
        named = replace(result.confusion, class_names=names and [names[label] for label in labels])
        return replace(result, confusion=named)

    def read(self, pair: MaskPair) -> tuple[Masks, str | None]:
        """With the unit of the spacing, if a header names one."""
        batch, _, valid = self.masks.reader.read(pair)
        with located(f"{pair.target} and {pair.pred}"):
            target, pred = batch["target"][0], _predicted(batch)
            if valid is not None:
                void = np.array(self.options.ignore_index)
                target = np.where(valid, target, void.astype(np.min_scalar_type(void)))
            spacing, unit = self._files.spacing, None
            if volumes.is_volume(pair.target):
                target, pred = target.T, pred.T  # the order of the header
                if spacing is None and "surface" in self.options.metrics:
                    spacing, unit = spacings.of_pair(pair.target, pair.pred, self._files.as_stored)
            return Masks.of(target, pred, spacing), unit

    def _measured(self, execution: Execution, pair: MaskPair) -> _Measured:
        masks, unit = self.read(pair)
        with self.masks.counting(pair):
            case = dispatch.call_on_host("", partial(measure, masks, pair.name, self.options), execution)
            self._require_known(case.cells)
        return _Measured(case, unit)

    def _require_known(self, cells: Ints) -> None:
        count = self.masks.classes.count
        for side, labels in zip(("target", "pred"), cells.T, strict=False) if count else ():
            strays = labels[((labels < 0) | (labels >= count)) & (labels != self.options.ignore_index)]
            if len(strays):
                error = LabelError(f"{side} has the label {strays[0]}, outside 0..{count - 1}", side)  # type: ignore[arg-type]
                raise error.offering(Fix("if it is void", ignore_index=int(strays[0])))

    def _classes(self, given: Mapping[str, Any]) -> Any:
        """Those that were given, else the regions, else the known ones but the background."""
        known, chosen, excluded = self.masks.classes, given.get("classes"), self.masks.excluded
        if given.get("objects") == "ids":
            if known.count or known.regions:
                raise InputError("where `objects` are ids, all are of one class; leave out what describes classes")
            return chosen
        if chosen is not None and (known.regions or excluded):
            raise InputError("give either `classes`, or else `regions` or `exclude_classes`")
        if known.regions or isinstance(chosen, Mapping):
            return self._within_the_known(known.regions or chosen)
        if chosen is None and known.count:
            first = 1 if known.dataset.has_background and not self._files.reduce_zero_label else 0
            chosen = [label for label in range(first, known.count) if label not in {known.void, *excluded}]
        elif set(excluded) - {0}:
            raise InputError("`exclude_classes` needs all the classes", Fix(num_classes=...), Fix(classes=...))
        chosen = self._within_the_known(chosen)
        if not known.names or len(set(known.names)) < known.count:
            return chosen
        return {known.names[label]: label for label in chosen}

    def _within_the_known(self, classes: Any) -> Any:
        count = self.masks.classes.count
        members = Options(classes=classes).members() or {}
        if strays := [label for own in members.values() for label in own if count and not 0 <= label < count]:
            raise InputError(f"`classes` has the label {strays[0]}, outside 0..{count - 1}")
        return classes


def _predicted(batch: Mapping[str, Any]) -> Any:
    """The labels that `confusion` would count."""
    if "pred" in batch:
        return batch["pred"][0]
    target, scores = batch["target"], batch["scores"]
    if scores.size != target.size:
        return batches.as_labels(target[0], scores[0], True, False)[1]
    if np.isnan(scores.max()):
        raise InputError("the prediction has NaN; check the model's output")
    if "threshold" not in batch and not 0 <= scores.min() <= scores.max() <= 1:
        raise InputError("the scores are outside 0..1, so they are no probabilities", Fix("for logits", threshold=0))
    return scores[0] > batch.get("threshold", 0.5)
