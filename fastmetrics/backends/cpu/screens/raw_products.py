"""The raw product screen: float32 products made in the pass that measures the items' norms.

For a few queries that pass is most of a call, and preparing the items would cost several more. So the items are
multiplied as they are, by queries of length 1, and under cosine are divided by their norms afterwards.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.runtime.vectors import (
    convert,
    decode,
    load,
    load_up_to,
    multiply_add,
    prefetch,
    splat,
    total,
)
from fastmetrics.backends.cpu.scores import as_floats, measure_norms, norms, true_sum
from fastmetrics.backends.cpu.screens.centring import SAFE_NORMS, Items, unit_rows
from fastmetrics.backends.cpu.screens.floats import Float32Screen, TileCollector, depth_of, multiply
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Room, Step
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings, Metric, Products
from fastmetrics.primitives.run import Run, spans

Values = NDArray[np.float32]
STEP = 16
PART_COLUMNS = Float32Screen.part_columns
MOST_FUSED_ROWS = 9
LEAST_FUSED_WIDTH = 16
"""For more rows or narrower ones, BLAS on a tile that is still in cache beats one kernel for both jobs."""
BYTES_AHEAD = 2048
BLOCK_ELEMENTS = 2**18


def norms_and_products(
    items: Array, queries: Array, query_norms: Floats, metric: Metric, run: Run
) -> tuple[Floats, Products | None]:
    rows = len(queries)
    count, width = items.shape
    if not costs.raw_products_pay(rows, count, width) or 4 * rows * (count + 4 * width) > run.host_memory // 2:
        return norms(items, run), None
    if not np.isfinite(query_norms).all():  # the call is about to be refused
        return norms(items, run), None
    item_norms = np.empty(count)
    products = np.empty((rows, count), np.float32)
    is_fused = rows <= MOST_FUSED_ROWS and width >= LEAST_FUSED_WIDTH

    def by_items(unit: Values, span: slice) -> None:
        tile = items[span] if tiles.in_place(items) else as_floats(items[span], tiles.float_type(items))
        if is_fused:
            _measure_and_multiply(tiles.stored(tile), unit, span.start, item_norms, products)
        else:
            measure_norms(tiles.stored(tile), item_norms[span])
        with np.errstate(all="ignore"):  # such items are refused, or are not safe
            if not is_fused:
                multiply(unit[:, :width], as_floats(tile, np.float32), PART_COLUMNS, products[:, span])
            if metric == "cosine":
                products[:, span] *= (1 / item_norms[span]).astype(np.float32)

    run = costs.with_useful_threads(run, costs.raw_products(rows, count, width))
    if rows > count and Multiplier.bytes_for(items) <= run.host_memory // 4:
        return _by_rows(items, queries, query_norms, metric, products, run)
    tasks = tiles.streaming_spans(items.shape, run, copied=not (is_fused and tiles.in_place(items)))
    if len(tasks) < run.threads:
        tasks = list(spans(count, -(-count // run.threads)))
    with blas_threads(1):
        run_tasks(partial(by_items, unit_rows(queries, query_norms, STEP)), tasks, run)
    if not are_safe(item_norms, metric):
        return item_norms, None
    depth = -(-width // STEP) + STEP.bit_length() if is_fused else depth_of(width, PART_COLUMNS)
    return item_norms, Products(products, depth)


def _by_rows(
    items: Array, queries: Array, query_norms: Floats, metric: Metric, out: Values, run: Run
) -> tuple[Floats, Products | None]:
    """Where the items are the fewer, every thread reads all of them."""
    item_norms = norms(items, run)
    if not are_safe(item_norms, metric):
        return item_norms, None
    multiplier = Multiplier(items, item_norms, metric)
    blocks = tiles.even_blocks(len(queries), multiplier.most_rows(run), run)
    with blas_threads(1):
        run_tasks(lambda rows: multiplier(queries[rows], query_norms[rows], out[rows]), blocks, run)
    return item_norms, Products(out, multiplier.depth)


def are_safe(item_norms: Floats, metric: Metric) -> bool:
    longest = item_norms.max()
    shortest_that_matters = item_norms.min() if metric == "cosine" else longest
    return bool(SAFE_NORMS[0] <= shortest_that_matters and longest <= SAFE_NORMS[1])


class Multiplier:
    """Makes the same products for a block of rows at a time, from items that `are_safe`."""

    def __init__(self, items: Array, item_norms: Floats, metric: Metric) -> None:
        self._items = as_floats(items, np.float32)
        self._factors = (1 / item_norms).astype(np.float32) if metric == "cosine" else None
        self.depth = depth_of(items.shape[1], PART_COLUMNS)

    @staticmethod
    def bytes_for(items: Array) -> int:
        return 0 if tiles.in_place(items, np.float32) else 8 * items.size

    def most_rows(self, run: Run) -> int:
        """As many as keep a block in cache, but enough to repay BLAS for packing the items."""
        elements = sum(self._items.shape)
        return max(1, min(max(BLOCK_ELEMENTS // elements, costs.WHOLE_ROWS), run.thread_memory // (32 * elements)))

    def __call__(self, queries: Array, query_norms: Floats, out: Values) -> None:
        width = self._items.shape[1]
        multiply(unit_rows(queries, query_norms, STEP)[:, :width], self._items, PART_COLUMNS, out)
        if self._factors is not None:
            out *= self._factors


class RawProductScreen:
    """Embeddings that have these products are not centred, so the products are those of A and B but for a factor."""

    bytes_per_row = 0

    def __init__(self, items: Items, room: Room, run: Run) -> None:
        self.items = items

    @staticmethod
    def suits(items: Items, run: Run) -> bool:
        return items.has_products

    def scan(self, collector: TileCollector, items: slice) -> Iterator[Step]:
        assert collector.scores.products is not None
        products = collector.scores.products.values
        tile_rows, tile_items = collector.tile_shape
        collector.begin(self.scaling(collector.scores, collector.scores.products.depth))
        for span in spans(items.stop, tile_items, items.start):
            tiles_of_rows = (
                (rows.start, tiles.readable(products[rows, span], np.float32))
                for rows in spans(len(products), tile_rows)
            )
            numbers = self.items.numbers(span)
            yield Step(len(numbers), collector.take(numbers, self.items.centred.addends[span], tiles_of_rows))

    @staticmethod
    def scaling(scores: Embeddings, depth: int) -> Scaling:
        centred = Centred.of(scores)
        queries = centred.queries
        bound = bounds.of_floats(depth, np.float32, queries.gain) + queries.noise
        return Scaling((queries.gain / centred.items.radius).astype(np.float32), queries.mix.astype(np.float32), bound)


@kernel
def _measure_and_multiply(tile: Any, queries: Values, first_item: int, item_norms: Floats, out: Values) -> None:
    """Write the norms of a tile of items, and their products with the queries, which are padded to whole steps.

    Queries go three at a time. Where there are too few, the last one is repeated.
    """
    width = tile.shape[1]
    last = len(queries) - 1
    for item in range(len(tile)):
        for first in range(0, len(queries), 3):
            second = min(first + 1, last)
            third = min(first + 2, last)
            a = b = c = splat(np.float32(0), STEP)
            for column in range(0, width, STEP):
                prefetch(tile, item * width + column + BYTES_AHEAD // tile.itemsize)
                prefetch(tile, item * width + column + BYTES_AHEAD // tile.itemsize + STEP // 2)
                values = convert(decode(load_up_to(tile, item * width + column, width - column, STEP)), np.float32)
                a = multiply_add(values, load(queries, first * queries.shape[1] + column, STEP), a)
                b = multiply_add(values, load(queries, second * queries.shape[1] + column, STEP), b)
                c = multiply_add(values, load(queries, third * queries.shape[1] + column, STEP), c)
            place = np.uint64(first_item + item)
            out[np.uint64(first), place] = total(a)
            out[np.uint64(second), place] = total(b)
            out[np.uint64(third), place] = total(c)
        item_norms[np.uint64(first_item + item)] = np.sqrt(true_sum(tile, item, tile, item, False))
