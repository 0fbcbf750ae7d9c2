"""What the keywords of `from_folders` say of the classes, and of how masks store them."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fastmetrics.confusion.batches import class_count
from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import BaseOptions, PathLike
from fastmetrics.io import codes, text
from fastmetrics.io.last_check import AS_GIVEN
from fastmetrics.io.masks import class_tables
from fastmetrics.io.masks.datasets import DATASETS, NO_DATASET
from fastmetrics.io.masks.lookups import VOID, Coding, Lookup
from fastmetrics.io.masks.pairs import DEEP_WHITE, WHITE
from fastmetrics.io.roles import report

LABEL_IDS = Fix("if the predictions hold label ids, as the targets do", pred_label_ids=True)


class MaskClasses:
    """A keyword wins over the data set."""

    def __init__(self, options: BaseOptions) -> None:
        known = DATASETS[options.dataset] if options.dataset else NO_DATASET
        self.dataset = known
        target_suffix = known.target_suffix if options.target_suffix is None else options.target_suffix
        maps = {path: class_tables.read_label_map(path) for path in {options.label_map, options.pred_label_map} if path}
        palettes = {path: class_tables.read_palette(path) for path in {options.palette, options.pred_palette} if path}
        listed = [
            own for table in (*maps.values(), *(each.classes for each in palettes.values())) for own in table.values()
        ]
        self.regions, self.void = _regions_and_void(options)
        given_names = _given_names(options.class_names, options.num_classes)
        self.count = _count_of(options, listed, self.void, given_names)
        """0 where the classes are the labels that occur."""
        self._require_known_regions(options.regions)
        if self.void is None and known.void is not None and (options.dataset or VOID in listed):
            self.void = known.void if self.count <= known.void else DEEP_WHITE
        named = palettes[options.palette].names if options.palette else {}
        own_names = [named[own] for own in range(self.count) if own in named] or known.names
        if given_names is not None and len(given_names) != self.count:
            start = f"{len(given_names):,} names, starting with {given_names[:3]}"
            raise InputError(f"`class_names` has {start}, for {self.count:,} classes")
        self.names = given_names or (own_names if len(own_names) == self.count > 0 else None)

        labels = {path: self._lookup(table, path, False) for path, table in maps.items()}
        colours = {path: self._lookup(table.classes, path, True) for path, table in palettes.items()}
        self.label_ids = (
            labels[options.label_map] if options.label_map else self._lookup(known.labels, options.dataset, False)
        )
        if options.reduce_zero_label:
            self.label_ids = self._reducing(options)
        if options.pred_label_ids and (self.label_ids is None or options.pred_label_map):
            raise InputError("`pred_label_ids` needs a label map for the targets, and no `pred_label_map`")
        usual = self._lookup(known.colours, options.dataset, True)
        holds_classes = "trainids" in target_suffix.lower() and known.labels and not options.label_map
        of_targets = colours[options.palette] if options.palette else None if known.labels else usual
        self.target = Coding(
            None if holds_classes else self.label_ids,
            of_targets,
            not options.palette,
            known.has_stray_colours and not options.palette,
        )
        pred_labels = (
            labels[options.pred_label_map]
            if options.pred_label_map
            else self.label_ids
            if options.pred_label_ids
            else None
        )
        pred_palette = options.pred_palette or options.palette
        self.pred = Coding(
            pred_labels,
            colours[pred_palette] if pred_palette else usual,
            not pred_palette,
            known.has_stray_colours and not pred_palette,
        )
        self.is_told_of_label_ids = options.pred_label_ids is False
        self.may_be_label_ids = self.label_ids is not None and pred_labels is None and options.pred_label_ids is None

    def refuse_label_ids(self, matrix: Ints) -> None:
        """Label ids can all be in range. They show by being right far more often once they are mapped."""
        if not self.may_be_label_ids or self.label_ids is None:
            return
        (known,) = self.label_ids.has(np.arange(self.count)).nonzero()
        mapped = dict(zip(known.tolist(), self.label_ids.classes_of(known, "pred").tolist(), strict=True))
        mapped = {stored: own for stored, own in mapped.items() if own != VOID}
        if pairing := codes.suspected_pairing(matrix, mapped, self.count):
            raise InputError(
                f"of the pixels, {pairing.evidence} if the predictions were mapped",
                LABEL_IDS,
                Fix("if they hold classes", pred_label_ids=False),
                AS_GIVEN,
            )

    def _require_known_regions(self, path: Path | None) -> None:
        for name, members in self.regions.items() if self.count else ():
            if not all(0 <= label < self.count for label in members):
                raise InputError(
                    f"the region {name!r} in {path} has {members}, but needs classes from 0 to {self.count - 1}"
                )

    def _reducing(self, options: BaseOptions) -> Lookup:
        """mmsegmentation's label map. It also sets the stored label, besides 0, that is void."""
        if options.dataset or options.label_map or options.palette:
            raise InputError(
                "`reduce_zero_label` is a label map itself, so takes no `dataset`, `label_map` or `palette`"
            )
        usual = WHITE if self.count < WHITE else DEEP_WHITE
        if self.void is not None and self.void <= self.count:
            raise InputError(
                f"with `reduce_zero_label`, the stored labels 1 to {self.count:,} are classes, and 0 and {usual} are "
                "void; leave `ignore_index` out"
            )
        self.void = usual if self.void is None else self.void
        classes = {0: VOID, self.void: VOID} | {own + 1: own for own in range(self.count)}
        return Lookup.of(classes, f"but the stored labels must be 0 to {self.count}")

    def _lookup(self, table: dict[int, int] | None, source: Path | str | None, of_colours: bool) -> Lookup | None:
        if table is None:
            return None
        classes = {key: VOID if own == self.void else own for key, own in table.items()}
        if strays := [own for own in classes.values() if not VOID <= own < self.count]:
            raise InputError(
                f"{source} has the class {strays[0]}, outside 0..{self.count - 1}",
                Fix("if that is void", ignore_index=strays[0]),
            )
        if isinstance(source, Path) and not of_colours and self.void is not None:
            classes.setdefault(self.void, VOID)
        return Lookup.of(
            classes, f"which is not in the {'palette' if of_colours else 'label map'} of {source}", of_colours
        )


