"""The classes of a mask whose colours are listed."""

from pathlib import Path

import numpy as np

from fastmetrics.files.lookups import VOID, Coding, Lookup
from fastmetrics.files.masks import Mask, MaskFile
from fastmetrics.files.palettes import Palette, PaletteRule


def classes_by_colour(path: Path, mask: MaskFile, coding: Coding, rule: PaletteRule, void: int | None) -> Mask | None:
    """None if it is to be read by its labels."""
    colours = coding.colours
    if colours is None:
        return None
    if mask.has_colours:
        try:
            return colours.applied(mask.values, void, str(path))
        except ValueError:
            if coding.is_optional and is_grey(mask.values):
                return None
            raise
    if mask.palette is None or rule == "index" or (rule == "auto" and mask.palette.is_plain and coding.is_optional):
        return None
    used = np.take(mask.palette.colours, mask.palette.used)
    if coding.is_optional and rule == "auto":
        if colours.has(used).all():
            _require_one_reading(mask.palette, colours.classes_of(used, str(path)), coding.labels, void)
        return None
    table = np.zeros(256, np.int64)
    table[mask.palette.used] = colours.classes_of(used, str(path))
    return colours.as_labels(table, void)[mask.values]


def is_grey(words: Mask) -> bool:
    return not ((words ^ words >> 8) & 0xFFFF).any()


def _require_one_reading(palette: Palette, by_colour: Mask, labels: Lookup | None, void: int | None) -> None:
    """A program that shrinks images gives a picture's colours whatever indices it likes."""
    used = np.array(palette.used)
    by_index = np.where(used == void, VOID, used)
    if labels is not None and labels.has(used).all():
        by_index = labels.classes_of(used, str(palette.path))
    if not np.array_equal(by_index, by_colour):
        raise ValueError(
            f"{palette.path} has the data set's colours, but at other indices; pass --palettes colour to read it by "
            "those, or --palettes index if the indices are the labels"
        )
