"""A screen's form of the items: made once a call where there is room to keep it, else for each tile."""

import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.screening.policy import Room, probing_tiles
from fastmetrics.primitives.run import Run, spans


class ItemForm:
    """An array whose first axis counts *units* of `unit_items` items. Tiles must start on a unit.

    ``write(positions, out)`` fills the first units of `out`. It may take `SCRATCH_BYTES` for each byte of them.
    """

    SCRATCH_BYTES = 8

    def __init__(
        self,
        count: int,
        unit_items: int,
        unit_shape: tuple[int, ...],
        dtype: DTypeLike,
        write: Callable[[slice, NDArray[Any]], Any],
        room: Room,
        run: Run,
    ) -> None:
        self._count = count
        self._unit_items = unit_items
        self._unit_shape = unit_shape
        self._dtype = dtype
        self._write = write
        self._unit_bytes = math.prod(unit_shape) * np.dtype(dtype).itemsize
        self._is_kept = room.claim(self._units(count) * self._unit_bytes)
        self._run = run
        self._whole: NDArray[Any] | None = None
        self._lock = threading.Lock()

    def tiles(self, items: slice, tile_items: int, *, probes: bool = True) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Each tile's positions and units. The next tile may overwrite those.

        A first one that `probes` is made on the spot: a screen that gives way after it has prepared no more.
        """
        scratch = self._blank(min(tile_items, items.stop - items.start))
        for tile in probing_tiles(items, tile_items) if probes else spans(items.stop, tile_items, items.start):
            if self._whole is not None or (self._is_kept and (tile.start > items.start or not probes)):
                yield tile, self._all()[tile.start // self._unit_items : self._units(tile.stop)]
            else:
                self._write(tile, scratch)
                yield tile, scratch[: self._units(tile.stop - tile.start)]

    def _all(self) -> NDArray[Any]:
        """The first thread to ask has all threads' worth of help, while the others wait."""
        with self._lock:
            if self._whole is None:
                whole = self._blank(self._count)
                task_bytes = min(2**19, self._run.thread_memory // (4 * self.SCRATCH_BYTES))
                tasks = spans(self._count, max(1, task_bytes // self._unit_bytes) * self._unit_items)
                run_tasks(lambda part: self._fill(whole, part), list(tasks), self._run)
                self._whole = whole
            return self._whole

    def _fill(self, whole: NDArray[Any], part: slice) -> None:
        self._write(part, whole[part.start // self._unit_items :])

    def _blank(self, items: int) -> NDArray[Any]:
        return tiles.aligned((self._units(items), *self._unit_shape), self._dtype)

    def _units(self, items: int) -> int:
        return -(-items // self._unit_items)
