"""Counting the pairs of two folders of masks."""

from typing import Any

from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.multilabel import MultilabelResult
from fastmetrics.confusion.reading.images import ImageCounter
from fastmetrics.confusion.reading.mask_classes import LABEL_IDS, MaskClasses
from fastmetrics.confusion.reading.occurring import OccurringLabels
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core.errors import Fix, located
from fastmetrics.core.options import BaseOptions, PathLike
from fastmetrics.core.progress import progress_bar
from fastmetrics.dispatch import Execution, quietly
from fastmetrics.io import last_check
from fastmetrics.io.masks import volumes
from fastmetrics.io.masks.paired_folders import PairedFolders
from fastmetrics.io.masks.pairs import TARGET_THRESHOLD_FIXES, WHITE, MaskReader
from fastmetrics.primitives.binning import LabelError

MOST_KEPT_CELLS = 2**19
"""Images x classes whose values are kept even if nobody asked for them. That takes about 50 MB."""


class MaskCounting:
    """`options` has the keywords of `from_folders`."""

    def __init__(self, target: PathLike, pred: PathLike, options: BaseOptions, execution: Execution) -> None:
        self.classes = MaskClasses(options)
        self.folders = PairedFolders(target, pred, options.pred_suffix, self.classes.dataset, options)
        first = self.folders.pairs[0]
        self.reader = MaskReader(
            first,
            self.classes.count,
            self.classes.void,
            threshold=options.threshold,
            target_threshold=options.target_threshold,
            as_stored=options.as_stored,
            palettes=options.palettes,
            is_one_hot=options.one_hot,
            class_axis=options.class_axis,
            target_coding=self.classes.target,
            pred_coding=self.classes.pred,
        )
        self.wants_each_image = bool(options.per_image or options.plot_worst) or volumes.is_volume(first.target)
        self._options = options
        self._execution = execution
        self._on_one_thread: Execution = quietly(execution) | {"threads": 1}  # the others are decoding

    def results(self) -> tuple[ConfusionResult, MultilabelResult | None]:
        """Of the classes, and of the regions."""
        labels = list(range(self.classes.count))
        if self.classes.count:
            counter = self._counter(len(labels), num_classes=self.classes.count)
            self._count(counter)
        else:
            occurring = OccurringLabels(self.classes.void, self._on_one_thread)
            self._count(occurring)
            labels = occurring.classes(self.folders.team)
            counter = self._counter(len(labels), classes=labels)
            for matrix in occurring.matrices(labels):
                counter.add_matrix(matrix)
        if 1 not in self._excluded or self.classes.void != WHITE:
            self.folders.require_one_meaning_of_white(self.reader)
        result, of_regions = counter.results(self.folders.team)
        if not self._options.as_given:
            self.folders.require_full_range(self.reader)
            self.classes.refuse_label_ids(result.matrix)
            if not self.classes.is_told_of_label_ids:
                are_scores = self.reader.threshold is not None
                last_check.of_masks(result.matrix, labels, len(self.folders.pairs), are_scores)
        return result, of_regions

    @property
    def _excluded(self) -> list[int]:
        """A class may be given by its name."""
        names = self.classes.names or []
        return [names.index(each) if each in names else each for each in self._options.exclude_classes or []]

    def _counter(self, count: int, **classes: Any) -> ImageCounter:
        accumulator = Accumulator(
            **classes,
            ignore_index=self.classes.void,
            exclude_classes=self._excluded,
            per_image=self.wants_each_image or count * len(self.folders.pairs) <= MOST_KEPT_CELLS,
            empty_target=self._options.empty_target,
            **quietly(self._execution),
        )
        return ImageCounter(accumulator, self.classes.regions, self._options.empty_target, self._on_one_thread)

    def _count(self, counter: ImageCounter | OccurringLabels) -> None:
        with progress_bar("Counting", self._execution.get("progress", False)) as advance:
            for pair, masks in self.folders.read(self.reader, self._execution, advance):
                try:
                    with located(f"{pair.target} and {pair.pred}"):
                        counter.add(masks.batch, masks.maps)
                except LabelError as error:
                    error.offering(*self._fixes_for_a_stray_label(error.side))
                    raise

    def _fixes_for_a_stray_label(self, side: str) -> tuple[Fix, ...]:
        if side == "pred" and self.classes.may_be_label_ids:
            return (LABEL_IDS,)
        if self.classes.count != 2:
            return ()
        return (Fix("if the predictions are grey levels", threshold=0.5),) if side == "pred" else TARGET_THRESHOLD_FIXES
