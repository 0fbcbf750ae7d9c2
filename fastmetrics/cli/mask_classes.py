"""What the flags of ``fastmetrics confusion`` say of the classes, and of how masks store them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastmetrics.confusion.batches import class_count
from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import InputError
from fastmetrics.io import codes, text
from fastmetrics.io.masks import class_tables
from fastmetrics.io.masks.datasets import DATASETS, NO_DATASET, DatasetName
from fastmetrics.io.masks.lookups import VOID, Coding, Lookup
from fastmetrics.io.masks.pairs import DEEP_WHITE, WHITE
from fastmetrics.io.roles import report

LABEL_IDS_CURE = "if predictions hold label ids as the targets do, pass --pred-label-ids"


@dataclass
class MaskFlags:
    dataset: DatasetName | None
    num_classes: int | None
    ignore_index: int | None
    class_names: str | None
    target_suffix: str | None
    label_map: Path | None
    pred_label_map: Path | None
    pred_label_ids: bool | None
    palette: Path | None
    pred_palette: Path | None
    regions: Path | None
    reduce_zero_label: bool
    is_binary: bool
    """Whether a threshold was given."""


class MaskClasses:
    """A flag wins over the data set."""

    def __init__(self, flags: MaskFlags) -> None:
        known = DATASETS[flags.dataset] if flags.dataset else NO_DATASET
        self.dataset = known
        self.target_suffix = known.target_suffix if flags.target_suffix is None else flags.target_suffix
        maps = {path: class_tables.read_label_map(path) for path in {flags.label_map, flags.pred_label_map} if path}
        palettes = {path: class_tables.read_palette(path) for path in {flags.palette, flags.pred_palette} if path}
        listed = [
            own for table in (*maps.values(), *(each.classes for each in palettes.values())) for own in table.values()
        ]
        self.regions, self.void = _regions_and_void(flags)
        self.count = _count_of(flags, listed, self.void)
        """0 where the classes are the labels that occur."""
        self._require_known_regions(flags.regions)
        if self.void is None and known.void is not None and (flags.dataset or VOID in listed):
            self.void = known.void if self.count <= known.void else DEEP_WHITE
        named = palettes[flags.palette].names if flags.palette else {}
        own_names = [named[own] for own in range(self.count) if own in named] or known.names
        self.names = _given_names(flags.class_names, self.count) or (
            own_names if len(own_names) == self.count > 0 else None
        )

        labels = {path: self._lookup(table, path, False) for path, table in maps.items()}
        colours = {path: self._lookup(table.classes, path, True) for path, table in palettes.items()}
        self.label_ids = (
            labels[flags.label_map] if flags.label_map else self._lookup(known.labels, flags.dataset, False)
        )
        if flags.reduce_zero_label:
            self.label_ids = self._reducing(flags)
        if flags.pred_label_ids and (self.label_ids is None or flags.pred_label_map):
            raise InputError("--pred-label-ids reads predictions by the targets' label map, so needs that and no other")
        usual = self._lookup(known.colours, flags.dataset, True)
        holds_classes = "trainids" in self.target_suffix.lower() and known.labels and not flags.label_map
        of_targets = colours[flags.palette] if flags.palette else None if known.labels else usual
        self.target = Coding(
            None if holds_classes else self.label_ids,
            of_targets,
            not flags.palette,
            known.has_stray_colours and not flags.palette,
        )
        pred_labels = (
            labels[flags.pred_label_map] if flags.pred_label_map else self.label_ids if flags.pred_label_ids else None
        )
        pred_palette = flags.pred_palette or flags.palette
        self.pred = Coding(
            pred_labels,
            colours[pred_palette] if pred_palette else usual,
            not pred_palette,
            known.has_stray_colours and not pred_palette,
        )
        self.is_told_of_label_ids = flags.pred_label_ids is False
        self.may_be_label_ids = self.label_ids is not None and pred_labels is None and flags.pred_label_ids is None

    def refuse_label_ids(self, matrix: Ints) -> None:
        """Label ids can all be in range. They show by being right far more often once they are mapped."""
        if not self.may_be_label_ids or self.label_ids is None:
            return
        (known,) = self.label_ids.has(np.arange(self.count)).nonzero()
        mapped = dict(zip(known.tolist(), self.label_ids.classes_of(known, "pred").tolist(), strict=True))
        mapped = {stored: own for stored, own in mapped.items() if own != VOID}
        if pairing := codes.suspected_pairing(matrix, mapped, self.count):
            raise InputError(
                f"of the pixels, {pairing.evidence} if the predictions were mapped; {LABEL_IDS_CURE}, and if they "
                "hold classes, --no-pred-label-ids or --as-given"
            )

    def _require_known_regions(self, path: Path | None) -> None:
        for name, members in self.regions.items() if self.count else ():
            if not all(0 <= label < self.count for label in members):
                raise InputError(
                    f"the region {name!r} in {path} has {members}, but needs classes from 0 to {self.count - 1}"
                )

    def _reducing(self, flags: MaskFlags) -> Lookup:
        """mmsegmentation's label map. It also sets the stored label, besides 0, that is void."""
        if flags.dataset or flags.label_map or flags.palette:
            raise InputError(
                "--reduce-zero-label is a label map itself, so takes no --dataset, --label-map or --palette"
            )
        usual = WHITE if self.count < WHITE else DEEP_WHITE
        if self.void is not None and self.void <= self.count:
            raise InputError(
                f"with --reduce-zero-label, the stored labels 1 to {self.count:,} are classes, and 0 and {usual} are "
                "void; leave --ignore-index out"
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
                f"{source} has the class {strays[0]}, outside 0..{self.count - 1}; "
                f"if that is void, pass --ignore-index {strays[0]}"
            )
        if isinstance(source, Path) and not of_colours and self.void is not None:
            classes.setdefault(self.void, VOID)
        return Lookup.of(
            classes, f"which is not in the {'palette' if of_colours else 'label map'} of {source}", of_colours
        )


def _regions_and_void(flags: MaskFlags) -> tuple[dict[str, list[int]], int | None]:
    if flags.regions is None:
        return {}, flags.ignore_index
    regions, ignored = class_tables.read_regions(flags.regions)
    if None not in (ignored, flags.ignore_index) and ignored != flags.ignore_index:
        raise InputError(
            f"{flags.regions} ignores the label {ignored}, but --ignore-index is {flags.ignore_index}; leave that out "
            "to go by the file, or change the file"
        )
    return regions, flags.ignore_index if ignored is None else ignored


def _count_of(flags: MaskFlags, listed: list[int], void: int | None) -> int:
    """Only listed classes that run from 0 without a gap tell their number; a 255 after one could be void."""
    if flags.num_classes is not None:
        return class_count(flags.num_classes, "--num-classes")
    if flags.dataset:
        return len(DATASETS[flags.dataset].names)
    if flags.is_binary:
        return 2
    if not (listed or flags.reduce_zero_label or flags.class_names):
        return 0
    classes = {own for own in listed if own not in {VOID, void}}
    if not classes or len(classes) + (void in range(max(classes))) <= max(classes):
        raise InputError("give --num-classes, or a --dataset, or a --label-map or --palette that lists every class")
    return max(classes) + 1


def _given_names(given: str | None, classes: int) -> list[str] | None:
    if given is None:
        return None
    names = [name.strip() for name in given.split(",")]
    if len(names) == 1 and classes > 1:
        names = [line for _, line in text.read_lines(Path(given))]
        report(given, f"{len(names):,} class names")
    if len(names) != classes:
        raise InputError(f"--class-names has {len(names):,} names, starting with {names[:3]}, for {classes:,} classes")
    return names
