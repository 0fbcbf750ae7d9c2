"""What a screen is, and the one rule for moving to a finer one.

A *screen* scores pairs cheaply, each within a proven bound, and hands them to a *collector*. That counts or keeps what
the bound decides, and *settles* the rest, the *open* pairs, by their true scores. So a screen sets the speed and never
the answer, and a finer one can take over at any item.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from fastmetrics.primitives.run import spans

PROBED_ITEMS = 64


class Step(NamedTuple):
    items: int
    """How many more have met every row."""
    open_pairs: int


class Screen(Protocol):
    """One precision, for the items of one call. Threads share it."""

    def scan(self, collector: Any, items: slice) -> Iterator[Step]:
        """Hand the pairs of the collector's rows and these `items` to it, in order. It may stop after any step."""


class Patience(NamedTuple):
    """How many open pairs are worth settling."""

    per_item: float
    """At this rate, settling costs about as much as the next screen does."""
    at_first: float = 0
    """Those that even an exact screen would leave open."""


def scan(screens: Sequence[Screen], collector: Any, items: slice, patience: Patience) -> Iterator[float]:
    """Take `items` through the `screens`, fastest first, yielding each step's share of them.

    A screen gives way once it has left more pairs open than `patience` allows for the items that it has passed.
    """
    position = items.start
    for screen in screens:
        credit = patience.at_first
        for step in screen.scan(collector, slice(position, items.stop)):
            position += step.items
            credit += patience.per_item * step.items - step.open_pairs
            yield step.items / (items.stop - items.start)
            if credit < 0 and screen is not screens[-1]:
                break
        if position == items.stop:
            return


def probing_tiles(items: slice, tile_items: int) -> Iterator[slice]:
    """Tiles of `items`. A short first one shows at little cost whether a screen is too coarse for the data."""
    probed = min(items.start + min(PROBED_ITEMS, tile_items), items.stop)
    yield slice(items.start, probed)
    yield from spans(items.stop, tile_items, probed)


class Room:
    """The memory in which a call's screens may keep their items. One that gets none prepares them tile by tile."""

    def __init__(self, size: int) -> None:
        self.free = size
        self.claimed = 0

    def claim(self, size: int) -> bool:
        if size > self.free:
            return False
        self.free -= size
        self.claimed += size
        return True
