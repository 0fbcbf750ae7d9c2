"""The best k items of each row.

Tiles grow fourfold, in an order that scatters them over the items. So about three times k items of each reach the floor
that the earlier ones have set, and the screen is free to cut its work by rows and by items alike.
"""

import math
from typing import Any

import numpy as np

from fastmetrics.backends.cuda import screens, tiles
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import WARP, Device
from fastmetrics.backends.cuda.screens import STRETCH, Collector
from fastmetrics.backends.cuda.tensor_cores import ListingScreen
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.backends.screening.zero_rows import start_best
from fastmetrics.core.arrays import Floats, Ints, fetched
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans

SCREENS = {"int8": ListingScreen, **screens.FLOATS}
LEAST_BATCH = 128
"""Of the items that a row settles between two sorts."""


def top_k(device: Device, scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    return extreme_items(device, scores, k, skipped, 1, run)


def extreme_items(
    device: Device, scores: Embeddings, k: int, skipped: ItemLists, sign: int, run: Run
) -> tuple[Ints, Floats]:
    """The top k of the scores times a `sign`."""
    items, values, chosen = start_best(scores, k, skipped)
    if not len(chosen):
        return items, values
    scores = prepare(device, scores, run)
    memory = device.memory(run) // 8
    capacity = min(int(np.clip(memory // (4 * len(chosen)), 8 * k + 64, 64 * k + 1024)), scores.shape[1])
    best_bytes = 16 * (_room(k) + 2 * k) + 8 * len(skipped.items) // len(items)
    most_rows = min(screens.block_rows(device, scores, run), memory // max(best_bytes, 4 * capacity))
    for span in spans(len(chosen), most_rows):
        rows = span if len(chosen) == len(items) else chosen[span]  # a slice copies nothing
        own = skipped.take_rows(rows) if isinstance(rows, slice) else skipped.pick_rows(rows)
        collector = BestItems(device, scores.take_rows(rows), k, own, capacity, run, sign)
        items[rows], values[rows] = collector.find(run.part((span.stop - span.start) / len(chosen)))
    return items, values


def _room(k: int) -> int:
    return k + max(k, LEAST_BATCH)


class BestItems(Collector):
    def __init__(
        self, device: Device, scores: Embeddings, k: int, skipped: ItemLists, capacity: int, run: Run, sign: int = 1
    ) -> None:
        super().__init__(device, scores, run, sign)
        xp = device.xp
        rows, items = scores.shape
        self.stride = tiles.scattering_stride(items)
        self.least_tile_items = k + -k % WARP
        self._k = k
        self._best_items = xp.full((rows, _room(k)), -1, np.int64)
        self.lists = {
            "best_scores": xp.full((rows, _room(k)), -np.inf, np.float64),
            "room": _room(k),
            "k": k,
            "lengths": xp.zeros(rows, np.int32),
            "positions": xp.empty((rows, capacity), np.int32),
            "capacity": capacity,
            "skipped_starts": device.upload(skipped.starts),
            "skipped_items": device.upload(skipped.items),
        }

    def find(self, run: Run) -> list[Any]:
        """The items and their scores, on the host."""
        device = self.device
        k = self._k
        items = self.scores.shape[1]
        fitting = self.tile_memory // (tiles.bytes_per_item(device, self.scores.items) + 1)
        unscreened = max(1, min(self.least_tile_items, fitting, items))  # there is no floor yet
        self.settle(Tile.of(device, self.scores.items, slice(0, unscreened), self.stride), has_list=False)
        run.advance(unscreened / items)
        if unscreened < items:
            unavoidable = 8 * k * (1 + math.log(items / k)) + 64
            self.scan(SCREENS, unscreened, unavoidable, run.part(1 - unscreened / items))
        return fetched(self._best_items[:, :k], self.lists["best_scores"][:, :k])

    def take(self, tile: Tile, products: dict[str, Any]) -> None:
        blocks = self.scores.shape[0] * -(-tile.length // STRETCH)
        self.device.launch("list_products", blocks, stretch=STRETCH, **products, **tile.arguments, **self.lists)
        self.settle(tile, has_list=True)

    def settle(self, tile: Tile, has_list: bool) -> None:
        arguments = self.scorer | tile.arguments | self.lists
        arguments |= {"items": tile.rows, "has_list": has_list, "settled": self.settled, "best_items": self._best_items}
        self.device.launch("settle_best", self.scores.shape[0], 4, **arguments)
