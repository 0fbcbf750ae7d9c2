"""Sifting: only the pairs that a screen cannot keep out of the bands get their true score.

A task is a block of rows against a slab of items, and tasks' counts add.
"""

import threading
from collections.abc import Iterator

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import estimates
from fastmetrics.backends.cpu.collectors.matches import MAX_ITEMS, Sides
from fastmetrics.backends.cpu.collectors.sieve import Sieve
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.chains import ScreenChain
from fastmetrics.backends.screening import policy
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.matching import Labels
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans
from fastmetrics.primitives.sifting import Bands, Keep

MOST_SETTLED = 1 / 16
"""The share of the pairs at which settling costs more than the next screen does. Those in the bands count too."""
LEAST_BLOCK_ROWS = 256
TRIANGLE_BLOCKS = 16
"""Half of each block's square on the diagonal is multiplied in vain."""


def sift(scores: Embeddings, labels: Labels, bands: Bands, first_item: int | None, keep: Keep, run: Run) -> Ints:
    rows, items = scores.shape
    assert rows + items <= 2 * MAX_ITEMS
    counts = np.zeros((2, len(bands.low)), np.int64)
    if not rows or not items:
        return counts
    scores = prepare(scores, run)
    width = padded_width(scores.width)
    chain = ScreenChain.of("pairs", scores, run, keeps=False)
    row_bytes = chain.bytes_per_row + PairScorer.bytes_per_row(scores)
    run = costs.with_useful_threads(run.reserving(chain.kept_bytes), costs.screening(rows, items, width))
    run = run.with_threads_of(2 * min(rows, LEAST_BLOCK_ROWS) * row_bytes)
    job = Sides.of(labels), bands, keep
    lock = threading.Lock()

    def work(task: tuple[slice, slice]) -> Iterator[float]:
        block, slab = task
        own = scores.take_rows(block)
        shape = estimates.tile_shape(own.shape[0], width, run.thread_memory, Sieve.BYTES_PER_PAIR)
        sieve = Sieve(own, block.start, None if first_item is None else first_item + block.start, job, shape, run)
        yield from policy.scan(
            chain.screens, sieve, slab, policy.Patience(MOST_SETTLED * own.shape[0], 64 * own.shape[0])
        )
        with lock:
            counts[:] += sieve.counts

    most_rows = min(estimates.MAX_BLOCK_ROWS, run.thread_memory // 2 // row_bytes)
    with blas_threads(1):
        run_tasks(work, _tasks(rows, items, first_item, most_rows, run), run)
    return counts


def _tasks(rows: int, items: int, first_item: int | None, most_rows: int, run: Run) -> list[tuple[slice, slice]]:
    if first_item is not None:
        in_balance = rows // (TRIANGLE_BLOCKS * run.threads)
        blocks = spans(rows, min(most_rows, max(LEAST_BLOCK_ROWS, in_balance)))
        return [(block, slice(first_item + block.start, items)) for block in blocks]
    if rows >= LEAST_BLOCK_ROWS * run.threads:
        return [(block, slice(0, items)) for block in tiles.even_blocks(rows, most_rows, run)]
    return [(block, slab) for block in spans(rows, most_rows) for slab in spans(items, -(-items // run.threads))]
