"""Counting the competitors before a block's targets, as the changes of ``ranks.cu``."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.screens import STRETCH, Collector
from fastmetrics.backends.cuda.tensor_cores import GROUP, SlicedScreen
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.core.arrays import Array, fetched
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Scores
from fastmetrics.primitives.run import Run, spans

SCREENS = {"int8": SlicedScreen, **screens.FLOATS}
MAX_SHARED_TARGETS = 2048


class Targets(NamedTuple):
    """On the device. Row r has the entries from ``starts[r]`` to ``stops[r]``, best first."""

    starts: Array
    stops: Array
    keys: Array
    items: Array
    longest: int


class Tally:
    """An item competes unless its label is negative or is the row's, or the row has `skipped` it."""

    def __init__(self, device: Device, targets: Targets, row_labels: Array, item_labels: Array, skipped: ItemLists):
        rows = len(targets.starts)
        self.changes = device.xp.zeros((3, len(targets.keys)), np.uint64)
        self._device = device
        self._nan_row = device.xp.full(1, rows, np.int64)
        self._arguments = {
            "starts": targets.starts,
            "stops": targets.stops,
            "target_keys": targets.keys,
            "target_items": targets.items,
            "entries": len(targets.keys),
            "shared_targets": min(MAX_SHARED_TARGETS, targets.longest),
            "skipped_starts": device.upload(skipped.starts),
            "skipped_items": device.upload(skipped.items),
            "row_labels": row_labels,
            "item_labels": item_labels,
            "changes": self.changes,
        }
        self._shared_bytes = 12 * self._arguments["shared_targets"]

    def count(self, scores: Scores, run: Run) -> None:
        if isinstance(scores, Matrix):
            self._count_matrix(scores, run)
        elif scores.shape[1]:
            _RankCounts(self._device, scores, self._arguments, self._shared_bytes, run).scan(SCREENS, 0, 0, run)

    def fetch(self, scores: Scores, *wanted: Array) -> list[NDArray[Any]]:
        """The `wanted` arrays on the host, unless the scores had NaN."""
        (nan_row,), *found = fetched(self._nan_row, *wanted)
        if isinstance(scores, Matrix) and nan_row < scores.shape[0]:
            raise scores.nan_error(int(nan_row))
        return found

    def _count_matrix(self, matrix: Matrix, run: Run) -> None:
        device = self._device
        rows, items = matrix.shape
        for span in spans(items, items if rows > 1 else min(MAX_TILE_ELEMENTS, device.memory(run) // 32)):
            tile = device.stored(matrix.values[:, span], exactly=True)
            reading = {"tile": tile, "invert": matrix.lower_is_better, "first_nan_row": self._nan_row}
            place = {"first_item": span.start, "columns": tile.shape[1], "stretch": STRETCH}
            blocks = rows * -(-tile.shape[1] // STRETCH)
            device.launch("count_matrix", blocks, self._shared_bytes, **reading, **place, **self._arguments)
        run.advance(1)


class _RankCounts(Collector):
    def __init__(self, device: Device, scores: Embeddings, arguments: dict[str, Any], shared_bytes: int, run: Run):
        super().__init__(device, scores, run)
        self.least_tile_items = max(GROUP, scores.shape[1] // 64)
        self._arguments = arguments
        self._shared_bytes = shared_bytes

    def take(self, tile: Tile, products: dict[str, Any]) -> None:
        self.launch_on_stretches("count_screened", self._shared_bytes, tile, self._arguments | products)
