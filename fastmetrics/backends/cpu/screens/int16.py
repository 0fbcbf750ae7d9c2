"""The int16 screen for ranks: exact products of 16-bit codes, at twice the rate of float32, counted while in L1.

Codes have lengths within 65,000 for a query and 32,767 for an item, so their products fit int32.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.backends.cpu.collectors.estimates import LEAST_TILE_ITEMS
from fastmetrics.backends.cpu.collectors.fold import Tally, Windows, fold_row
from fastmetrics.backends.cpu.collectors.rank_counts import RankCounts
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.vectors import convert, round_even, splat, store
from fastmetrics.backends.cpu.scores import prefetch_row
from fastmetrics.backends.cpu.screens.centring import Items, moved, padded_width, write_queries
from fastmetrics.backends.cpu.screens.codes import pack_sixteen, peaks, quantise
from fastmetrics.backends.cpu.screens.integer_products import (
    HAS_DOT_PRODUCTS,
    PANEL,
    PANELS_BYTES,
    STRIP,
    Words,
    int16_strip,
)
from fastmetrics.backends.cpu.screens.kept import ItemForm
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.bounds import INT16_PEAK
from fastmetrics.backends.screening.centring import Centred, Frame
from fastmetrics.backends.screening.policy import PROBED_ITEMS, Room, Step
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans

MAX_WIDTH = 2**14
"""Up to here, rounding lengthens codes by too little to overflow their products."""
LEAST_QUERY_PEAK = 0.505
"""A query is scaled as if it had an entry this large, which keeps its codes within their length."""


class Int16Screen:
    def __init__(self, items: Items, room: Room, run: Run) -> None:
        self.items = items
        self.bytes_per_row = (4 + 2) * padded_width(items.width)  # the row and its codes
        panel_shape = (-(-items.width // 2), PANEL)
        self._panels = ItemForm(len(items.rows), PANEL, panel_shape, np.int32, partial(write_panels, items), room, run)

    @staticmethod
    def suits(items: Items, run: Run) -> bool:
        fits = items.width <= MAX_WIDTH and 8 * PANEL * items.width <= run.thread_memory
        repays_the_queries = len(items.rows) > PROBED_ITEMS and not items.has_products
        return HAS_DOT_PRODUCTS and fits and repays_the_queries

    def scan(self, collector: RankCounts, items: slice) -> Iterator[Step]:
        queries, scaling = encode_queries(collector.scores)
        collector.begin(scaling)
        in_cache = PANELS_BYTES // (2 * padded_width(self.items.width))
        tile_items = max(1, min(collector.most_tile_items, in_cache) // PANEL) * PANEL
        products = tiles.aligned((STRIP * tile_items,), np.int32)
        for tile, panels in self._panels.tiles(items, tile_items):
            count = tile.stop - tile.start
            addends = collector.addends(tile, self.items.centred.addends[tile], np.float32)
            strip = products[: STRIP * len(panels) * PANEL].reshape(STRIP, -1)
            row = open_pairs = 0
            while row < len(scaling.gain):
                row, waiting = _fold_int16(
                    queries, row, panels, strip, tile.start, count, addends, collector.tally, collector.windows
                )
                collector.settle(tile.start, waiting)
                open_pairs += waiting
            yield Step(count, open_pairs)


class Int16Tiles(Int16Screen):
    """The same products, handed over as float32 tiles to any collector."""

    def scan(self, collector: Any, items: slice) -> Iterator[Step]:
        queries, scaling = encode_queries(collector.scores)
        collector.begin(scaling)
        rows = len(scaling.gain)
        most_rows, most_items = collector.tile_shape
        in_cache = PANELS_BYTES // (2 * padded_width(self.items.width))
        tile_items = max(1, min(most_items, max(in_cache, LEAST_TILE_ITEMS)) // PANEL) * PANEL
        tile_rows = tiles.round_up(min(most_rows, rows), STRIP)
        scratch = tiles.aligned((tile_rows * tile_items,), np.float32)

        def products(panels: Words) -> Iterator[tuple[int, Array]]:
            for span in spans(rows, tile_rows):
                own = queries[span.start : span.start + tile_rows]
                tile = scratch[: len(own) * len(panels) * PANEL].reshape(len(own), -1)
                _multiply_int16(own, panels, tile)
                yield span.start, tiles.readable(tile[: span.stop - span.start], np.float32)

        for tile, panels in self._panels.tiles(items, tile_items, probes=False):
            numbers = self.items.numbers(tile)
            yield Step(len(numbers), collector.take(numbers, self.items.centred.addends[tile], products(panels)))


def encode_queries(scores: Embeddings) -> tuple[Words, Scaling]:
    """The codes, with rows of zeros up to a whole strip."""
    queries = Centred.of(scores).queries
    rows = len(scores.queries)
    unit = write_queries(scores, tiles.aligned((rows, padded_width(scores.width)), np.float32))
    scales = INT16_PEAK / peaks(unit, LEAST_QUERY_PEAK)
    codes = tiles.aligned((tiles.round_up(rows, STRIP), unit.shape[1]), np.int16)
    misses = np.empty(rows)
    quantise(unit, scales, 0, codes, misses)
    magnitudes = np.abs(unit, out=unit).sum(axis=1)
    bound = bounds.of_int16(scores.width, misses / scales, magnitudes, queries.gain) + queries.noise
    gain = queries.gain / scales / INT16_PEAK
    return codes.view(np.int32), Scaling(gain.astype(np.float32), queries.mix.astype(np.float32), bound)


def write_panels(items: Items, positions: slice, panels: Words) -> None:
    chosen = items.at(positions)
    factors = tiles.readable(items.centred.factors[positions], np.float64)
    codes = np.zeros((16, padded_width(items.width)), np.int16)
    scale = INT16_PEAK / items.centred.radius
    _encode_items(
        *tiles.gathered(items.rows, chosen), factors, items.centred.frame, scale, codes, codes.view(np.int32), panels
    )


@kernel
def _encode_items(
    rows: Array, chosen: Ints, factors: Floats, frame: Frame, scale: float, codes: Array, words: Words, panels: Words
) -> None:
    """Move, round and pack items, sixteen at a time. `codes` is scratch for those, and `words` a view of it."""
    for place in range(len(chosen)):
        prefetch_row(rows, chosen[min(place + 2, len(chosen) - 1)])
        for column in range(0, rows.shape[1], LANES):
            scaled = moved(rows, chosen[place], column, factors[place], frame) * splat(scale, LANES)
            rounded = convert(round_even(convert(scaled, np.float32)), np.int32)
            store(codes, place % 16 * codes.shape[1] + column, convert(rounded, codes))
        if place % 16 == 15 or place == len(chosen) - 1:
            pack_sixteen(words, 0, panels, place - place % 16)


@helper
def _strip_from(queries: Words, first: int, panels: Words, panel: int) -> Any:
    top = np.uint64(first)
    six = (top, top + np.uint64(1), top + np.uint64(2), top + np.uint64(3), top + np.uint64(4), top + np.uint64(5))
    zero = np.int32(0)
    return int16_strip(queries, six, (zero, zero, zero, zero, zero, zero), panels, panel)


@kernel
def _multiply_int16(queries: Words, panels: Words, out: Array) -> None:
    """Whole strips of queries times whole panels of items -> rows x items."""
    for first in range(0, len(queries), STRIP):
        for panel in range(len(panels)):
            products = _strip_from(queries, first, panels, panel)
            for row in range(STRIP):
                store(out, (first + row) * out.shape[1] + panel * PANEL, convert(products[row], np.float32))


@kernel
def _fold_int16(
    queries: Words,
    first_row: int,
    panels: Words,
    strip: Words,
    first_item: int,
    count: int,
    addends: Array,
    tally: Tally,
    windows: Windows,
) -> tuple[int, int]:
    """Multiply and count strips of queries until one could overfill `pending`; return the next row and pairs pending.

    `strip` is scratch for six rows of products, which are counted while they are in L1.
    """
    rows = len(windows.gain)
    waiting = 0
    for first in range(first_row, rows, STRIP):
        if waiting + STRIP * count > tally.pending.shape[1]:
            return first, waiting
        for panel in range(len(panels)):
            products = _strip_from(queries, first, panels, panel)
            for row in range(STRIP):
                store(strip, row * strip.shape[1] + panel * PANEL, products[row])
        for row in range(min(STRIP, rows - first)):
            waiting = fold_row(strip, row, count, first + row, first_item, addends, tally, windows, waiting)
    return rows, waiting
