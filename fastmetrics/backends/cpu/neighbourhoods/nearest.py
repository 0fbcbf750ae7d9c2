"""Each row's nearest and farthest in its own set, with every pair screened once.

The set is cut into blocks, which meet as the players of a round-robin tournament do. No block has two games in a round,
so a task owns the rows at both ends of its pairs, and needs no lock.
"""

from collections.abc import Iterator

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import estimates
from fastmetrics.backends.cpu.collectors.both_ways import BothWays, SoFar
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.chains import ScreenChain
from fastmetrics.backends.screening import policy
from fastmetrics.primitives.neighbourhoods import Neighbours
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans

MOST_IN_VAIN = 1 / 16
LEAST_BLOCK_ROWS = 128
DIAGONAL_PARTS = 4
"""A block meets itself in so many strips, each of which leaves out the items before it."""


def neighbours(scores: Embeddings, k: int, run: Run, farthest: bool = True) -> Neighbours:
    count = scores.shape[0]
    scores = prepare(scores, run)
    width = padded_width(scores.width)
    chain = ScreenChain.of("pairs", scores, run, keeps=False)
    row_bytes = chain.bytes_per_row + 8 * width
    run = costs.with_useful_threads(run, costs.screening(count, count, width) / 2)
    run = run.with_threads_of(2 * LEAST_BLOCK_ROWS * row_bytes)
    most_rows = min(estimates.MAX_BLOCK_ROWS, run.thread_memory // 2 // row_bytes)
    least_rows = max(LEAST_BLOCK_ROWS, min(costs.rows_worth_meeting(width), most_rows))
    blocks = _blocks(count, least_rows, most_rows, run)
    so_far = SoFar.blank(count, k, farthest)

    def meet(rows: slice, items: slice) -> Iterator[float]:
        own = scores.take_rows(rows)
        shape = estimates.tile_shape(own.shape[0], width, run.thread_memory, BothWays.BYTES_PER_PAIR)
        patience = policy.Patience(MOST_IN_VAIN * own.shape[0], 4 * k * own.shape[0])
        return policy.scan(chain.screens, BothWays(own, rows.start, so_far, shape), items, patience)

    def meet_itself(block: slice) -> Iterator[float]:
        strips = list(spans(block.stop, max(least_rows, -(-(block.stop - block.start) // DIAGONAL_PARTS)), block.start))
        for strip in strips:
            yield from (share / len(strips) for share in meet(strip, slice(strip.start, block.stop)))

    rounds = list(_rounds(blocks))
    with blas_threads(1):
        run_tasks(meet_itself, blocks, run.part(1 / (len(rounds) + 1)))
        for games in rounds:
            run_tasks(lambda game: meet(*game), games, run.part(1 / (len(rounds) + 1)))
    return Neighbours(so_far.items, so_far.scores, so_far.least)


def _blocks(count: int, least_rows: int, most_rows: int, run: Run) -> list[slice]:
    """As many games in a round for each thread, unless blocks would be tiny."""
    wanted = tiles.round_up(-(-count // max(most_rows, 1)), 2 * run.threads)
    return list(spans(count, max(least_rows, -(-count // wanted))))


def _rounds(blocks: list[slice]) -> Iterator[list[tuple[slice, slice]]]:
    """One block stays in its seat, and the others move round the table. The earlier of two comes first."""
    moving = len(blocks) - 1 + len(blocks) % 2
    for turn in range(moving if len(blocks) > 1 else 0):
        seats = [(turn, moving), *(((turn + at) % moving, (turn - at) % moving) for at in range(1, moving // 2 + 1))]
        yield [(blocks[min(pair)], blocks[max(pair)]) for pair in seats if max(pair) < len(blocks)]
