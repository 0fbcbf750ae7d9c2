"""From what a mask stores, a label id or a colour, to its class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import InputError
from fastmetrics.primitives.binning import LabelError

VOID = -1


@dataclass(frozen=True)
class Lookup:
    keys: Ints
    """Rising. A colour is 0xRRGGBB."""
    classes: Ints
    """`VOID` for a key whose pixels are not scored."""
    lack: str
    """Ends a message about a key that is not there."""
    of_colours: bool = False

    @classmethod
    def of(cls, classes: Mapping[int, int], lack: str, of_colours: bool = False) -> "Lookup":
        keys = sorted(classes)
        return cls(np.array(keys, np.int64), np.array([classes[key] for key in keys], np.int64), lack, of_colours)

    @classmethod
    def of_classes(cls, classes: int, ignored: int | None) -> "Lookup":
        """For a mask that stores the classes themselves."""
        void = {} if ignored is None else {ignored: VOID}
        return cls.of({label: label for label in range(classes)} | void, f"outside 0..{classes - 1}")

    def has(self, keys: NDArray[Any]) -> NDArray[np.bool_]:
        return self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys

    def classes_of(self, keys: NDArray[Any], owner: str) -> Ints:
        if not (is_known := self.has(keys)).all():
            key = keys[is_known.argmin()]
            cause = f"{owner} has the {colour_text(int(key)) if self.of_colours else f'label {key}'}, {self.lack}"
            raise LabelError(cause, "pred") if owner == "pred" else InputError(cause)
        return self.classes[self.keys.searchsorted(keys)]

    def applied(self, mask: NDArray[Any], void: int | None, owner: str) -> NDArray[Any]:
        """The classes of a whole mask, with `void` for `VOID`. Masks are mostly runs, and a run is looked up once.

        Colours come as Pillow's RGBX words.
        """
        flat = mask.reshape(-1)
        firsts = np.flatnonzero(np.append(flat.size > 0, flat[1:] != flat[:-1]))
        keys = flat[firsts].byteswap() >> 8 if self.of_colours else flat[firsts]
        classes = self.as_labels(self.classes_of(keys, owner), void)
        return classes.repeat(np.diff(firsts, append=flat.size)).reshape(mask.shape)

    def as_labels(self, classes: Ints, void: int | None) -> NDArray[Any]:
        """In the narrowest type that holds any of them."""
        dtype = np.result_type(np.min_scalar_type(max(self.classes.max(), 0)), np.min_scalar_type(void or 0))
        return np.where(classes == VOID, void or 0, classes).astype(dtype)


@dataclass(frozen=True)
class Coding:
    """How one side's masks store their classes."""

    labels: Lookup | None = None
    """Of grey images, indices and arrays."""
    colours: Lookup | None = None
    is_optional: bool = False
    """Whether the colours are a data set's, whose masks mostly hold labels."""
    has_stray_colours: bool = False
    """Whether a few pixels of other colours are void."""


def colour_key(red: int, green: int, blue: int) -> int:
    return red << 16 | green << 8 | blue


def colour_text(key: int) -> str:
    return f"colour ({key >> 16}, {key >> 8 & 255}, {key & 255}), #{key:06x}"
