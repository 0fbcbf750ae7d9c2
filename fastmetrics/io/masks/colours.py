"""The classes of a mask whose colours are listed."""

from pathlib import Path

import numpy as np

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted
from fastmetrics.io.masks.decoding import Mask, MaskFile
from fastmetrics.io.masks.lookups import VOID, Coding, Lookup
from fastmetrics.io.masks.options import PaletteRule
from fastmetrics.io.masks.palettes import BY_COLOUR, BY_INDEX, Palette
from fastmetrics.io.roles import report

MOST_STRAY_PIXELS = 500
"""One of CamVid's masks has 175."""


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
            if coding.has_stray_colours and (lenient := _with_strays_as_void(colours, mask.values, path)):
                return lenient.applied(mask.values, void, str(path))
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


def _with_strays_as_void(colours: Lookup, words: Mask, path: Path) -> Lookup | None:
    """None if they are too many to be slips of the brush."""
    keys = words.byteswap() >> 8
    strays = keys[~colours.has(keys)]
    if len(strays) > min(MOST_STRAY_PIXELS, keys.size // 2):
        return None
    report(path, f"{counted(len(strays), 'pixel')} of no class's colour, taken as void")
    known = dict(zip(colours.keys.tolist(), colours.classes.tolist(), strict=True))
    return Lookup.of(known | dict.fromkeys(strays.tolist(), VOID), colours.lack, of_colours=True)


def is_grey(words: Mask) -> bool:
    return not ((words ^ words >> 8) & 0xFFFF).any()


def _require_one_reading(palette: Palette, by_colour: Mask, labels: Lookup | None, void: int | None) -> None:
    """A program that shrinks images gives a picture's colours whatever indices it likes."""
    used = np.array(palette.used)
    by_index = np.where(used == void, VOID, used)
    if labels is not None and labels.has(used).all():
        by_index = labels.classes_of(used, str(palette.path))
    if not np.array_equal(by_index, by_colour):
        raise InputError(f"{palette.path} has the data set's colours, but at other indices", BY_COLOUR, BY_INDEX)
