"""Drawing candidates, and ranking among them in one pass that gathers, scores and counts."""

import numpy as np

from fastmetrics.arrays import Array, Floats, Ints
from fastmetrics.backends.cpu import tiles
from fastmetrics.backends.cpu.jit import helper, kernel
from fastmetrics.backends.cpu.pool import run_tasks
from fastmetrics.backends.cpu.scores import LOOK_AHEAD, prefetch_row, true_sum
from fastmetrics.backends.cpu.vectors import choose
from fastmetrics.primitives.candidates import GOLDEN_GAMMA, MIX_FIRST, MIX_SECOND, Draw
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans

GAMMA, FIRST, SECOND = np.uint64(GOLDEN_GAMMA), np.uint64(MIX_FIRST), np.uint64(MIX_SECOND)


def draw(draw: Draw, run: Run) -> Ints:
    out = np.empty((len(draw.indices), draw.count), np.int64)
    indices, groups = tiles.readable(draw.indices, np.int64), tiles.readable(draw.groups, np.int64)

    def work(rows: slice) -> None:
        taken = np.zeros(draw.items, np.uint8)
        _draw_rows(np.uint64(draw.seed), indices[rows], groups[rows], draw.excluded, draw.replace, taken, out[rows])

    run_tasks(work, tiles.streaming_spans(len(out), 16 * draw.count, run, copied=False), run)
    return out


def count_candidates(scores: Embeddings, true: Ints, wrong: Ints, run: Run) -> tuple[Ints, Ints]:
    counts, width = np.empty((len(true), 2), np.int64), scores.items.shape[1]
    items = scores.items
    if not tiles.in_place(items) and 8 * items.size <= run.host_memory // 2:
        items = np.ascontiguousarray(items, tiles.float_type(items))  # each row is needed many times

    def work(rows: slice) -> None:
        listed = np.column_stack([true[rows], wrong[rows]])
        holder, places = tiles.gathered(items, listed.ravel())
        queries, norms = tiles.readable(scores.queries[rows], np.float64), scores.item_norms[listed]
        _count(queries, scores.query_norms[rows], holder, places, norms, counts[rows])

    elements = min(tiles.MAX_STEP_ELEMENTS // 4, run.thread_memory // 32 * (width if tiles.in_place(items) else 1))
    run_tasks(work, list(spans(len(true), elements // (width * (wrong.shape[1] + 8)))), run)
    return counts[:, 0], counts[:, 1]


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
        eligible, state = len(taken) - (stop - first), _mix(_mix(seed) + np.uint64(indices[row]) * GAMMA)
        for place in range(count):
            state += GAMMA
            choices = eligible if replace else eligible - count + place + 1
            choice = np.int64(np.int64(_mix(state) >> np.uint64(11)) * 2.0**-53 * choices)
            if taken[np.uint64(choice)] and not replace:
                choice = choices - 1
            taken[np.uint64(choice)], out[row, place] = 1, choice
        for place in range(count):
            choice, passed, length = out[row, place], 0, stop - first + 1
            while length > 1:
                half = length >> 1
                probe = passed + half - 1
                passed = choose(excluded.items[np.uint64(first + probe)] - probe <= choice, probe + 1, passed)
                length -= half
            taken[np.uint64(choice)], out[row, place] = 0, choice + passed


@kernel
def _count(queries: Floats, query_norms: Floats, items: Array, places: Ints, norms: Floats, out: Ints) -> None:
    """Count, into rows x 2, the candidates whose true cosine beats that of the row's first, and equals it.

    `norms` is rows x candidates, and `places` has the same candidates' rows in `items`, flat.
    """
    count = norms.shape[1]
    for row in range(len(queries)):
        true, better, tied = 0.0, 0, -1
        for place in range(count):
            pair = row * count + place
            prefetch_row(items, places[min(pair + LOOK_AHEAD, len(places) - 1)])
            cosine = true_sum(queries, row, items, places[pair], False) / (query_norms[row] * norms[row, place])
            true = true if place else cosine
            better, tied = better + (cosine > true), tied + (cosine == true)
        out[row, 0], out[row, 1] = better, tied
