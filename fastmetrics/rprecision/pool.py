"""Each image's true caption, and the captions that may stand in as wrong ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import encode, identifiers
from fastmetrics.primitives.candidates import Draw
from fastmetrics.primitives.ranking import ItemLists


@dataclass(frozen=True)
class CaptionPool:
    captions: int
    true_text: Ints
    image_groups: Ints
    own: ItemLists
    """For each group, its captions, rising. They include its images' true ones, and groups may share some."""
    indices: Ints
    """Each image's number in the whole data set, which seeds its draw."""

    @classmethod
    def of(cls, images: int, captions: int, true_text: ArrayLike | None, groups: ArrayLike | None) -> "CaptionPool":
        if true_text is None:
            require_pairs(images, captions)
        true = np.arange(images) if true_text is None else caption_indices(true_text, "true_text", captions)
        if true.shape != (images,):
            raise InputError(f"true_text must have one row number for each of the {images:,} images, not {true.shape}")
        if groups is None:
            return cls(captions, true, true, ItemLists.one_each(np.arange(captions)), np.arange(images))
        distinct, (codes,) = encode({"groups": identifiers(groups, "groups", captions, "texts")}, "text")
        return cls(captions, true, codes[true], ItemLists.grouping(codes, len(distinct)), np.arange(images))

    @classmethod
    def of_memberships(
        cls, captions: int, true_text: ArrayLike, image_groups: ArrayLike, members: ArrayLike
    ) -> "CaptionPool":
        """For captions that several groups share: `members` is n x 2, a group's number and one of its captions."""
        true = caption_indices(true_text, "true_text", captions)
        groups = arrays.integers(image_groups, "image_groups")
        pairs = arrays.integers(members, "group_captions")
        if true.ndim != 1 or groups.shape != true.shape or pairs.shape[1:] != (2,):
            raise InputError(
                "true_text and image_groups need one value for each image; group_captions needs two columns"
            )
        distinct, codes = np.unique(np.concatenate([groups, pairs[:, 0]]), return_inverse=True)
        listed = np.concatenate([true, caption_indices(pairs[:, 1], "group_captions", captions)])
        owners, items = np.divmod(np.unique(codes * captions + listed), captions)
        own = ItemLists.of_lengths(np.bincount(owners, minlength=len(distinct)), items)
        return cls(captions, true, codes[: len(true)], own, np.arange(len(true)))

    @property
    def eligible(self) -> Ints:
        """How many wrong captions each image has."""
        return self.captions - self.own.lengths[self.image_groups]

    def require(self, candidates: int | None, replace: bool) -> None:
        needed = 1 if candidates is None or replace else candidates - 1
        if (short := self.eligible < needed).any():
            image = int(short.argmax())
            raise InputError(
                f"too few eligible captions: image {self.indices[image]} has {self.eligible[image]:,} outside its own "
                f"group, and needs {needed:,}; add captions, or ask for fewer candidates"
            )

    def draw(self, rows: slice, candidates: int, seed: int, replace: bool) -> Draw:
        return Draw(seed, self.indices[rows], self.captions, self.own, self.image_groups[rows], candidates - 1, replace)


def require_pairs(images: int, captions: int) -> None:
    """Image i goes with text i only if there are as many of each. Five texts in a row for an image are common too."""
    if images != captions:
        raise InputError(
            f"there are {images:,} images but {captions:,} texts",
            Fix("to give the row of each image's text", true_text=...),
            Fix("if an image has several texts", true_text=..., groups=...),
        )


def caption_indices(value: ArrayLike, name: str, captions: int) -> Ints:
    indices = arrays.integers(value, name)
    if indices.size:
        require_captions(indices, [indices.min(), indices.max()], name, captions)
    return indices.copy()


def require_captions(indices: Array, extremes: Sequence[Any], name: str, captions: int) -> None:
    least, largest = extremes
    if least < 0 or largest >= captions:
        indices = arrays.to_host(indices)
        at = np.argwhere((indices < 0) | (indices >= captions))[0].tolist()
        raise InputError(f"{name} has {indices[tuple(at)]} at {at}, which is out of range for {captions:,} texts")
