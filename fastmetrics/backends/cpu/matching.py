"""Ranking matches by sorting whole rows, where that is faster than counting: many matches, many ties, or few pairs.

Rows come as true scores where those are cheap, and else as a float screen's products.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.collectors import levels, matches, one_match
from fastmetrics.backends.cpu.collectors.matches import TIE_RULES, Sides
from fastmetrics.backends.cpu.collectors.sorted_rows import BYTES_PER_CHUNK_PAIR, Job, ScreenedRows, TrueRows
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.pool import blas_threads, run_tasks
from fastmetrics.backends.cpu.scores import PairScorer, score_all
from fastmetrics.backends.cpu.screens import small_integers
from fastmetrics.backends.cpu.screens.centring import padded_width, prepare
from fastmetrics.backends.cpu.screens.floats import FloatScreen
from fastmetrics.backends.cpu.screens.ladders import Ladder
from fastmetrics.backends.cpu.screens.repeats import Repeats
from fastmetrics.core.arrays import Floats
from fastmetrics.primitives.matching import Collect, Labels
from fastmetrics.primitives.ranking import Embeddings, Matrix, Scores, Ties
from fastmetrics.primitives.run import Run, spans

MAX_BLOCK_ROWS = 512
MAX_TILE_ITEMS = 1024
PROBED_ROWS = 4

TrueChunks = Callable[[slice, int], Iterator[tuple[slice, Floats]]]
"""The true scores of a block of rows, in chunks of at most so many, whose rows count from the block's first."""


def rank_matches(scores: Scores, labels: Labels, ties: Ties, collect: Collect, run: Run) -> bool:
    rows, items = scores.shape
    if not rows or not items or rows + items > matches.MAX_ITEMS:
        return False
    if isinstance(scores, Matrix) and not scores.has_wide_integers and one_match.applies(labels):
        one_match.rank(scores, labels, ties, collect, run)
        return True
    width = 0 if isinstance(scores, Matrix) else scores.width
    if costs.is_small(rows, items, width):
        return _rank_few(scores, Job(Sides.of(labels), labels.same_label, TIE_RULES[ties], collect, run))
    run = costs.with_useful_threads(run, costs.sorting(rows * items, width))
    run = run.with_threads_of(BYTES_PER_CHUNK_PAIR * items)
    has_many_matches = costs.sorting_beats_counting(rows * items, int(labels.same_label.sum()), width)

    def job() -> Job:
        return Job(Sides.of(labels), labels.same_label, TIE_RULES[ties], collect, run)

    if isinstance(scores, Matrix):
        if scores.has_wide_integers or not has_many_matches:
            return False
        _rank_true_scores(job(), partial(_matrix_chunks, scores), 0)
    elif repeats := Repeats.find(scores, run):
        _rank_true_scores(job(), partial(_repeated_chunks, scores, repeats), 8 * (len(repeats.distinct) + width))
    elif small_integers.largest_product(scores) < (np.inf if has_many_matches else levels.MAX_LEVELS / 2):
        with blas_threads(1):
            _rank_true_scores(
                job(), partial(small_integers.true_chunks, scores), small_integers.BYTES_PER_PAIR * (items + width)
            )
    elif has_many_matches:
        with blas_threads(1):
            _rank_screened(job(), prepare(scores, run))
    else:
        return False
    return True


def _rank_few(scores: Scores, job: Job) -> bool:
    rows = slice(0, scores.shape[0])
    if isinstance(scores, Embeddings):
        true_scores = score_all(scores)
    elif scores.has_wide_integers:
        return False
    else:
        ((_, true_scores),) = _matrix_chunks(scores, rows, rows.stop)
    TrueRows(job).rank(true_scores, rows)
    job.run.advance(1)
    return True


def _rank_true_scores(job: Job, chunks_of: TrueChunks, row_bytes: int) -> None:
    def work(block: slice) -> Iterator[float]:
        collector = TrueRows(job)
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
    items = scores.shape[1]
    width = padded_width(scores.width)
    ladder = Ladder.of("sorting", scores, job.run, keeps=False)
    tile_items = max(1, min(items, MAX_TILE_ITEMS, job.run.thread_memory // (64 * (width + MAX_BLOCK_ROWS))))

    def screened(screen: FloatScreen, block: slice) -> tuple[ScreenedRows, Iterator[float]]:
        collector = ScreenedRows(scores.take_rows(block), block.start, (MAX_BLOCK_ROWS, tile_items), job)
        return collector, (step.items / items for step in screen.scan(collector, slice(0, items)))

    def is_fine_enough(screen: FloatScreen) -> bool:
        """A row's open pairs show only once it is whole, so a few rows are tried first."""
        rows = int(np.clip(scores.shape[0] // 16, 1, PROBED_ROWS))
        collector, steps = screened(screen, slice(0, rows))
        sum(steps)
        settling = costs.settling(collector.count_open() * scores.shape[0] // rows, width)
        return settling < costs.float64_over(*scores.shape, width, has_products=scores.products is not None)

    chosen = next(filter(is_fine_enough, ladder.screens[:-1]), ladder.screens[-1])

    def work(block: slice) -> Iterator[float]:
        collector, steps = screened(chosen, block)
        yield from steps
        collector.finish()

    row_bytes = ScreenedRows.BYTES_PER_PAIR * items + ladder.bytes_per_row + PairScorer.bytes_per_row(scores)
    run_tasks(work, _blocks(job, row_bytes), job.run)


def _blocks(job: Job, row_bytes: int) -> list[slice]:
    """As many for each thread, within half of its memory. A job of one chunk is one block."""
    rows = len(job.same_label)
    if rows <= job.chunk_rows:
        return [slice(0, rows)]
    most_rows = max(1, min(max(MAX_BLOCK_ROWS, job.chunk_rows), job.run.thread_memory // 2 // max(row_bytes, 1)))
    count = tiles.round_up(-(-rows // most_rows), job.run.threads)
    return list(spans(rows, -(-rows // count)))