def _regions_and_void(options: BaseOptions) -> tuple[dict[str, list[int]], int | None]:
    if options.regions is None:
        return {}, options.ignore_index
    regions, ignored = class_tables.read_regions(options.regions)
    if None not in (ignored, options.ignore_index) and ignored != options.ignore_index:
        raise InputError(
            f"{options.regions} ignores the label {ignored}, but `ignore_index` is {options.ignore_index}; "
            "leave that out to go by the file, or change the file"
        )
    return regions, options.ignore_index if ignored is None else ignored


def _count_of(options: BaseOptions, listed: list[int], void: int | None, names: list[str] | None) -> int:
    """Only listed classes that run from 0 without a gap tell their number; a 255 after one could be void."""
    if options.num_classes is not None:
        return class_count(options.num_classes)
    if options.dataset:
        return len(DATASETS[options.dataset].names)
    if options.threshold is not None or options.target_threshold is not None:
        return 2
    if names and not listed:
        return class_count(len(names), "the number of `class_names`")
    if not (listed or options.reduce_zero_label):
        return 0
    classes = {own for own in listed if own not in {VOID, void}}
    if not classes or len(classes) + (void in range(max(classes))) <= max(classes):
        raise InputError("give `num_classes`, or a `dataset`, or a `label_map` or `palette` that lists every class")
    return max(classes) + 1


def _given_names(given: PathLike | Sequence[str] | None, classes: int | None) -> list[str] | None:
    if given is None:
        return None
    if isinstance(given, os.PathLike) or (isinstance(given, str) and "," not in given and classes != 1):
        names = [line for _, line in text.read_lines(Path(given))]
        report(given, f"{len(names):,} class names")
    else:
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else list(map(str, given))
    return names
