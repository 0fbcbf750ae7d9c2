"""Cheap products of `centring`'s unit vectors, each with a proven bound on its error in y."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.screens.centring import Centred, CentredQueries
from fastmetrics.backends.cpu.screens.integer_products import PANEL, STRIP, pack, peaks, quantise
from fastmetrics.core.arrays import Floats
from fastmetrics.primitives.run import spans

INT16_PEAK = 32767
MAX_INT16_WIDTH = 2**14


class FloatScreen:
    """BLAS in float32 or float64.

    In any order, with or without fused multiply-add, a sum of d products of rounded unit vectors is off by at most
    (d + 2) u / (1 - (d + 2) u), where u is the unit roundoff; 1.1 covers the divisor up to the widest embedding.
    Gain, mix, addend and their sum take, with the centring, at most 24 u more. Underflow is far below u, as y is of
    order 1.
    """

    def __init__(self, centred: Centred, queries: CentredQueries, dtype: Any, tile_shape: tuple[int, int]) -> None:
        self._centred, self._tile_rows = centred, min(tile_shape[0], len(queries.gain))
        self._queries = queries.write(tiles.aligned((len(queries.gain), centred.padded_width), dtype))
        self._items = tiles.aligned((tile_shape[1], centred.padded_width), dtype)
        self._products = tiles.aligned((self._tile_rows * tile_shape[1],), dtype)
        roundoff = float(np.finfo(dtype).eps) / 2
        self.gain, self.mix = queries.gain.astype(dtype), queries.mix.astype(dtype)
        self.bound: Floats = (1.1 * (centred.width + 2) * queries.gain + 24) * roundoff + queries.noise

    def products(self, items: slice) -> Iterator[tuple[int, NDArray[Any]]]:
        """The first row and the products of each tile of rows x `items`; the next tile overwrites it."""
        width = self._centred.width
        moved = self._centred.write_items(np.arange(items.start, items.stop), self._items)
        for rows in spans(len(self._queries), self._tile_rows):
            queries = self._queries[rows, :width]
            tile = self._products[: len(queries) * len(moved)].reshape(len(queries), len(moved))
            yield rows.start, tiles.readable(np.matmul(queries, moved[:, :width].T, out=tile), tile.dtype)


class Int16Screen:
    """Exact integer products of 16-bit codes, at twice the rate of float32.

    With A' and B' the decoded vectors, ``|A.B - A'.B'| <= |A - A'| |B| + sum|A'| max|B - B'|``: the first factor is
    measured, and the last is half a step. Codes have lengths within 65,000 and 32,767, so their products fit int32.
    """

    def __init__(self, centred: Centred, queries: CentredQueries, tile_items: int) -> None:
        rows, width = len(queries.gain), centred.padded_width
        unit = queries.write(tiles.aligned((rows, width), np.float32))
        scales = INT16_PEAK / peaks(unit, 0.505)
        codes, misses = tiles.aligned((tiles.round_up(rows, STRIP), width), np.int16), np.empty(rows)
        quantise(unit, scales, 0, codes, misses)
        misses = 1.01 * misses / scales
        reach = 1.01 * np.abs(unit, out=unit).sum(axis=1) + np.sqrt(centred.width) * misses
        self.gain = (queries.gain / scales / INT16_PEAK).astype(np.float32)
        self.mix = queries.mix.astype(np.float32)
        self.bound: Floats = (misses + reach * 0.5 / INT16_PEAK) * queries.gain + 16 * 2.0**-24 + queries.noise

        self._centred, self.queries = centred, codes.view(np.int32)
        self._items = tiles.aligned((tile_items, width), np.float32)
        self._codes = tiles.aligned((tile_items, width), np.int16)
        self._panels = tiles.aligned((-(-tile_items // PANEL), (centred.width + 1) // 2, PANEL), np.int32)

    def panels(self, items: slice) -> NDArray[np.int32]:
        """The packed codes of `items`; the next call overwrites them."""
        count = items.stop - items.start
        moved = self._centred.write_items(np.arange(items.start, items.stop), self._items)
        quantise(moved, np.full(count, INT16_PEAK, np.float32), 0, self._codes, np.empty(count))
        pack(self._codes[:count].view(np.int32), self._panels)
        return self._panels[: -(-count // PANEL)]
