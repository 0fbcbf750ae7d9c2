"""The float screens: BLAS products of `centring`'s unit vectors. They run on any processor, and for any job."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.terms import Terms
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.screens.centring import Items, padded_width, write_queries
from fastmetrics.backends.cpu.screens.kept import ItemForm
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Room, Step
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans


class TileCollector(Protocol):
    scores: Embeddings
    tile_shape: tuple[int, int]
    """The most rows and items that it takes at once."""

    def begin(self, terms: Terms) -> None:
        """The tiles from now on are in these terms."""

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        """Take some items' products, as tiles with their first rows, and return how many pairs were open."""


class FloatScreen:
    dtype: type[np.floating[Any]]

    def __init__(self, items: Items, room: Room, run: Run) -> None:
        self.items = items
        self.bytes_per_row = padded_width(items.width) * np.dtype(self.dtype).itemsize
        self._moved = ItemForm(len(items.rows), 1, (padded_width(items.width),), self.dtype, items.write, room, run)

    @staticmethod
    def suits(items: Items, run: Run) -> bool:
        return True

    def scan(self, collector: TileCollector, items: slice) -> Iterator[Step]:
        scores = collector.scores
        rows = len(scores.queries)
        tile_rows, tile_items = collector.tile_shape
        queries = write_queries(scores, tiles.aligned((rows, padded_width(scores.width)), self.dtype))
        scratch = tiles.aligned((min(tile_rows, rows) * tile_items,), self.dtype)

        def products(moved: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
            for span in spans(rows, tile_rows):
                tile = scratch[: (span.stop - span.start) * len(moved)].reshape(-1, len(moved))
                np.matmul(queries[span, : scores.width], moved[:, : scores.width].T, out=tile)
                yield span.start, tiles.readable(tile, self.dtype)

        collector.begin(self.terms(scores))
        for positions, moved in self._moved.tiles(items, tile_items):
            numbers = self.items.numbers(positions)
            yield Step(len(numbers), collector.take(numbers, self.items.centred.addends[numbers], products(moved)))

    @classmethod
    def terms(cls, scores: Embeddings) -> Terms:
        queries = Centred.of(scores).queries
        bound = bounds.of_floats(scores.width, cls.dtype, queries.gain) + queries.noise
        return Terms(queries.gain.astype(cls.dtype), queries.mix.astype(cls.dtype), bound)


class Float32Screen(FloatScreen):
    dtype = np.float32

    @staticmethod
    def suits(items: Items, run: Run) -> bool:
        return not items.has_products


class Float64Screen(FloatScreen):
    dtype = np.float64
