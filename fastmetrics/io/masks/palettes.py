"""Palette images. A label is the palette's index, so all the masks of a set must give a colour the same one."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import Fix, InputError

WHITE = 0xFFFFFF
BY_COLOUR = Fix("to read masks by colour", palettes="colour")
BY_INDEX = Fix("if the indices are the labels", palettes="index")


class Palette(NamedTuple):
    path: Path
    colours: list[int]
    """0xRRGGBB for each index."""
    used: list[int]
    """The indices that pixels have."""

    @classmethod
    def of(cls, image: Any, path: Path) -> "Palette":
        channels = np.reshape(image.getpalette() or [], (-1, 3)).astype(np.int64)
        colours = (channels @ [1 << 16, 1 << 8, 1]).tolist()
        return cls(path, colours + [-1] * (256 - len(colours)), [index for _, index in image.getcolors(256)])

    @property
    def is_grey(self) -> bool:
        return all(colour < 0 or colour == (colour & 0xFF) * 0x010101 for colour in self.colours)

    @property
    def is_plain(self) -> bool:
        """Whether each index has its own grey level, so that the palette adds nothing to the indices."""
        return all(self.colours[index] == index * 0x010101 for index in self.used) and self.is_grey

    @property
    def white_index(self) -> int | None:
        """Of a palette of black and white alone, whose order is its writer's whim. None for any other."""
        if WHITE not in self.colours or not set(self.colours) <= {0, WHITE, -1}:
            return None
        firsts = {self.colours.index(colour) for colour in set(self.colours)}
        return self.colours.index(WHITE) if firsts.issuperset(self.used) else None

    def require_like(self, other: "Palette") -> None:
        """Unrelated palettes may share a colour by chance, but not several, and not all that a mask uses."""
        if self.is_plain or other.is_plain:
            return
        for ours, theirs in ((self, other), (other, self)):
            known = [index for index in ours.used if ours.colours[index] in theirs.colours and ours.colours[index] >= 0]
            moved = [index for index in known if theirs.colours[index] != ours.colours[index]]
            if len(moved) > 1 or (moved and len(known) == len(ours.used) and theirs.colours[moved[0]] in ours.colours):
                colour = ours.colours[moved[0]]
                raise InputError(
                    f"the palettes of {ours.path} and {theirs.path} swap their colours: #{colour:06x} is index "
                    f"{moved[0]} in one and {theirs.colours.index(colour)} in the other",
                    BY_COLOUR,
                    BY_INDEX,
                )

    def translated(self, indices: NDArray[Any], other: "Palette") -> NDArray[Any]:
        """`indices` of this palette as those that `other` has for the same colours."""
        table = np.arange(256, dtype=np.uint8)
        for index in self.used:
            colour = self.colours[index]
            if colour not in other.colours:
                raise InputError(f"{self.path} has the colour #{colour:06x}, which the palette of {other.path} lacks")
            table[index] = index if other.colours[index] == colour else other.colours.index(colour)
        return table[indices]
