"""Ranking matches by sorting whole rows, where that is faster than counting: many matches, many ties, or few pairs.

Rows come as true scores where those are cheap, and else as a float screen's products.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import levels, matches
from fastmetrics.backends.cpu.collectors.matches import TIE_RULES, Sides
from fastmetrics.backends.cpu.collectors.sorted_rows import BYTES_PER_CHUNK_PAIR, Job, ScreenedRows, TrueRows
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import PairScorer, score_all
from fastmetrics.backends.cpu.screens import small_integers
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.chains import ScreenChain
from fastmetrics.backends.cpu.screens.floats import FloatScreen
from fastmetrics.backends.cpu.screens.repeats import Repeats
from fastmetrics.core.arrays import Floats
from fastmetrics.primitives.matching import Collect, Labels, Plan
from fastmetrics.primitives.ranking import Embeddings, Matrix, Scores, TieOrder
from fastmetrics.primitives.run import Run, spans

MAX_BLOCK_ROWS = 512
LEAST_TILE_ITEMS = 1024
TILE_ELEMENTS = 2**18
PROBED_ROWS = 4

TrueChunks = Callable[[slice, int], Iterator[tuple[slice, Floats]]]
"""The true scores of a block of rows, in chunks of at most so many, whose rows count from the block's first."""


def plan_matches(scores: Scores, labels: Labels, run: Run) -> Plan:
    rows, items = scores.shape
    has_wide_integers = isinstance(scores, Matrix) and scores.has_wide_integers  # sorting would round them to float64
    if not rows or not items or rows + items > matches.MAX_ITEMS or has_wide_integers:
        return Plan("count", run)
    width = 0 if isinstance(scores, Matrix) else scores.width
    if costs.is_small(rows, items, width):
        return Plan("sort_small", run)
    has_products = isinstance(scores, Embeddings) and scores.products is not None
    run = costs.with_useful_threads(run, costs.sorting(rows * items, 0 if has_products else width))
    run = run.with_threads_of(BYTES_PER_CHUNK_PAIR * items)
    has_many_matches = costs.sorting_beats_counting(rows * items, int(labels.same_label.sum()), width, has_products)
    if isinstance(scores, Matrix):
        return Plan("sort_matrix" if has_many_matches else "count", run)
    if repeats := Repeats.find(scores, run):
        return Plan("sort_repeats", run, repeats)
    if small_integers.largest_product(scores) < (np.inf if has_many_matches else levels.MAX_LEVELS / 2):
        return Plan("sort_integers", run)
    return Plan("sort_screened" if has_many_matches else "count", run)


def rank_matches(scores: Any, labels: Labels, plan: Plan, ties: TieOrder, collect: Collect) -> None:
    """The plan implies whether `scores` are a `Matrix` or `Embeddings`."""
    job = Job(Sides.of(labels), labels.same_label, TIE_RULES[ties], collect, plan.run)
    match plan.name:
        case "sort_small":
            _rank_small(job, scores)
        case "sort_matrix":
            _rank_true_scores(job, partial(_matrix_chunks, scores), row_bytes=0)
        case "sort_repeats":
            row_bytes = 8 * (len(plan.repeats.distinct) + scores.width)
            _rank_true_scores(job, partial(_repeated_chunks, scores, plan.repeats), row_bytes)
        case "sort_integers":
            row_bytes = small_integers.BYTES_PER_PAIR * (scores.shape[1] + scores.width)
            with blas_threads(1):
                _rank_true_scores(job, partial(small_integers.true_chunks, scores), row_bytes)
        case "sort_screened":
            with blas_threads(1):
                _rank_screened(job, prepare(scores, job.run))
        case _:
            raise AssertionError(f"rank_matches cannot run the plan {plan.name!r}")


def _rank_small(job: Job, scores: Scores) -> None:
    rows = slice(0, scores.shape[0])
    if isinstance(scores, Embeddings):
        true_scores = score_all(scores)
    else:
        ((_, true_scores),) = _matrix_chunks(scores, rows, rows.stop)
    TrueRows(job, rows).rank(true_scores, rows)
    job.run.advance(1)


def _rank_true_scores(job: Job, chunks_of: TrueChunks, row_bytes: int) -> None:
    def work(block: slice) -> Iterator[float]:
        collector = TrueRows(job, block)
        for chunk, true_scores in chunks_of(block, job.chunk_rows):
            collector.rank(true_scores, slice(block.start + chunk.start, block.start + chunk.stop))
            yield len(true_scores) / (block.stop - block.start)

    run_tasks(work, _blocks(job, row_bytes), job.run)


def _matrix_chunks(matrix: Matrix, block: slice, most_rows: int) -> Iterator[tuple[slice, Floats]]:
    own = matrix.take_rows(block)
    for chunk in spans(own.shape[0], most_rows):
        true_scores = np.ascontiguousarray(own.true_scores(np.asarray(own.values[chunk])))
        if np.isnan(true_scores.max()):
            raise own.nan_error(chunk.start + int(np.isnan(true_scores).any(axis=1).argmax()))
        yield chunk, true_scores


def _repeated_chunks(
    scores: Embeddings, repeats: Repeats, block: slice, most_rows: int
) -> Iterator[tuple[slice, Floats]]:
    table = repeats.table(scores.take_rows(block))
    return ((chunk, table[chunk].take(repeats.kinds, axis=1, mode="clip")) for chunk in spans(len(table), most_rows))


def _rank_screened(job: Job, scores: Embeddings) -> None:
    rows, items = scores.shape
    width = padded_width(scores.width)
    chain = ScreenChain.of("sorting", scores, job.run, keeps=False)
    item_elements = width + min(rows, MAX_BLOCK_ROWS)
    in_cache = max(LEAST_TILE_ITEMS, TILE_ELEMENTS // item_elements)
    tile_shape = MAX_BLOCK_ROWS, max(1, min(items, in_cache, job.run.thread_memory // (64 * item_elements)))

    has_products = scores.products is not None
    extra = costs.float64_over(rows, items, width, has_products=has_products)
    most_open = extra / costs.settling(1, width) / rows
    too_coarse: set[FloatScreen] = set()

    def work(block: slice) -> Iterator[float]:
        """A row's open pairs show only once it is whole. So a finer screen takes over at a row, and not at an item."""
        first = block.start
        for screen in chain.screens:
            if first < block.stop and screen not in too_coarse:
                collector = ScreenedRows(scores.take_rows(slice(first, block.stop)), first, tile_shape, job)
                yield from (0.0 for _ in screen.scan(collector, slice(0, items)))
                done = collector.finish(np.inf if screen is chain.screens[-1] else most_open)
                yield done / (block.stop - block.start)
                first += done
                if first < block.stop:
                    too_coarse.add(screen)

    probed = 0 if has_products else min(rows // 16, PROBED_ROWS)  # so that no large product is made in vain
    run_tasks(work, list(spans(probed, probed)), job.run.part(probed / rows))
    row_bytes = ScreenedRows.BYTES_PER_PAIR * items + chain.bytes_per_row + PairScorer.bytes_per_row(scores)
    blocks = [slice(max(block.start, probed), block.stop) for block in _blocks(job, row_bytes) if block.stop > probed]
    run_tasks(work, blocks, job.run.part(1 - probed / rows))


def _blocks(job: Job, row_bytes: int) -> list[slice]:
    """Within half of a thread's memory."""
    rows = len(job.same_label)
    fitting_rows = job.run.thread_memory // 2 // max(row_bytes, 1)
    return tiles.even_blocks(rows, min(max(MAX_BLOCK_ROWS, job.chunk_rows), fitting_rows), job.run)
