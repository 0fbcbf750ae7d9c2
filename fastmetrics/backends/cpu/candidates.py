"""Drawing candidates, and ranking among them in one pass that gathers, scores and counts."""

from collections.abc import Iterator

import numpy as np

from fastmetrics.backends.cpu.collectors.candidate_counts import CandidateCounts
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import choose
from fastmetrics.backends.cpu.screens.listed import ListedScreen
from fastmetrics.backends.screening import policy
from fastmetrics.backends.screening.centring import Centred, ItemCache
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.candidates import GOLDEN_GAMMA, MIX_FIRST, MIX_SECOND, Draw
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans

LEAST_USES = 4
"""Of each item, for its codes to be worth making."""
BLOCK_BYTES = 2**23
GAMMA, FIRST, SECOND = np.uint64(GOLDEN_GAMMA), np.uint64(MIX_FIRST), np.uint64(MIX_SECOND)


def draw(draw: Draw, run: Run) -> Ints:
    out = np.empty((len(draw.indices), draw.length), np.int64)
    indices, groups = tiles.readable(draw.indices, np.int64), tiles.readable(draw.groups, np.int64)

    def work(rows: slice) -> None:
        taken = np.zeros(draw.items, np.uint8)
        _draw_rows(np.uint64(draw.seed), indices[rows], groups[rows], draw.excluded, draw.replace, taken, out[rows])

    run_tasks(work, tiles.streaming_spans((len(out), 16 * draw.length), run, copied=False), run)
    return out


def count_candidates(scores: Embeddings, true: Ints, wrong: Ints, run: Run) -> tuple[Ints, Ints]:
    counts = np.zeros((len(true), 2), np.int64)
    screen = _screen_if_it_pays(scores, wrong.shape[1], run)

    def work(rows: slice) -> Iterator[float] | None:
        listed = tiles.readable(wrong[rows], np.int64)
        collector = CandidateCounts(scores.take_rows(rows), true[rows], listed, counts[rows], run)
        if screen is None:
            collector.settle_all()
            return None
        return policy.scan([screen], collector, slice(0, listed.shape[1]), policy.Patience(0))

    block_bytes = min(BLOCK_BYTES, run.thread_memory // 2)
    blocks = spans(len(true), block_bytes // CandidateCounts.bytes_per_row(scores.width, wrong.shape[1]))
    run_tasks(work, list(blocks), run)
    return counts[:, 0], counts[:, 1]


def _screen_if_it_pays(scores: Embeddings, listed: int, run: Run) -> policy.Screen | None:
    if scores.metric == "euclidean":
        return None
    cache = ItemCache.of(scores)
    rows = scores.shape[0] if scores.prepared is None else Centred.of(scores).call_rows
    is_used_enough = rows * listed >= LEAST_USES * scores.shape[1]
    if cache.listed_screen is None and is_used_enough and ListedScreen.kept_bytes(scores) <= run.host_memory // 2:
        cache.listed_screen = ListedScreen(scores, run.part(0))
    return cache.listed_screen


@helper
def _mix(state: np.uint64) -> np.uint64:
    state = (state ^ state >> np.uint64(30)) * FIRST
    state = (state ^ state >> np.uint64(27)) * SECOND
    return state ^ state >> np.uint64(31)


@kernel
def _draw_rows(
    seed: np.uint64, indices: Ints, groups: Ints, excluded: ItemLists, replace: bool, taken: Array, out: Ints
) -> None:
    """Fill rows x count as `Draw` defines. `taken` has a zero for each item, before and after.

    The e-th excluded item, from 0, has ``item - e`` eligible ones before it. So eligible number c lies past exactly
    those excluded items for which that is at most c.
    """
    count = out.shape[1]
    for row in range(len(out)):
        first, stop = excluded.starts[groups[row]], excluded.starts[groups[row] + 1]
        eligible = len(taken) - (stop - first)
        state = _mix(_mix(seed) + np.uint64(indices[row]) * GAMMA)
        for place in range(count):
            state += GAMMA
            choices = eligible if replace else eligible - count + place + 1
            choice = np.int64(np.int64(_mix(state) >> np.uint64(11)) * 2.0**-53 * choices)
            if taken[np.uint64(choice)] and not replace:
                choice = choices - 1
            taken[np.uint64(choice)] = 1
            out[row, place] = choice
        for place in range(count):
            choice = out[row, place]
            passed = 0
            length = stop - first + 1
            while length > 1:
                half = length >> 1
                probe = passed + half - 1
                passed = choose(excluded.items[np.uint64(first + probe)] - probe <= choice, probe + 1, passed)
                length -= half
            taken[np.uint64(choice)] = 0
            out[row, place] = choice + passed
