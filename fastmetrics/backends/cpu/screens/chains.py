"""The screens of each job, fastest first. They are made once a call."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastmetrics.backends.cpu.screens.by_length import ByLength, Int8ByLength, Int16ByLength
from fastmetrics.backends.cpu.screens.centring import Items
from fastmetrics.backends.cpu.screens.floats import FineFloat32Screen, Float32Screen, Float64Screen
from fastmetrics.backends.cpu.screens.int16 import Int16Screen, Int16Tiles
from fastmetrics.backends.cpu.screens.raw_products import RawProductScreen
from fastmetrics.backends.screening.centring import ItemCache
from fastmetrics.backends.screening.policy import Room
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

FLOATS = (Float32Screen, Float64Screen)
KINDS: dict[str, Sequence[Any]] = {
    "ranks": (RawProductScreen, Int16Screen, *FLOATS),
    "sorting": (RawProductScreen, FineFloat32Screen, Float64Screen),
    "pairs": (RawProductScreen, Int16Tiles, *FLOATS),
    "float32": (RawProductScreen, *FLOATS),
    "int8": (RawProductScreen, Int8ByLength, *FLOATS),
    "int16": (RawProductScreen, Int16ByLength, *FLOATS),
}
"""The last three are for top k, by the screen that `costs.top_k_screen` chooses."""
KEPT_SHARE = 0.6
"""Of the memory, for items that are kept."""


class ScreenChain(NamedTuple):
    screens: list[Any]
    kept_bytes: int

    @classmethod
    def of(cls, job: str, scores: Embeddings, run: Run, *, keeps: bool) -> "ScreenChain":
        """`keeps` says whether the items will meet several blocks of rows, so that it pays to keep them."""
        made = ItemCache.of(scores).screens_by_job
        if job not in made:
            room = Room(int(KEPT_SHARE * run.host_memory) if keeps and scores.products is None else 0)
            items = Items.of(scores)
            screens = []
            for kind in KINDS[job]:
                if kind.suits(items, run):
                    screens.append(kind(items, room, run.part(0)))
                    items = screens[-1].items  # a finer screen goes on in the same order
            if scores.products is None:
                made[job] = cls(screens, room.claimed)
            else:
                made[job] = cls(screens, min(scores.products.values.nbytes, run.host_memory * 3 // 4))
        return made[job]

    @property
    def bytes_per_row(self) -> int:
        return max(screen.bytes_per_row for screen in self.screens)

    @property
    def selects(self) -> bool:
        """Whether its first screen hands over tiles, from which a collector can select."""
        return not isinstance(self.screens[0], ByLength)

    def slabs(self) -> Iterator[slice]:
        """The parts of the items that all blocks of rows must pass together."""
        fastest = self.screens[0]
        return fastest.slabs() if isinstance(fastest, ByLength) else iter([slice(0, len(fastest.items.rows))])
