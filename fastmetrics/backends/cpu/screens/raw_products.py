"""The raw product screen: float32 products made in the pass that measures the items' norms.

For a few queries that pass is most of a call, and preparing the items would cost several more. So the items are
multiplied as they are, by queries of length 1, and under cosine are divided by their norms afterwards.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import as_floats, measure_norms, norms
from fastmetrics.backends.cpu.screens import row_products, small_integers
from fastmetrics.backends.cpu.screens.centring import SAFE_NORMS, Items, unit_rows
from fastmetrics.backends.cpu.screens.floats import TileCollector
from fastmetrics.backends.cpu.screens.row_products import Values, multiply_rows
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Room, Step
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings, Metric, Products
from fastmetrics.primitives.run import Run, spans

STEP = 16
LEAST_OWN_WIDTH = 16
ALWAYS_OWN_WIDTH = 256
MOST_ROWS_CONVERTING = 16
"""With more, a tile is converted to float32 once, and not for every few rows."""
BLOCK_ELEMENTS = 2**18
CACHED_ELEMENTS = 2**16
"""Of the queries, which are read again for every few items. A multiple of 12 of them fills every strip."""


def norms_and_products(
    items: Array, queries: Array, query_norms: Floats, metric: Metric, run: Run
) -> tuple[Floats, Products | None]:
    rows = len(queries)
    count, width = items.shape
    is_by_rows = rows > count and Multiplier.bytes_for(items) <= run.host_memory // 4
    held_bytes = 4 * rows * (count if is_by_rows else count + 4 * width)
    if not costs.raw_products_pay(rows, count, width) or held_bytes > run.host_memory // 2:
        return norms(items, run), None
    if is_by_rows and small_integers.begin_whole(queries, items):  # those have exact products of their own
        return norms(items, run), None
    if not np.isfinite(query_norms).all():  # the call is about to be refused
        return norms(items, run), None
    item_norms = np.empty(count)
    products = np.empty((rows, count), np.float32)
    is_own = _beats_blas(rows, width)
    is_fused = is_own and (rows <= MOST_ROWS_CONVERTING or items.dtype == np.float32)

    def by_items(unit: Values, span: slice) -> None:
        tile = tiles.stored(items[span])
        if is_fused:
            multiply_rows(unit, tile, item_norms[span], True, metric == "cosine", span.start, products)
            return
        measure_norms(tile, item_norms[span])
        with np.errstate(all="ignore"):  # such items are refused, or are not safe
            narrow = as_floats(tile if tile.itemsize > 2 else items[span], np.float32)
            _multiply(unit, narrow, item_norms[span], metric, is_own, span.start, products)

    run = costs.with_useful_threads(run, costs.raw_products(rows, count, width))
    if is_by_rows:
        return _by_rows(items, queries, query_norms, metric, products, run)
    tasks = tiles.streaming_spans(items.shape, run, copied=not (is_fused and tiles.in_place(items)))
    if len(tasks) < run.threads:
        tasks = list(spans(count, -(-count // run.threads)))
    with _blas_limit(is_own):
        run_tasks(partial(by_items, unit_rows(queries, query_norms, STEP)), tasks, run)
    if not are_safe(item_norms, metric):
        return item_norms, None
    return item_norms, Products(products, _depth_of(width, is_own))


def _beats_blas(rows: int, width: int) -> bool:
    """Whether `multiply_rows` does. On long rows it is a little slower, and its tighter bound makes up for that."""
    return width >= min(max(3 * rows, LEAST_OWN_WIDTH), ALWAYS_OWN_WIDTH)


def _blas_limit(is_own: bool) -> AbstractContextManager[None]:
    return nullcontext() if is_own else blas_threads(1)


def _depth_of(width: int, is_own: bool) -> int:
    return row_products.depth_of(width) if is_own else width


def _multiply(
    unit: Values, tile: Values, norms: Floats, metric: Metric, is_own: bool, first_item: int, out: Values
) -> None:
    """Fill the columns of `out` from `first_item`."""
    if is_own:
        for rows in spans(len(unit), max(CACHED_ELEMENTS // unit.shape[1] // 12, 1) * 12):
            multiply_rows(unit[rows], tile, norms, False, metric == "cosine", first_item, out[rows])
        return
    products = np.matmul(unit[:, : tile.shape[1]], tile.T, out=out[:, first_item : first_item + len(tile)])
    if metric == "cosine":
        products *= (1 / norms).astype(np.float32)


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
        self._norms = item_norms
        self._metric: Metric = metric
        self._is_own = _beats_blas(costs.WHOLE_ROWS, items.shape[1])
        self.depth = _depth_of(items.shape[1], self._is_own)

    @staticmethod
    def bytes_for(items: Array) -> int:
        return 0 if tiles.in_place(items, np.float32) else 8 * items.size

    def most_rows(self, run: Run) -> int:
        """As many as keep a block in cache, but enough to repay BLAS for packing the items."""
        elements = sum(self._items.shape)
        return max(1, min(max(BLOCK_ELEMENTS // elements, costs.WHOLE_ROWS), run.thread_memory // (32 * elements)))

    def __call__(self, queries: Array, query_norms: Floats, out: Values) -> None:
        unit = unit_rows(queries, query_norms, STEP)
        _multiply(unit, self._items, self._norms, self._metric, self._is_own, 0, out)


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
