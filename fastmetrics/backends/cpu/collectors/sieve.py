"""Collecting how the pairs of a block of rows fall among bands of scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.estimates import Estimates, estimated, padded
from fastmetrics.backends.cpu.collectors.matches import NEITHER, Sides, kinds_of
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.vectors import bits, lowest_bit, splat, store
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.sifting import Bands, Keep

ROW, ITEM, KIND = range(3)


class Sieve:
    PROBES = False
    BYTES_PER_PAIR = 8 + 3 * 8 + PairScorer.BYTES_PER_PAIR + 16
    """Its product and, if it is open, its listing, its true score and what is kept."""

    def __init__(
        self,
        scores: Embeddings,
        first_row: int,
        own_item: int | None,
        job: tuple[Sides, Bands, Keep],
        tile_shape: tuple[int, int],
        run: Run,
    ) -> None:
        """Its rows start at `first_row` of the sides. That row is the item `own_item`, if the rows are items."""
        self.scores = scores
        self.tile_shape = tile_shape
        self._first_row = first_row
        self._own_item = -len(scores.queries) if own_item is None else own_item
        self._sides, self._bands, self._keep = job
        self._scorer = PairScorer(scores, run)
        self._pending = np.empty((3, 0), np.int64)
        self._lanes = np.empty(LANES), np.empty(LANES, np.int32)
        self.counts = np.zeros((2, len(self._bands.low)), np.int64)

    def begin(self, scaling: Scaling) -> None:
        self._estimates = Estimates.of(scaling, self.scores)

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        addends = padded(addends)
        settled = 0
        for first_row, tile in products:
            if self._pending.shape[1] < tile.size:
                self._pending = np.empty((3, tile.size), np.int64)
            place = first_row, self._first_row, self._own_item, int(numbers[0]), len(numbers)
            job = self._estimates, self._sides, self._bands, self.counts, self._pending, self._lanes
            if waiting := _sift_tile(tile, addends, *place, *job):
                rows, items, kinds = self._pending[:, :waiting]
                true_scores = self._scorer(rows, items)
                is_inside = np.empty(waiting, bool)
                _place(true_scores, kinds, self._bands, self.counts, is_inside)
                self._keep(true_scores[is_inside], kinds[is_inside].astype(bool))
            settled += waiting
        return settled


@helper
def _last_band_from(bands: Bands, score: float) -> int:
    """The last one whose low end is not above the score, or -1."""
    band = len(bands.low) - 1
    if len(bands.low) <= 8:  # most scores are just above the first, and counting takes no branch
        for other in range(len(bands.low)):
            band -= bands.low[other] > score
        return band
    first = -1
    while first < band:
        middle = (first + band + 1) >> 1
        first, band = (middle, band) if bands.low[middle] <= score else (first, middle - 1)
    return band


@kernel
def _sift_tile(
    tile: Array,
    addends: Floats,
    first_row: int,
    sides_row: int,
    own_item: int,
    first_item: int,
    count: int,
    estimates: Estimates,
    sides: Sides,
    bands: Bands,
    counts: Ints,
    pending: Ints,
    lanes: Any,
) -> int:
    """Count the pairs of a rows x `count` tile whose bounds lie between two bands; list the rest, and return how many.

    A pair whose upper bound is below every band is in neither. One whose upper bound reaches a band, and no later one,
    is surely above that band if its lower bound is.
    """
    scores, kinds = lanes
    waiting = 0
    for tile_row in range(len(tile)):
        row = first_row + tile_row
        if sides.row_labels[sides_row + row] < 0:
            continue
        gain, mix, offset, bound = estimates.gain[row], estimates.mix[row], estimates.offset[row], estimates.bound[row]
        for column in range(0, count, LANES):
            estimate = estimated(tile, tile_row, column, addends, gain, mix, offset)
            reached = bits(estimate + splat(bound, LANES) >= splat(bands.low[0], LANES))
            if not reached:
                continue
            store(scores, 0, estimate)
            store(kinds, 0, kinds_of(sides, sides_row + row, first_item + column, count - column))
            while reached:
                lane = np.uint64(lowest_bit(reached))
                item = first_item + column + lowest_bit(reached)
                reached &= reached - 1
                if kinds[lane] == NEITHER or item <= own_item + row:
                    continue
                band = _last_band_from(bands, scores[lane] + bound)
                if scores[lane] - bound > bands.high[band]:
                    counts[kinds[lane], band] += 1
                else:
                    pending[ROW, waiting] = row
                    pending[ITEM, waiting] = item
                    pending[KIND, waiting] = kinds[lane]
                    waiting += 1
    return waiting


@kernel
def _place(true_scores: Floats, kinds: Ints, bands: Bands, counts: Ints, is_inside: NDArray[np.bool_]) -> None:
    """Count each settled pair that is above a band, and mark each that is in one."""
    for pair in range(len(true_scores)):
        band = _last_band_from(bands, true_scores[pair])
        is_inside[pair] = band >= 0 and true_scores[pair] <= bands.high[band]
        if band >= 0 and not is_inside[pair]:
            counts[kinds[pair], band] += 1
