"""From what was measured of each case to the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.confusion import result as confusion
from fastmetrics.confusion.rates import case_mean, rates_of
from fastmetrics.core import digests
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import UndefinedError
from fastmetrics.primitives.binning import HITS, PREDICTIONS, TARGETS
from fastmetrics.segmentation.evaluation import OF_OBJECTS, OF_SURFACES, Case
from fastmetrics.segmentation.objects import ObjectCounts
from fastmetrics.segmentation.options import Options
from fastmetrics.segmentation.result import SegmentationResult, names_of
from fastmetrics.segmentation.runs import require_few_labels


class Counts:
    """The voxels of all cases, by their true and their predicted label."""

    def __init__(self, cases: Sequence[Case], void: int | None, known: Sequence[int]) -> None:
        """The labels are those that occur, and the `known` ones."""
        self._cases = len(cases)
        self._void = void
        self._owners = np.arange(len(cases)).repeat([len(case.cells) for case in cases])
        self._targets, self._preds, self._voxels = np.concatenate([case.cells for case in cases]).T
        self.labels: list[int] = sorted({*self._targets.tolist(), *self._preds.tolist(), *known} - {void})
        require_few_labels(len(self.labels))
        self._rows = np.searchsorted(self.labels, self._targets)
        self._columns = np.where(self._preds == void, len(self.labels), np.searchsorted(self.labels, self._preds))
        margins = np.zeros((self._cases, 3, len(self.labels) + 1), np.int64)
        np.add.at(margins[:, HITS], (self._owners, self._rows), self._voxels * (self._rows == self._columns))
        np.add.at(margins[:, TARGETS], (self._owners, self._rows), self._voxels)
        np.add.at(margins[:, PREDICTIONS], (self._owners, self._columns), self._voxels)
        self._margins = margins[..., :-1]

    def confusion(self, empty_target: Any) -> confusion.ConfusionResult:
        matrix = np.zeros((len(self.labels), len(self.labels) + 1), np.int64)
        np.add.at(matrix, (self._rows, self._columns), self._voxels)
        settings = {"family": "confusion", "num_classes": len(self.labels), "classes": self.labels}
        settings |= {"ignore_index": None, "exclude_classes": [], "thresholds": []}
        found = confusion.summarise(matrix[:, :-1], matrix[:, -1], self._margins, None, settings, empty_target, None)
        return replace(found, per_image=None, _unsaved_per_image=found.per_image)

    def margins_of(self, labels: list[int]) -> Ints:
        """cases x (hits, targets, predictions) of the class that has these `labels`."""
        margins = self._margins[..., np.searchsorted(self.labels, labels)].sum(axis=2)
        if len(labels) > 1:
            is_hit = np.isin(self._targets, labels) & np.isin(self._preds, labels)
            margins[:, HITS] = np.bincount(self._owners, self._voxels * is_hit, self._cases)
        return margins

    def keys(self, cases: Sequence[Case]) -> Ints:
        """For each case, a number that only its target decides."""
        owners, columns = self._margins[:, TARGETS].nonzero()
        sizes = digests.mixed(self._margins[owners, TARGETS, columns]) + np.array(self.labels)[columns]
        keys = digests.mixed(np.array([case.geometry for case in cases]) * 6 + np.arange(6)).sum(axis=1)
        np.add.at(keys, owners, digests.mixed(sizes))
        return keys


def summarise(cases: Sequence[Case], options: Options, known: Sequence[int] = ()) -> SegmentationResult:
    """The confusion matrix has the `known` labels, even if they do not occur."""
    if not cases:
        raise UndefinedError("there are no cases to score")
    given = options.members()
    void = None if options.objects == "ids" else options.ignore_index
    counts = Counts(cases, void, [0, *known, *(label for labels in (given or {}).values() for label in labels)])
    members = given or {str(label): [label] for label in counts.labels if label}
    margins = [counts.margins_of(labels) for labels in members.values()]
    if not np.any(margins):
        raise UndefinedError("there is nothing to score: no mask has any class")
    hits, targets, predictions = np.transpose(margins)
    is_counted = (targets > 0) | ((predictions > 0) & (options.empty_target == "zero"))

    values = _by_class(cases, np.arange(len(given)) if given else np.array(list(map(int, members))))
    rates = rates_of(hits, predictions - hits, targets - hits, np.zeros_like(hits), True)
    of_groups: dict[str, Any] = {"overlap": [rates["dice"], rates["iou"]], "surface": values[OF_SURFACES]}
    settings = options.settings()
    per_case = {
        name: np.where(is_counted, own, np.nan)
        for group in options.metrics
        if group != "objects"
        for name, own in zip(names_of(settings, group), of_groups[group], strict=True)
    }
    per_class = {name: case_mean(own, is_counted) for name, own in per_case.items()}
    objects = None
    if "objects" in options.metrics:
        *numbers, iou_sum = values[OF_OBJECTS]
        objects = ObjectCounts._make([*np.array(numbers, np.int64), iou_sum])
        per_case |= objects.ratios()
        per_class |= ObjectCounts(*(own.sum(axis=0) for own in objects)).ratios()
    is_named = any(case.name is not None for case in cases)
    names = [str(number) if case.name is None else case.name for number, case in enumerate(cases)]
    return SegmentationResult(
        settings,
        per_case=per_case,
        per_class=per_class,
        present=np.count_nonzero(targets, axis=0),
        missed=np.count_nonzero((targets > 0) & (predictions == 0), axis=0),
        spurious=np.count_nonzero((targets == 0) & (predictions > 0), axis=0),
        objects=objects and objects._asdict(),
        confusion=counts.confusion(options.empty_target),
        class_names=list(members),
        sample_names=np.array(names) if is_named else None,
        _keys=counts.keys(cases),
    )


def _by_class(cases: Sequence[Case], keys: Ints) -> Floats:
    """values x cases x classes, for the rising `keys` of the classes."""
    values = np.zeros((OF_OBJECTS.stop, len(cases), len(keys)))
    owners = np.arange(len(cases)).repeat([len(case.keys) for case in cases])
    columns = keys.searchsorted(np.concatenate([case.keys for case in cases]))
    values[:, owners, columns] = np.concatenate([case.values for case in cases]).T
    return values
