"""Collecting, for a block of rows, how many items stand before each of their targets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors import fold
from fastmetrics.backends.cpu.collectors.fold import Tally, Windows
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import ItemLists, Matrix, TrueScores
from fastmetrics.primitives.run import Run

ADDENDS_STEP = 64
"""Addends are padded to a multiple of any screen's panel, and of any vector."""
ROWS_PENDING = 12
"""The rows of a tile, two of any screen's strips, that can be open at once before they must be settled."""


class RankCounts:
    PROBES = True
    BYTES_PER_TARGET = 64
    """Its counts and its window, and the making of that."""
    BYTES_PER_TILE_ITEM = 56 * (ROWS_PENDING + 2)
    """Its pending pairs, and their true scores."""

    windows: Windows

    def __init__(
        self,
        scores: Any,
        targets: ItemLists,
        target_scores: TrueScores,
        skipped: ItemLists,
        removed: Ints | None,
        tile_shape: tuple[int, int],
        run: Run,
    ) -> None:
        """Each row's `targets` come best first."""
        self.scores = scores
        self.tile_shape = tile_shape
        self.target_scores = target_scores
        self.most_tile_items = tile_items = max(tile_shape[1], ADDENDS_STEP)
        self.tally = Tally.start(targets, skipped, ROWS_PENDING * min(tile_items, 2**12) + 2 * tile_items)
        self._targets = targets
        self._removed = removed
        self._scorer = PairScorer(scores, run)
        if not isinstance(scores, Matrix):
            self._middles = Centred.of(scores).queries.as_y(target_scores, targets.lengths)

    def begin(self, scaling: Scaling) -> None:
        # A bound this wide decides nothing, and capping it keeps infinity minus infinity out of the windows.
        bound = np.repeat(np.where(scaling.bound < 4, scaling.bound, np.inf), self._targets.lengths)
        low = np.subtract(self._middles, bound, out=np.empty(len(bound), np.float32))
        high = np.add(self._middles, bound, out=np.empty(len(bound), np.float32))
        self.windows = Windows(low, high, scaling.gain, scaling.mix, False)

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        items = slice(int(numbers[0]), int(numbers[-1]) + 1)  # the screens for ranks keep the items' own order
        padded = self.addends(items, addends, self.windows.gain.dtype)
        return sum(self.fold(tile, first_row, items.start, padded) for first_row, tile in products)

    def addends(self, items: slice, values: Floats | float, dtype: Any) -> NDArray[Any]:
        """What `fold_row` takes for a tile of `items`."""
        count = items.stop - items.start
        addends = np.full((2, tiles.round_up(count, ADDENDS_STEP)), np.nan, dtype)
        addends[:, :count] = values
        if self._removed is not None:
            first, stop = np.searchsorted(self._removed, (items.start, items.stop))
            addends[:, self._removed[first:stop] - items.start] = np.nan
        return addends

    def fold(self, tile: Array, first_row: int, first_item: int, addends: Array) -> int:
        """Count a whole tile, and return how many pairs had to be settled."""
        settled = 0
        while len(tile):
            done, waiting = fold.fold_tile(tile, first_row, first_item, addends, self.tally, self.windows)
            if waiting == fold.NAN_FOUND:
                raise self._first_nan_error(first_row + done)
            self.settle(first_item, waiting)
            tile = tile[done:]
            first_row += done
            settled += waiting
        return settled

    def settle(self, first_item: int, waiting: int) -> None:
        if waiting:
            pending = self.tally.pending[:, :waiting]
            true_scores = self._scorer(pending[fold.ROW], pending[fold.COLUMN] + first_item)
            fold.place(true_scores, first_item, self.target_scores, self.tally)

    def counts(self) -> Ints:
        changes = self.tally.changes[:, :-1]
        for kind in changes:
            if kind.any():
                np.cumsum(kind, out=kind)
        return changes

    def _first_nan_error(self, row: int) -> ValueError:
        """An earlier row may have NaN in columns that have not been reached."""
        assert isinstance(self.scores, Matrix)
        values = self.scores.values
        return self.scores.nan_error(next(at for at in range(row + 1) if np.isnan(np.asarray(values[at])).any()))
