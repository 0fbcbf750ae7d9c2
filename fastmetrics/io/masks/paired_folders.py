"""The one loop over the pairs of two folders of masks, for every family that reads them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from fastmetrics.core.options import BaseOptions, PathLike
from fastmetrics.core.progress import Advance
from fastmetrics.dispatch import Execution, default_threads
from fastmetrics.io.images import in_parallel
from fastmetrics.io.masks.datasets import Dataset
from fastmetrics.io.masks.folders import MaskPair, normal_names, pair_masks
from fastmetrics.io.masks.pairs import MaskReader, require_full_range

Read = TypeVar("Read")


class PairedFolders:
    """`options` has the `FolderKeywords`. Each process of their team reads its own share of the pairs."""

    def __init__(
        self, target: PathLike, pred: PathLike, pred_suffix: str, known: Dataset, options: BaseOptions
    ) -> None:
        target_suffix = known.target_suffix if options.target_suffix is None else options.target_suffix
        self.team = options.team
        self.pairs = pair_masks(
            known.folder(Path(target), target_suffix),
            known.folder(Path(pred), pred_suffix),
            known.folder(options.valid, options.valid_suffix) if options.valid else None,
            options.split,
            normal_names(options.missing_masks, known.normal),
        )

    @property
    def files(self) -> list[Path | None]:
        return [path for _, *paths in self.pairs for path in paths]

    def read(
        self, reader: Callable[[MaskPair], Read], execution: Execution, advance: Advance
    ) -> Iterator[tuple[MaskPair, Read]]:
        """In order. Other threads decode the next pairs meanwhile."""
        own = self.pairs[self.team.share(len(self.pairs))]
        threads = execution.get("threads") or default_threads()
        for pair, masks in zip(own, in_parallel(reader, own, threads), strict=True):
            yield pair, masks
            advance(1 / len(own))

    def require_one_meaning_of_white(self, reader: MaskReader) -> None:
        reader.require_one_meaning_of_white(self.team.exchange(reader.spellings))

    def require_full_range(self, reader: MaskReader) -> None:
        require_full_range(set().union(*self.team.exchange(reader.brightest)))
