"""Counting the pairs of masks of ``fastmetrics confusion``."""

from dataclasses import dataclass
from typing import Any

from fastmetrics import confusion
from fastmetrics.cli import last_check, launch, spelling
from fastmetrics.cli.mask_classes import LABEL_IDS_CURE, MaskClasses
from fastmetrics.confusion import ConfusionResult, MultilabelResult
from fastmetrics.confusion.images import ImageCounter
from fastmetrics.confusion.occurring import OccurringLabels
from fastmetrics.confusion.rates import EmptyTarget
from fastmetrics.core.errors import InputError
from fastmetrics.core.progress import progress_bar
from fastmetrics.dispatch import Execution, default_threads
from fastmetrics.io.images import in_parallel
from fastmetrics.io.masks.folders import MaskPair
from fastmetrics.io.masks.pairs import TARGET_THRESHOLD_FIXES, WHITE, MaskReader, require_full_range


@dataclass
class MaskCounting:
    classes: MaskClasses
    reader: MaskReader
    excluded: list[int]
    per_image: bool
    empty_target: EmptyTarget
    as_given: bool
    execution: Execution

    def results(self, pairs: list[MaskPair]) -> tuple[ConfusionResult, MultilabelResult | None]:
        """Of the classes, and of the regions."""
        team = launch.team()
        own = pairs[team.share(len(pairs))]
        labels = list(range(self.classes.count))
        if self.classes.count:
            counter = self._counter(num_classes=self.classes.count)
            self._count(own, counter)
        else:
            occurring = OccurringLabels(self.classes.void, self._quietly | {"threads": 1})
            self._count(own, occurring)
            labels = occurring.classes(team)
            counter = self._counter(classes=labels)
            for matrix in occurring.matrices(labels):
                counter.add_matrix(matrix)
        if 1 not in self.excluded or self.classes.void != WHITE:
            self.reader.require_one_meaning_of_white(team.exchange(self.reader.spellings))
        result, of_regions = counter.results(team)
        if not self.as_given:
            require_full_range(set().union(*team.exchange(self.reader.brightest)))
            self.classes.refuse_label_ids(result.matrix)
            if not self.classes.is_told_of_label_ids:
                last_check.of_masks(result.matrix, labels, len(pairs), are_scores=self.reader.threshold is not None)
        return result, of_regions

    @property
    def _quietly(self) -> Execution:
        return self.execution | {"progress": False}

    def _counter(self, **classes: Any) -> ImageCounter:
        accumulator = confusion.Accumulator(
            **classes,
            ignore_index=self.classes.void,
            exclude_classes=self.excluded,
            per_image=self.per_image,
            empty_target=self.empty_target,
            **self._quietly,
        )
        alone: Execution = self._quietly | {"threads": 1}  # the others are decoding
        return ImageCounter(accumulator, self.classes.regions, self.empty_target, alone)

    def _count(self, pairs: list[MaskPair], counter: ImageCounter | OccurringLabels) -> None:
        threads = self.execution.get("threads") or default_threads()
        with progress_bar("Counting", self.execution["progress"]) as advance:
            for pair, read in zip(pairs, in_parallel(self.reader, pairs, threads), strict=True):
                try:
                    counter.add(read.batch, read.maps)
                except (TypeError, ValueError) as error:
                    raise InputError(f"in {pair.target} and {pair.pred}: {error}{self._cure(str(error))}") from error
                advance(1 / len(pairs))

    def _cure(self, message: str) -> str:
        if message.startswith("pred has the") and self.classes.may_be_label_ids:
            return f"; {LABEL_IDS_CURE}"
        if message.startswith("pred has the") and self.classes.count == 2:
            return "; if the predictions are grey levels, pass --threshold 0.5"
        of_targets = spelling.in_a_shell("", TARGET_THRESHOLD_FIXES)
        return of_targets if message.startswith("target has the") and self.classes.count == 2 else ""
