"""Balls: only the pairs whose bounds straddle a floor get their true score.

A task is a block of rows against all the items. It owns its rows' answers, and only ever sets an item's flag.
"""

from collections.abc import Iterator

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import estimates
from fastmetrics.backends.cpu.collectors.members import Members
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.chains import ScreenChain
from fastmetrics.backends.screening import policy
from fastmetrics.primitives.balls import Balls, Inside
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

MOST_SETTLED = 1 / 32
LEAST_BLOCK_ROWS = 128


def count_inside(scores: Embeddings, balls: Balls, run: Run) -> Inside:
    rows, items = scores.shape
    scores = prepare(scores, run)
    width = padded_width(scores.width)
    chain = ScreenChain.of("pairs", scores, run, keeps=False)
    row_bytes = chain.bytes_per_row + 8 * width
    run = costs.with_useful_threads(run.reserving(chain.kept_bytes), costs.screening(rows, items, width))
    run = run.with_threads_of(2 * min(rows, LEAST_BLOCK_ROWS) * row_bytes)
    inside = Inside.blank(rows, items)

    def work(block: slice) -> Iterator[float]:
        own = scores.take_rows(block)
        shape = estimates.tile_shape(own.shape[0], width, run.thread_memory, Members.BYTES_PER_PAIR)
        patience = policy.Patience(MOST_SETTLED * own.shape[0], 16 * own.shape[0])
        return policy.scan(chain.screens, Members(own, block.start, balls, inside, shape), slice(0, items), patience)

    most_rows = min(estimates.MAX_BLOCK_ROWS, run.thread_memory // 2 // row_bytes)
    with blas_threads(1):
        run_tasks(work, tiles.even_blocks(rows, most_rows, run), run)
    return inside
