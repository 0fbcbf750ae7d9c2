"""Counting the pairs of two folders of masks."""

from typing import Any

from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.multilabel import MultilabelResult
from fastmetrics.confusion.reading.folders import MaskFolders
from fastmetrics.confusion.reading.images import ImageCounter
from fastmetrics.confusion.reading.occurring import OccurringLabels
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core.options import BaseOptions, PathLike
from fastmetrics.core.progress import progress_bar
from fastmetrics.dispatch import Execution, quietly
from fastmetrics.io.masks import volumes

MOST_KEPT_CELLS = 2**19
"""Images x classes whose values are kept even if nobody asked for them. That takes about 50 MB."""


class MaskCounting(MaskFolders):
    def __init__(self, target: PathLike, pred: PathLike, options: BaseOptions, execution: Execution) -> None:
        super().__init__(target, pred, options)
        first = self.folders.pairs[0]
        self.wants_each_image = bool(options.per_image or options.plot_worst) or volumes.is_volume(first.target)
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
        self.require_one_meaning_of_white()
        result, of_regions = counter.results(self.folders.team)
        self.check(result.matrix, labels)
        return result, of_regions

    def _counter(self, count: int, **classes: Any) -> ImageCounter:
        accumulator = Accumulator(
            **classes,
            ignore_index=self.classes.void,
            exclude_classes=self.excluded,
            per_image=self.wants_each_image or count * len(self.folders.pairs) <= MOST_KEPT_CELLS,
            empty_target=self._options.empty_target,
            **quietly(self._execution),
        )
        return ImageCounter(accumulator, self.classes.regions, self._options.empty_target, self._on_one_thread)

    def _count(self, counter: ImageCounter | OccurringLabels) -> None:
        with progress_bar("Counting", self._execution.get("progress", False)) as advance:
            for pair, masks in self.folders.read(self.reader, self._execution, advance):
                with self.counting(pair):
                    counter.add(masks.batch, masks.maps)
