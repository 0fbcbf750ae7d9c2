"""Top k of many items: screen them into shortlists, then settle those.

Blocks of rows pass one slab of the items together, and each goes on from the best that it found in earlier slabs.
"""

import math
from collections.abc import Iterator
from functools import partial

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors.best_items import BestItems
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.screens.by_length import GROUP
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.chains import ScreenChain
from fastmetrics.backends.cpu.screens.integer_products import STRIP
from fastmetrics.backends.screening import policy
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run

MOST_OFFERED = 1 / 32
"""The share of the pairs at which offering them costs about as much as the next screen does."""
MAX_BLOCK_ROWS = 1024
TILE_PAIRS = 2**16
BYTES_PER_SKIPPED = 24
"""A block's copy of a skipped item, and the making of that."""


def fill(best: tuple[Ints, Floats], chosen: Ints, scores: Embeddings, skipped: ItemLists, run: Run) -> None:
    """Put the best items of the `chosen` rows, and their true scores, in those rows of `best`."""
    best_items, best_scores = best
    k = best_items.shape[1]
    scores = prepare(scores, run)
    rows, items = scores.shape
    run = costs.with_useful_threads(
        run, costs.screening(rows, items, scores.width) + costs.settling(rows * k, scores.width)
    )
    chain = ScreenChain.of(costs.top_k_screen(rows, items, scores.width, k), scores, run, keeps=True)
    run = run.reserving(chain.kept_bytes)

    in_cache = max(TILE_PAIRS // rows, costs.selected_items(k if chain.selects else 0))
    tile_items = max(1, min(in_cache, items, run.thread_memory // (16 * padded_width(scores.width))))
    row_bytes = BestItems.bytes_per_row(k, scores, max(tile_items, GROUP)) + chain.bytes_per_row
    row_bytes += BYTES_PER_SKIPPED * len(skipped.items) // rows
    run = run.with_threads_of(BestItems.fixed_bytes(k) + STRIP * row_bytes)
    fitting_rows = (run.thread_memory * 3 // 4 - BestItems.fixed_bytes(k)) // row_bytes
    blocks = tiles.even_blocks(len(chosen), min(MAX_BLOCK_ROWS, fitting_rows), run, STRIP)

    def work(slab: slice, span: slice) -> Iterator[float]:
        block = span if len(chosen) == rows else chosen[span]  # a slice copies nothing
        own = skipped.take_rows(block) if isinstance(block, slice) else skipped.pick_rows(block)
        so_far = best_items[block], best_scores[block]
        collector = BestItems(scores.take_rows(block), so_far, own, tile_items, GROUP, run)
        yield from policy.scan(chain.screens, collector, slab, _patience(k, slab, own))
        best_items[block], best_scores[block] = collector.finish()

    with blas_threads(1):
        for slab in chain.slabs():
            run_tasks(partial(work, slab), blocks, run.part((slab.stop - slab.start) / items))


def _patience(k: int, slab: slice, skipped: ItemLists) -> policy.Patience:
    """Even an exact screen offers about k (1 + ln(items / k)) items a row, and the longest items come first."""
    rows = len(skipped.starts) - 1
    items = slab.stop - slab.start
    unavoidable = 4 * k * (1 + math.log(max(items / k, 1))) + GROUP
    return policy.Patience(
        MOST_OFFERED * rows / 2, rows * (unavoidable + MOST_OFFERED * items / 2) + len(skipped.items)
    )
