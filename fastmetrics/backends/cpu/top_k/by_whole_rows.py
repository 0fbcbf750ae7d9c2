"""Top k where a block's products with all the items are at hand: a few rows, or some thousands of items.

These are `raw_products`, so nothing is centred or encoded. Rows with too many open pairs are handed back.
"""

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import shortlists, whole_rows
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.cpu.screens.raw_products import Multiplier, RawProductScreen, are_safe
from fastmetrics.backends.cpu.sorting import SORTED_BYTES, Sorted
from fastmetrics.backends.screening.centring import Centred, unmoved
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run

BYTES_PER_ITEM = 3 * 4
"""A row's scratch."""
BYTES_PER_CANDIDATE = 2 * 8 + PairScorer.BYTES_PER_PAIR
BYTES_PER_SKIPPED = 24
MAX_ITEMS = 2**31
LEAST_ROWS = 32
"""With room for fewer at a time, BLAS spends its time packing the items."""


def suits(scores: Embeddings, k: int, run: Run) -> bool:
    rows, items = scores.shape
    if scores.products is None and not costs.whole_rows_pay(rows, items, scores.width, k):
        return False
    least_rows = min(rows, LEAST_ROWS) if scores.products is None else 1
    scratch = _thread_bytes(items, k) + least_rows * _row_bytes(scores, k)
    fits = _held_bytes(scores) <= run.host_memory // 2 and scratch <= run.thread_memory // 2
    return fits and items < MAX_ITEMS and are_safe(scores.item_norms, scores.metric)


def fill(best: tuple[Ints, Floats], chosen: Ints, scores: Embeddings, skipped: ItemLists, run: Run) -> Ints:
    """As `by_shortlists.fill`, but it returns those of the `chosen` rows that are left to do."""
    rows, items = scores.shape
    k = best[0].shape[1]
    most = _most_candidates(items, k)
    scores = unmoved(scores)
    addends = np.zeros(whole_rows.padded_length(items), np.float32)
    addends[:items] = Centred.of(scores).items.addends
    is_left = np.zeros(len(chosen), bool)
    width = scores.width if scores.products is None else 0
    nanoseconds = costs.whole_rows(rows, items, width, k) + costs.settling(rows * k, scores.width)
    run = costs.with_useful_threads(run, nanoseconds)
    row_bytes = _row_bytes(scores, k) + BYTES_PER_SKIPPED * len(skipped.items) // rows
    most_rows = (run.thread_memory // 2 - _thread_bytes(items, k)) // row_bytes
    if scores.products is None:
        multiplier = Multiplier(scores.items, scores.item_norms, scores.metric)
        most_rows = min(most_rows, multiplier.most_rows(run))
    scaling = RawProductScreen.scaling(scores, multiplier.depth if scores.products is None else scores.products.depth)

    def work(span: slice) -> None:
        block = span if len(chosen) == rows else chosen[span]  # a slice copies nothing
        own = scores.take_rows(block)
        if own.products is None:
            products = np.empty(own.shape, np.float32)
            multiplier(own.queries, own.query_norms, products)
        else:
            products = own.products.values
        pairs = np.empty((2, len(products) * most + 1), np.int64)
        count = whole_rows.find_candidates(
            tiles.readable(products, np.float32),
            scaling.take(block),
            addends,
            skipped.take_rows(block) if isinstance(block, slice) else skipped.pick_rows(block),
            k,
            most,
            np.empty((2, len(addends)), np.float32),
            np.empty(len(addends), np.int32),
            pairs,
            is_left[span],
        )
        true_scores = PairScorer(own, run)(*pairs[:, :count])
        found = best[0][block], best[1][block]
        joined, ordered = (Sorted.empty(most, np.float64) for _ in range(2))
        shortlists.merge(pairs, true_scores, *found, joined, ordered, np.empty(2 * most, np.int64))
        best[0][block], best[1][block] = found

    with blas_threads(1):
        run_tasks(work, tiles.even_blocks(len(chosen), most_rows, run), run)
    return chosen[is_left]


def _most_candidates(items: int, k: int) -> int:
    """Settling more would cost about as much as a finer screen does."""
    return min(items, 2 * k + 64 + items // 32)


def _held_bytes(scores: Embeddings) -> int:
    return Multiplier.bytes_for(scores.items) if scores.products is None else scores.products.values.nbytes


def _thread_bytes(items: int, k: int) -> int:
    return BYTES_PER_ITEM * items + (2 * SORTED_BYTES + 16) * _most_candidates(items, k)


def _row_bytes(scores: Embeddings, k: int) -> int:
    items = scores.shape[1]
    products = 2 * 4 * items + 8 * scores.width  # and a part that is added to them; the unit row
    return products + 16 * k + BYTES_PER_CANDIDATE * _most_candidates(items, k) + PairScorer.bytes_per_row(scores)
