"""Drawing candidates, and ranking among them in one pass that gathers, scores and counts."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import choose, convert, load, multiply_add, prefetch, splat, total
from fastmetrics.backends.cpu.scores import LOOK_AHEAD, PairScorer, prefetch_row
from fastmetrics.backends.cpu.screens.centring import Frame, move
from fastmetrics.backends.cpu.screens.integer_products import peaks, quantise
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.candidates import GOLDEN_GAMMA, MIX_FIRST, MIX_SECOND, Draw
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans

STEP, LEAST_USES, BLOCK_BYTES = 2 * LANES, 4, 2**23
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
    """Gathering is bound by memory, so where items are used many times they are screened from an int8 copy."""
    counts, (items, width) = np.zeros((len(true), 2), np.int64), scores.items.shape
    pays = wrong.size >= LEAST_USES * items and items * (width + 32) <= run.host_memory // 2
    codes = _encode(scores, run.part(0)) if pays else None

    def work(rows: slice) -> None:
        block, listed = scores.take_rows(rows), tiles.readable(wrong[rows], np.int64)
        scorer = PairScorer(block, run)
        true_scores, waiting = scorer(np.arange(len(listed)), true[rows]), listed.size
        pending = np.arange(waiting) if codes is None else np.empty(waiting, np.int64)
        if codes is not None:
            queries = _unit_rows(block.queries, block.query_norms)
            waiting = _screen(queries, true_scores, *codes, listed, counts[rows], pending)
        owners = pending[:waiting] // listed.shape[1]
        settled = scorer(owners, listed.reshape(-1)[pending[:waiting]])
        for column, found in enumerate((settled > true_scores[owners], settled == true_scores[owners])):
            counts[rows, column] += np.bincount(owners[found], minlength=len(listed))

    row_bytes = 16 * width + 64 * wrong.shape[1]
    run_tasks(work, list(spans(len(true), min(BLOCK_BYTES, run.thread_memory // 2) // row_bytes)), run)
    return counts[:, 0], counts[:, 1]


def _unit_rows(rows: Array, norms: Floats) -> NDArray[np.float32]:
    """Padded with zeros to whole steps."""
    out = np.zeros((len(rows), tiles.round_up(rows.shape[1], STEP)), np.float32)
    frame = Frame(np.zeros(out.shape[1]), np.ones(out.shape[1]))
    move(tiles.stored(rows), tiles.readable(np.arange(len(rows)), np.int64), 1 / norms, frame, np.ones(len(rows)), out)
    return out


def _encode(scores: Embeddings, run: Run) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The codes of the unit items, and for each the step between codes and the bound on its cosines.

    With a unit query q, ``|q.g - q.g'| <= |g - g'|``, which is measured. Float32 rounding adds (d + 8) u at most.
    """
    items, width = scores.items.shape
    codes, terms = tiles.aligned((items, tiles.round_up(width, STEP)), np.int8), np.empty((items, 2), np.float32)

    def work(span: slice) -> None:
        rows, misses = _unit_rows(scores.items[span], scores.item_norms[span]), np.empty(span.stop - span.start)
        scales = 127 / peaks(rows)
        quantise(rows, scales, 0, codes[span], misses)
        terms[span, 0], terms[span, 1] = 1 / scales, 1.1 * (misses / scales + (width + 8) * 2.0**-23)

    run_tasks(work, tiles.streaming_spans((items, width), run, copied=True), run)
    return codes, terms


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
def _screen(queries: Array, true: Floats, codes: Array, terms: Array, wrong: Ints, counts: Ints, pending: Ints) -> int:
    """Count the `wrong` items (rows x n) that surely beat the `true` cosine; list the open pairs, and count them."""
    count, width, waiting, listed = wrong.shape[1], codes.shape[1], 0, wrong.flat
    for row in range(len(wrong)):
        for pair in range(row * count, (row + 1) * count):
            item, coming = listed[pair], listed[min(pair + 3 * LOOK_AHEAD, wrong.size - 1)]
            prefetch_row(codes, coming)
            prefetch(terms, 2 * coming)
            sums = splat(np.float32(0), STEP)
            for column in range(0, width, STEP):
                decoded = convert(load(codes, item * width + column, STEP), np.float32)
                sums = multiply_add(load(queries, row * width + column, STEP), decoded, sums)
            gap, bound = total(sums) * terms[np.uint64(item), 0] - true[row], terms[np.uint64(item), 1]
            counts[row, 0] += gap > bound
            pending[np.uint64(waiting)] = pair
            waiting += abs(gap) <= bound
    return waiting
