"""What the flags of ``fastmetrics confusion`` say of the classes, and of how masks store them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.core.roles import report
from fastmetrics.files import class_tables, text
from fastmetrics.files.datasets import DATASETS, Dataset, DatasetName
from fastmetrics.files.lookups import VOID, Coding, Lookup
from fastmetrics.files.mask_pairs import DEEP_WHITE, WHITE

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


class MaskClasses:
    """A flag wins over the data set."""

    def __init__(self, flags: MaskFlags) -> None:
        known = DATASETS[flags.dataset] if flags.dataset else Dataset([], WHITE, None, None)
        self.image_name = known.image_name if flags.dataset else None
        self.target_suffix = known.target_suffix if flags.target_suffix is None else flags.target_suffix
        maps = {path: class_tables.read_label_map(path) for path in {flags.label_map, flags.pred_label_map} if path}
        palettes = {path: class_tables.read_palette(path) for path in {flags.palette, flags.pred_palette} if path}
        listed = [
            own for table in (*maps.values(), *(each.classes for each in palettes.values())) for own in table.values()
        ]
        self.count = flags.num_classes if flags.num_classes is not None else len(known.names)
        if flags.num_classes is None and not flags.dataset:
            self.count = _count_of(listed, flags.ignore_index)
        self.void = flags.ignore_index
        if self.void is None and (flags.dataset or VOID in listed):
            self.void = known.void if self.count <= known.void else DEEP_WHITE
        named = palettes[flags.palette].names if flags.palette else {}
        own_names = [named[own] for own in range(self.count) if own in named] or known.names
        self.names = _given_names(flags.class_names, self.count) or (
            own_names if len(own_names) == self.count else None
        )

        labels = {path: self._lookup(table, path, False) for path, table in maps.items()}
        colours = {path: self._lookup(table.classes, path, True) for path, table in palettes.items()}
        self.label_ids = (
            labels[flags.label_map] if flags.label_map else self._lookup(known.labels, flags.dataset, False)
        )
        if flags.pred_label_ids and (self.label_ids is None or flags.pred_label_map):
            raise ValueError("--pred-label-ids reads predictions by the targets' label map, so needs that and no other")
        usual = self._lookup(known.colours, flags.dataset, True)
        holds_classes = "trainids" in self.target_suffix.lower() and not flags.label_map
        of_targets = colours[flags.palette] if flags.palette else None if known.labels else usual
        self.target = Coding(None if holds_classes else self.label_ids, of_targets, not flags.palette)
        pred_labels = (
            labels[flags.pred_label_map] if flags.pred_label_map else self.label_ids if flags.pred_label_ids else None
        )
        pred_palette = flags.pred_palette or flags.palette
        self.pred = Coding(pred_labels, colours[pred_palette] if pred_palette else usual, not pred_palette)
        self.may_be_label_ids = self.label_ids is not None and pred_labels is None and flags.pred_label_ids is None

    def refuse_label_ids(self, matrix: Ints) -> None:
        """Label ids can all be in range. They show by being right far more often once they are mapped."""
        if not self.may_be_label_ids or self.label_ids is None:
            return
        (known,) = self.label_ids.has(np.arange(self.count)).nonzero()
        mapped = self.label_ids.classes_of(known, "pred")
        as_ids = matrix[mapped[mapped != VOID], known[mapped != VOID]].sum()
        if 2 * as_ids > matrix.sum() + matrix.trace():
            raise ValueError(
                f"{matrix.trace() / matrix.sum():.0%} of the pixels are right, but {as_ids / matrix.sum():.0%} would "
                f"be if the predictions were mapped; {LABEL_IDS_CURE}, and if they hold classes, --no-pred-label-ids"
            )

    def _lookup(self, table: dict[int, int] | None, source: Path | str | None, of_colours: bool) -> Lookup | None:
        if table is None:
            return None
        classes = {key: VOID if own == self.void else own for key, own in table.items()}
        if strays := [own for own in classes.values() if not VOID <= own < self.count]:
            raise ValueError(
                f"{source} has the class {strays[0]}, outside 0..{self.count - 1}; "
                f"if that is void, pass --ignore-index {strays[0]}"
            )
        if isinstance(source, Path) and not of_colours and self.void is not None:
            classes.setdefault(self.void, VOID)
        return Lookup.of(
            classes, f"which is not in the {'palette' if of_colours else 'label map'} of {source}", of_colours
        )


def _count_of(listed: list[int], ignore_index: int | None) -> int:
    """Only classes that run from 0 without a gap tell their number; a 255 after one could be void."""
    classes = {own for own in listed if own not in {VOID, ignore_index}}
    if not classes or len(classes) + (ignore_index in range(max(classes))) <= max(classes):
        raise ValueError("give --num-classes, or a --dataset, or a --label-map or --palette that lists every class")
    return max(classes) + 1


def _given_names(given: str | None, classes: int) -> list[str] | None:
    if given is None:
        return None
    names = [name.strip() for name in given.split(",")]
    if len(names) == 1 and classes > 1:
        names = [line for _, line in text.read_lines(Path(given))]
        report(given, f"{len(names):,} class names")
    if len(names) != classes:
        raise ValueError(f"--class-names has {len(names):,} names, starting with {names[:3]}, for {classes:,} classes")
    return names
