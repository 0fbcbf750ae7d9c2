"""Collecting the best k items of a block of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors import shortlists
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.collectors.shortlists import OFFERED, WAITING, Shortlists
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.cpu.sorting import SORTED_BYTES, Sorted
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run

LEAST_SELECTED = 6
"""For a smaller k, offering costs less."""


class BestItems:
    """The rows' shortlists, and the best of what has been settled from them."""

    PROBES = False

    def __init__(
        self,
        scores: Embeddings,
        best: tuple[Ints, Floats],
        skipped: ItemLists,
        tile_items: int,
        group_items: int,
        run: Run,
    ) -> None:
        """`best` has the rows x k items so far and their true scores, and changes in place.

        Between two settlings come at most a tile of products, or a group of items that a screen offers itself.
        """
        rows, k = best[0].shape
        self.scores = scores
        self.tile_shape = (rows, tile_items)
        self.lists = Shortlists.start(k, skipped, max(tile_items, group_items))
        self._best = best
        self._scorer = PairScorer(scores, run)
        self._joined = Sorted.empty(_merged_length(k), np.float64)
        self._ordered = Sorted.empty(_merged_length(k), np.float64)
        self._buckets = np.empty(2 * _merged_length(k), np.int64)
        queries = Centred.of(scores).queries
        self._units = queries.offset, queries.scale
        shortlists.raise_floors(*best, *self._units, self.lists.lowers)

    @staticmethod
    def fixed_bytes(k: int) -> int:
        return (2 * SORTED_BYTES + 16) * _merged_length(k)

    @staticmethod
    def bytes_per_row(k: int, scores: Embeddings, tile_items: int) -> int:
        best = 16 * k
        products = 3 * 8 * tile_items  # and their selection
        return best + products + Shortlists.bytes_per_row(k, tile_items) + PairScorer.bytes_per_row(scores)

    def begin(self, scaling: Scaling) -> None:
        self._scaling = scaling

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        padded = np.full(tiles.round_up(len(numbers), shortlists.STEP), np.nan, self._scaling.gain.dtype)
        padded[: len(numbers)] = addends
        for first_row, tile in products:
            is_in_heaps = self._select_floors(first_row, tile, addends)
            shortlists.scan_tile(tile, first_row, numbers, padded, *self._scaling, is_in_heaps, self.lists)
        return self.settle()

    def settle(self) -> int:
        """Settle the pending pairs, and return how many have been offered since the last time."""
        waiting = self.lists.meter[WAITING]
        offered = self.lists.meter[OFFERED]
        if waiting:
            true_scores = self._scorer(*self.lists.pending[:, :waiting])
            shortlists.merge(self.lists.pending, true_scores, *self._best, self._joined, self._ordered, self._buckets)
            shortlists.raise_floors(*self._best, *self._units, self.lists.lowers)
        self.lists.meter[:] = 0
        return int(offered)

    def _select_floors(self, first_row: int, tile: NDArray[Any], addends: Floats) -> bool:
        """Rows without a floor would offer item after item, so their heaps are made at once from a tile's best.

        As many of the very best are passed over as a row has skipped items. Returns whether this was done.
        """
        rows = slice(first_row, first_row + len(tile))
        heaps = self.lists.lowers[rows, :-1]
        k = heaps.shape[1]
        if k < LEAST_SELECTED or heaps[:, 0].min() > -np.inf:
            return False
        place = tile.shape[1] - k - int(self.lists.skipped.lengths[rows].max())
        if place < 0:
            return False
        gain, mix, bound = (term[rows, None] for term in self._scaling)
        y = tile * gain
        if mix.any():
            y += mix * addends.astype(y.dtype)
        y.partition(place, axis=1)
        rising = np.sort(y[:, place:], axis=1)[:, :k]  # a rising list is a heap
        with np.errstate(over="ignore"):  # a huge bound gives no floor
            heaps[:] = np.maximum((rising - bound).astype(np.float32), heaps[:, :1])
        return True

    def finish(self) -> tuple[Ints, Floats]:
        shortlists.spill_all(self.lists)
        self.settle()
        return self._best


def _merged_length(k: int) -> int:
    return k + Shortlists.room(k)
