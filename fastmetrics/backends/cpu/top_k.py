"""The best k items of each row: screen into shortlists, then settle those.

Blocks of rows pass one slab of the items together, and each goes on from the best that it found in earlier slabs.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors.best_items import BestItems
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import score_all
from fastmetrics.backends.cpu.screens.by_length import GROUP
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.integer_products import STRIP
from fastmetrics.backends.cpu.screens.ladders import Ladder
from fastmetrics.backends.cpu.screens.repeats import Repeats
from fastmetrics.backends.screening import policy
from fastmetrics.backends.screening.zero_rows import start_best
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans

MOST_OFFERED = 1 / 32
"""The share of the pairs at which offering them costs about as much as the next screen does."""
MAX_BLOCK_ROWS = 512
TILE_PAIRS = 2**16
LEAST_TILE_ITEMS = 1024
SELECTED_PER_K = 16
"""The first tile sets the floors, so a longer one leaves fewer items to be offered."""
BYTES_PER_SKIPPED = 24
"""A block's copy of a skipped item, and the making of that."""


def top_k(scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    if costs.is_small(*scores.shape, scores.width):
        run.advance(1)
        return _by_sorting(scores, k, skipped)
    if repeats := Repeats.find(scores, run):
        return _among_first_copies(repeats, scores, k, skipped, run)
    return _screened(scores, k, skipped, run)


def _by_sorting(scores: Embeddings, k: int, skipped: ItemLists) -> tuple[Ints, Floats]:
    true_scores = score_all(scores)
    true_scores[skipped.owners(), skipped.items] = -np.inf  # no true score is infinite
    best = np.argsort(-true_scores, axis=1, kind="stable")[:, :k]
    values = np.take_along_axis(true_scores, best, axis=1)
    return np.where(values > -np.inf, best, -1), values


def _among_first_copies(
    repeats: Repeats, scores: Embeddings, k: int, skipped: ItemLists, run: Run
) -> tuple[Ints, Floats]:
    """Identical items come in order, so one with k others before it that are not skipped is never among the best."""
    copies = ItemLists.grouping(repeats.kinds, len(repeats.distinct))
    kept = np.sort(copies.items[copies.places() < k + skipped.lengths.max(initial=0)])
    if 8 * scores.width * len(kept) > run.host_memory // 4:
        return _screened(scores, k, skipped, run)
    places = np.searchsorted(kept, skipped.items)
    still_skipped = ItemLists(skipped.starts, places).where(np.append(kept, -1)[places] == skipped.items)
    best, values = _screened(scores.take_items(kept), k, still_skipped, run)
    return np.where(best >= 0, kept[best], -1), values


def _screened(scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    best_items, best_scores, chosen = start_best(scores, k, skipped)
    if not len(chosen):
        return best_items, best_scores
    scores = prepare(scores, run)
    rows, items = scores.shape
    run = costs.with_useful_threads(
        run, costs.screening(rows, items, scores.width) + costs.settling(rows * k, scores.width)
    )
    ladder = Ladder.of(costs.top_k_screen(rows, items, scores.width, k), scores, run, keeps=True)
    run = run.reserving(ladder.kept_bytes)

    in_cache = max(TILE_PAIRS // rows, LEAST_TILE_ITEMS, SELECTED_PER_K * k if ladder.selects else 0)
    tile_items = max(1, min(in_cache, items, run.thread_memory // (16 * padded_width(scores.width))))
    row_bytes = BestItems.bytes_per_row(k, scores, max(tile_items, GROUP)) + ladder.bytes_per_row
    row_bytes += BYTES_PER_SKIPPED * len(skipped.items) // rows
    run = run.with_threads_of(BestItems.fixed_bytes(k) + STRIP * row_bytes)
    blocks = _even_blocks(len(chosen), (run.thread_memory * 3 // 4 - BestItems.fixed_bytes(k)) // row_bytes, run)

    def work(slab: slice, span: slice) -> Iterator[float]:
        block = span if len(chosen) == rows else chosen[span]  # a slice copies nothing
        own = skipped.take_rows(block) if isinstance(block, slice) else skipped.pick_rows(block)
        so_far = best_items[block], best_scores[block]
        collector = BestItems(scores.take_rows(block), so_far, own, tile_items, GROUP, run)
        yield from policy.scan(ladder.screens, collector, slab, _patience(k, slab, own))
        best_items[block], best_scores[block] = collector.finish()

    with blas_threads(1):
        for slab in ladder.slabs():
            run_tasks(partial(work, slab), blocks, run.part((slab.stop - slab.start) / items))
    return best_items, best_scores


def _even_blocks(rows: int, fitting_rows: int, run: Run) -> list[slice]:
    """As many for each thread, and of whole strips where a strip fits."""
    most_rows = max(1, min(MAX_BLOCK_ROWS, fitting_rows))
    count = tiles.round_up(-(-rows // most_rows), run.threads)
    length = -(-rows // count)
    return list(spans(rows, tiles.round_up(length, STRIP) if most_rows >= STRIP else length))


def _patience(k: int, slab: slice, skipped: ItemLists) -> policy.Patience:
    """Even an exact screen offers about k (1 + ln(items / k)) items a row, and the longest items come first."""
    rows = len(skipped.starts) - 1
    items = slab.stop - slab.start
    unavoidable = 4 * k * (1 + math.log(max(items / k, 1))) + GROUP
    return policy.Patience(
        MOST_OFFERED * rows / 2, rows * (unavoidable + MOST_OFFERED * items / 2) + len(skipped.items)
    )
