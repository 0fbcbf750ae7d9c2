"""What the device's screens share, and the float ones: cuBLAS products of `centring`'s unit vectors.

A screen is made for one block of rows. It prepares each tile of items again for each block, which on a GPU costs a few
hundredths of their product. What flush-to-zero loses is far below the bound, as y is of order 1.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastmetrics.backends.cuda import tiles
from fastmetrics.backends.cuda.centring import Mover
from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.scores import scorer_arguments
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.backends.screening import bounds, policy
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Step
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

MAX_BLOCK_ROWS = 2**15
MOST_SETTLED = 1 / 64
"""The share of the pairs past which the next screen costs less than settling."""
GROWTH = 4
"""Each tile takes the items that have passed to so many times their number, until it fills its memory."""
LOOKS = (1 / 512, 1 / 32)
"""Counting the open pairs waits for the card, so a screen does it only once these shares of its items have passed."""
NEGATED = 4
STRETCH = 8192
"""Of one row of products, for one block of threads."""


def block_rows(device: Device, scores: Embeddings, run: Run) -> int:
    return max(1, min(MAX_BLOCK_ROWS, device.memory(run) // (192 * (scores.width + 8))))


class Collector:
    """A block of prepared rows, and what is made of their pairs. Subclasses fill in `take`."""

    stride = 1
    """Of the order in which the items pass."""
    least_tile_items: int

    def __init__(self, device: Device, scores: Embeddings, run: Run, sign: int = 1) -> None:
        """It is given the scores times the `sign`."""
        self.device = device
        self.sign = sign
        self.scores = scores
        self.scorer = scorer_arguments(device, scores)
        self.scorer["metric"] += NEGATED if sign < 0 else 0
        self.settled = device.xp.zeros(1, np.uint64)
        self.tile_memory = device.memory(run) // 4
        self._counted = 0

    def take(self, tile: Tile, products: dict[str, Any]) -> None:
        """`products` has them, with the ``query_terms`` and ``addends`` that make scores of them."""
        raise NotImplementedError

    def launch_on_stretches(self, kernel: str, shared_bytes: int, tile: Tile, arguments: dict[str, Any]) -> None:
        """For a kernel whose blocks each take a stretch of one row of a tile's products."""
        blocks = self.scores.shape[0] * -(-tile.length // STRETCH)
        of_tile = {"items": tile.rows, "is_whole": tile.is_whole, "first_item": tile.first, "columns": tile.length}
        settling = self.scorer | {"settled": self.settled, "stretch": STRETCH}
        self.device.launch(kernel, blocks, shared_bytes, **arguments, **of_tile, **settling)

    def newly_settled(self) -> int:
        earlier = self._counted
        self._counted = int(self.settled.get()[0])
        return self._counted - earlier

    def scan(self, kinds: dict[str, Any], first: int, unavoidable: float, run: Run) -> None:
        """Take the items from `first` through those of the `kinds` of screen that the device has.

        Even an exact screen would leave so many `unavoidable` pairs open in each row.
        """
        rows, items = self.scores.shape
        usable = [kinds[name] for name in self.device.precisions if kinds[name].suits(self.scores)]
        screens: Sequence[Screen] = [kind(is_finest=kind is usable[-1]) for kind in usable]
        patience = policy.Patience(MOST_SETTLED * rows, unavoidable * rows)
        for share in policy.scan(screens, self, slice(first, items), patience):
            run.advance(share)


class Screen:
    """Subclasses fill in `begin`, `bytes_per_item` and `hand_over`."""

    def __init__(self, is_finest: bool) -> None:
        self._is_finest = is_finest

    @staticmethod
    def suits(scores: Embeddings) -> bool:
        return True

    def begin(self, collector: Collector) -> None:
        """Prepare the collector's queries."""
        raise NotImplementedError

    def bytes_per_item(self, scores: Embeddings) -> int:
        raise NotImplementedError

    def hand_over(self, collector: Any, tile: Tile) -> None:
        raise NotImplementedError

    def scan(self, collector: Collector, items: slice) -> Iterator[Step]:
        device = collector.device
        scores = collector.scores
        self.begin(collector)
        item_bytes = self.bytes_per_item(scores) + tiles.bytes_per_item(device, scores.items) + 16
        most = max(1, min(collector.tile_memory // item_bytes, MAX_TILE_ELEMENTS // scores.shape[0]))
        looks = [] if self._is_finest else [items.start + share * (items.stop - items.start) for share in LOOKS]
        first = items.start
        while first < items.stop:
            stop = min(first + min(max((GROWTH - 1) * first, collector.least_tile_items), most), items.stop)
            self.hand_over(collector, Tile.of(device, scores.items, slice(first, stop), collector.stride))
            is_due = stop < items.stop and any(first <= look < stop for look in looks)
            yield Step(stop - first, collector.newly_settled() if is_due else 0)
            first = stop


def queries_tile(collector: Collector) -> Tile:
    wide = collector.scorer["queries"]
    return Tile.of(collector.device, wide, slice(0, len(wide)))


def query_terms(collector: Collector, gain: Floats, bound: Floats) -> Array:
    """rows x ``QUERY_TERMS``, from what a product is worth in the score and from a `bound` on y."""
    queries = Centred.of(collector.scores).queries
    terms = gain, collector.sign * queries.offset, (bound + queries.noise) * queries.scale
    return collector.device.upload(np.column_stack(terms))


def addends_of(collector: Collector, tile: Tile) -> dict[str, Any]:
    """In the units of a score, by position."""
    device = collector.device
    centred = Centred.of(collector.scores)
    if not (reach := centred.queries.reach):
        return {"addends": collector.scorer["item_norms"], "has_addends": False}
    out = device.xp.empty(tile.length, np.float64)
    values = device.upload(centred.items.addends)
    device.launch(
        "take_in_order",
        device.blocks_for(tile.length),
        values=values,
        factor=collector.sign * reach,
        out=out,
        **tile.order,
    )
    return {"addends": out, "has_addends": True}


class FloatScreen(Screen):
    dtype: type[np.floating[Any]]

    def begin(self, collector: Collector) -> None:
        scores = collector.scores
        centred = Centred.of(scores)
        self._mover = Mover(collector.device, centred.items, scores.width)
        self._queries = Mover(collector.device, centred.queries, scores.width, collector.sign).moved(
            queries_tile(collector), self.dtype
        )
        bound = bounds.of_floats(scores.width, self.dtype, centred.queries.gain)
        self._terms = query_terms(collector, centred.queries.spread, bound)

    def bytes_per_item(self, scores: Embeddings) -> int:
        return np.dtype(self.dtype).itemsize * (scores.width + scores.shape[0])

    def hand_over(self, collector: Collector, tile: Tile) -> None:
        products = collector.device.xp.empty((len(self._queries), tile.length), self.dtype)
        collector.device.times_transposed(self._queries, self._mover.moved(tile, self.dtype), products)
        collector.take(tile, {"products": products, "query_terms": self._terms, **addends_of(collector, tile)})


class Float32Screen(FloatScreen):
    dtype = np.float32


class Float64Screen(FloatScreen):
    dtype = np.float64


FLOATS = {"float32": Float32Screen, "float64": Float64Screen}
