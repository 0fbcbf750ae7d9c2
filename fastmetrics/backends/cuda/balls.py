"""Balls, for a block of rows and a tile of items at a time."""

from typing import Any

import numpy as np

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.screens import Collector
from fastmetrics.backends.cuda.tallies import SCREENS
from fastmetrics.backends.cuda.tensor_cores import GROUP
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.core.arrays import Array, fetched
from fastmetrics.primitives.balls import Balls, Inside
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans


def count_inside(device: Device, scores: Embeddings, balls: Balls, run: Run) -> Inside:
    xp = device.xp
    rows, items = scores.shape
    scores = prepare(device, scores, run)
    of_items = {
        "item_floors": device.upload(balls.item_floors),
        "item_weights": device.upload(balls.item_weights),
        "item_flags": xp.zeros(items, np.int64),
    }
    of_rows = {
        "row_floors": device.upload(balls.row_floors),
        "weights": xp.zeros(rows, np.uint64),
        "row_flags": xp.zeros(rows, np.int64),
    }
    for block in spans(rows, screens.block_rows(device, scores, run)):
        own = {name: values[block] for name, values in of_rows.items()}
        members = Members(device, scores.take_rows(block), own | of_items, run)
        members.scan(SCREENS, 0, 16, run.part((block.stop - block.start) / rows))
    weights, item_flags, row_flags = fetched(of_rows["weights"], of_items["item_flags"], of_rows["row_flags"])
    return Inside(weights.view(np.int64), item_flags != 0, row_flags != 0)


class Members(Collector):
    def __init__(self, device: Device, scores: Embeddings, arguments: dict[str, Array], run: Run) -> None:
        super().__init__(device, scores, run)
        self.least_tile_items = max(GROUP, scores.shape[1] // 64)
        self._arguments = arguments

    def take(self, tile: Tile, products: dict[str, Any]) -> None:
        self.launch_on_stretches("count_inside", 0, tile, self._arguments | products)
