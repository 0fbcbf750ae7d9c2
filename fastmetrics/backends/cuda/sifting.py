"""Sifting, for a block of rows and a tile of items at a time."""

from typing import Any

import numpy as np

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.screens import Collector
from fastmetrics.backends.cuda.sides import of_items, of_rows
from fastmetrics.backends.cuda.tallies import SCREENS
from fastmetrics.backends.cuda.tensor_cores import GROUP
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.core.arrays import Ints, fetched
from fastmetrics.primitives.matching import Labels
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans
from fastmetrics.primitives.sifting import Bands, Keep

TRIANGLE_BLOCKS = 8
"""Half of each block's square on the diagonal is multiplied in vain."""
LEAST_BLOCK_ROWS = 2048
MAX_KEPT = 2**22
"""Between two transfers. A block with more is done again in parts."""


def sift(
    device: Device, scores: Embeddings, labels: Labels, bands: Bands, first_item: int | None, keep: Keep, run: Run
) -> Ints:
    rows, items = scores.shape
    counts = np.zeros((2, len(bands.low)), np.int64)
    if not rows or not items:
        return counts
    scores = prepare(device, scores, run)
    capacity = max(min(device.memory(run) // 128, MAX_KEPT, rows * items), items)
    most_rows = screens.block_rows(device, scores, run)
    if first_item is not None:
        most_rows = min(most_rows, max(LEAST_BLOCK_ROWS, -(-rows // TRIANGLE_BLOCKS)))
    blocks = list(spans(rows, most_rows))
    while blocks:
        block = blocks.pop()
        length = block.stop - block.start
        own_item = None if first_item is None else first_item + block.start
        sieve = Sieve(device, scores.take_rows(block), labels.take_rows(block), bands, own_item, capacity, run)
        sieve.scan(SCREENS, own_item or 0, 64, run.part(0))
        own_counts, (kept,) = fetched(sieve.arguments["counts"], sieve.arguments["kept"])
        if kept > capacity:
            blocks += spans(block.stop, length * capacity // (2 * int(kept)), block.start)
            continue
        counts += own_counts.view(np.int64)
        kept_scores, kinds = fetched(*(sieve.arguments[name][: int(kept)] for name in ("kept_scores", "kept_kinds")))
        keep(kept_scores, kinds.astype(bool))
        run.advance(length / rows)
    return counts


class Sieve(Collector):
    def __init__(
        self,
        device: Device,
        scores: Embeddings,
        labels: Labels,
        bands: Bands,
        own_item: int | None,
        capacity: int,
        run: Run,
    ) -> None:
        super().__init__(device, scores, run)
        xp = device.xp
        rows, items = scores.shape
        self.least_tile_items = max(GROUP, items // 64)
        self.arguments = {
            "own_item": -rows if own_item is None else own_item,
            **of_rows(device, labels),
            **of_items(device, labels),
            "low": device.upload(bands.low),
            "high": device.upload(bands.high),
            "bands": len(bands.low),
            "counts": xp.zeros((2, len(bands.low)), np.uint64),
            "kept": xp.zeros(1, np.uint64),
            "kept_scores": xp.empty(capacity, np.float64),
            "kept_kinds": xp.empty(capacity, np.uint8),
            "capacity": capacity,
        }

    def take(self, tile: Tile, products: dict[str, Any]) -> None:
        self.launch_on_stretches("sift_products", 2 * 4 * self.arguments["bands"], tile, self.arguments | products)
