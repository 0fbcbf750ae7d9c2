"""Two folders of masks with their classes, and the checks of all that was counted in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastmetrics.confusion.reading.mask_classes import LABEL_IDS, MaskClasses
from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, located
from fastmetrics.core.options import BaseOptions, PathLike
from fastmetrics.io import last_check
from fastmetrics.io.images import IMAGE_SUFFIXES
from fastmetrics.io.masks import volumes
from fastmetrics.io.masks.folders import MaskPair, require_partners
from fastmetrics.io.masks.paired_folders import PairedFolders
from fastmetrics.io.masks.pairs import TARGET_THRESHOLD_FIXES, WHITE, MaskReader
from fastmetrics.primitives.binning import LabelError


class MaskFolders:
    """`options` has the keywords of `from_folders`."""

    def __init__(self, target: PathLike, pred: PathLike, options: BaseOptions) -> None:
        self.classes = MaskClasses(options)
        self.folders = PairedFolders(target, pred, options.pred_suffix, self.classes.dataset, options)
        self.reader = MaskReader(
            self.folders.pairs[0],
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
        self._options = options

    @property
    def excluded(self) -> list[int]:
        """A class may be given by its name."""
        names = self.classes.names or []
        return [names.index(each) if each in names else each for each in self._options.exclude_classes or []]

    def photos(self) -> dict[str, Path]:
        """By the names of the pairs, if there are any."""
        if not self._options.photos:
            return {}
        folder = self.classes.dataset.folder(self._options.photos, self._options.photo_suffix)
        found = folder.by_name("photos", {*IMAGE_SUFFIXES, *volumes.SUFFIXES})
        require_partners({pair.name: pair.target for pair in self.folders.pairs}, found, folder.path)
        return found

    @contextmanager
    def counting(self, pair: MaskPair) -> Iterator[None]:
        """An error inside names the files, and what may be wrong with a label."""
        try:
            with located(f"{pair.target} and {pair.pred}"):
                yield
        except LabelError as error:
            error.offering(*self._fixes_for_a_stray_label(error.side))
            raise

    def require_one_meaning_of_white(self) -> None:
        if 1 not in self.excluded or self.classes.void != WHITE:
            self.folders.require_one_meaning_of_white(self.reader)

    def check(self, matrix: Ints, labels: list[int]) -> None:
        """The last check, of the confusion matrix of all pairs."""
        if self._options.as_given:
            return
        self.folders.require_full_range(self.reader)
        self.classes.refuse_label_ids(matrix)
        if not self.classes.is_told_of_label_ids:
            last_check.of_masks(matrix, labels, len(self.folders.pairs), self.reader.threshold is not None)

    def _fixes_for_a_stray_label(self, side: str) -> tuple[Fix, ...]:
        if side == "pred" and self.classes.may_be_label_ids:
            return (LABEL_IDS,)
        if self.classes.count != 2:
            return ()
        return (Fix("if the predictions are grey levels", threshold=0.5),) if side == "pred" else TARGET_THRESHOLD_FIXES
