"""The float screens: BLAS products of `centring`'s unit vectors. They run on any processor, and for any job."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.scaling import Scaling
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
    PROBES: bool
    """Whether a short first tile shows it how many pairs will be open."""

    def begin(self, scaling: Scaling) -> None:
        """The tiles from now on are read with this scaling."""

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        """Take some items' products, as tiles with their first rows, and return how many pairs were open.

        A tile may have more columns than there are items.
        """


PARTED_PRODUCTS = 2**17
"""A tile and the part that is added to it stay in cache."""


def multiply(queries: NDArray[Any], items: NDArray[Any], part_columns: int, out: NDArray[Any]) -> None:
    """``out = queries @ items.T``, as a sum of products of so many columns at a time."""
    np.matmul(queries[:, :part_columns], items[:, :part_columns].T, out=out)
    if queries.shape[1] > part_columns:
        more = np.empty(out.shape, out.dtype)
        for columns in spans(queries.shape[1], part_columns, part_columns):
            out += np.matmul(queries[:, columns], items[:, columns].T, out=more)


def depth_of(width: int, part_columns: int) -> int:
    """Of `multiply`. BLAS may add a part's terms in any order, so only shorter parts make the bound tighter."""
    return min(width, part_columns) + (width - 1) // part_columns


class FloatScreen:
    dtype: type[np.floating[Any]]
    part_columns = 2**62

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
        if scores.width > self.part_columns:
            tile_rows = max(1, min(tile_rows // 2, PARTED_PRODUCTS // tile_items))
        queries = write_queries(scores, tiles.aligned((rows, padded_width(scores.width)), self.dtype))
        scratch = tiles.aligned((min(tile_rows, rows) * tile_items,), self.dtype)

        def products(moved: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
            for span in spans(rows, tile_rows):
                tile = scratch[: (span.stop - span.start) * len(moved)].reshape(-1, len(moved))
                multiply(queries[span, : scores.width], moved[:, : scores.width], self.part_columns, tile)
                yield span.start, tiles.readable(tile, self.dtype)

        collector.begin(self.scaling(scores))
        for positions, moved in self._moved.tiles(items, tile_items, probes=collector.PROBES):
            numbers = self.items.numbers(positions)
            yield Step(len(numbers), collector.take(numbers, self.items.centred.addends[numbers], products(moved)))

    @classmethod
    def scaling(cls, scores: Embeddings) -> Scaling:
        queries = Centred.of(scores).queries
        bound = bounds.of_floats(depth_of(scores.width, cls.part_columns), cls.dtype, queries.gain) + queries.noise
        return Scaling(queries.gain.astype(cls.dtype), queries.mix.astype(cls.dtype), bound)


class Float32Screen(FloatScreen):
    dtype = np.float32
    part_columns = 512

    @staticmethod
    def suits(items: Items, run: Run) -> bool:
        return not items.has_products


class FineFloat32Screen(Float32Screen):
    """A tenth slower, and up to four times finer."""

    part_columns = 128


class Float64Screen(FloatScreen):
    dtype = np.float64
