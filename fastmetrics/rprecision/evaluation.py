"""Each image's credit: among drawn candidates, or from its rank among all eligible captions."""

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.team import ALONE
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.shards import Shard, agree_on, fingerprint
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans
from fastmetrics.rprecision.formulas import credit, expected_credit, summarise
from fastmetrics.rprecision.options import MAX_CANDIDATES, Options
from fastmetrics.rprecision.pool import CaptionPool, require_captions
from fastmetrics.rprecision.result import RPrecisionResult

NAMES = ("images", "texts")


def evaluate(
    images: ArrayLike,
    texts: ArrayLike,
    pool: CaptionPool,
    options: Options,
    execution: Execution,
    shard: Shard | None = None,
) -> RPrecisionResult:
    """With a `shard`, the images and their `pool` are this process's own."""
    team = shard.team if shard else ALONE
    options.require(shard.total if shard else len(pool.true_text))

    def rank(backend: Backend, run: Run) -> RPrecisionResult:
        scores = ranking.embeddings(backend, run, images, texts, NAMES, "cosine")
        if scores.shape != (len(pool.true_text), pool.captions):
            raise InputError(f"true_text has {len(pool.true_text):,} values, but there are {scores.shape[0]:,} images")
        if shard:
            agree_on(team, options, execution, texts_and_groups=fingerprint([scores.items, *pool.own]))
        own = *score_images(backend, run, scores, pool, options), pool.true_text
        hits, tied, true_text = map(shard.in_input_order, own) if shard else own
        return summarise(hits, tied, true_text, options)

    return dispatch.call("Ranking", texts if shard else images, rank, execution, team)


def draw_from(pool: CaptionPool, options: Options, execution: Execution) -> Ints:
    if options.candidates is None or options.seed is None:
        raise InputError("a draw needs a number of candidates and a seed")
    pool.require(options.candidates, options.replace)
    draw = pool.draw(slice(None), options.candidates, options.seed, options.replace)
    wrong = dispatch.call("Drawing", None, lambda backend, run: backend.draw(draw, run), execution)
    return np.column_stack([pool.true_text, wrong])


def evaluate_listed(
    images: ArrayLike, texts: ArrayLike, candidate_indices: ArrayLike, options: Options, execution: Execution
) -> RPrecisionResult:

    def rank(backend: Backend, run: Run) -> RPrecisionResult:
        scores = ranking.embeddings(backend, run, images, texts, NAMES, "cosine")
        listed = arrays.integers(candidate_indices, "candidate_indices", host=False)
        if listed.ndim != 2 or len(listed) != scores.shape[0]:
            raise InputError(
                f"candidate_indices must have the shape ({scores.shape[0]} x candidates), not {listed.shape}"
            )
        as_listed = options.replaced(candidates=_count_of(listed), seed=None)
        as_listed.require(len(listed))
        true_text, *extremes = arrays.fetched(listed[:, 0], listed.min(), listed.max())
        require_captions(listed, extremes, "candidate_indices", scores.shape[1])
        better, tied = backend.count_candidates(scores, listed[:, 0], listed[:, 1:], run)
        return summarise(credit(better, tied, as_listed), tied, true_text.copy(), as_listed)

    return dispatch.call("Ranking", images, rank, execution)


def _count_of(listed: Ints) -> int:
    return checks.integer(listed.shape[1], "candidates", least=2, most=MAX_CANDIDATES)


def score_images(
    backend: Backend, run: Run, scores: Embeddings, pool: CaptionPool, options: Options
) -> tuple[Floats, Ints]:
    """Each image's credit and its number of ties: for the draw of the options' seed, or without one over all draws."""
    pool.require(options.candidates, options.replace)
    if options.candidates is None or options.seed is None:
        better, tied = _among_all(backend, run, scores, pool)
        return expected_credit(better, tied, pool.eligible, options), tied
    better, tied = _among_drawn(backend, run, scores, pool, options)
    return credit(better, tied, options), tied


def _among_all(backend: Backend, run: Run, scores: Embeddings, pool: CaptionPool) -> Ints:
    counts = np.zeros((2, scores.shape[0]), np.int64)
    row_bytes = ranking.BYTES_PER_SKIPPED * (pool.captions - pool.eligible)
    for rows, block, part in ranking.blocks(backend, run, scores, row_bytes):
        true = ItemLists.one_each(pool.true_text[rows])
        own = pool.own.pick_rows(pool.image_groups[rows])
        ahead = ranking.count_ahead(backend, part, block, true, own)
        counts[:, rows] = ahead.better, ahead.tied
    return counts


def _among_drawn(backend: Backend, run: Run, scores: Embeddings, pool: CaptionPool, options: Options) -> Ints:
    assert options.candidates is not None and options.seed is not None
    images = scores.shape[0]
    counts = np.zeros((2, images), np.int64)
    drawn_bytes = run.host_memory // 4
    run = run.reserving(drawn_bytes)
    blocks = list(spans(images, drawn_bytes // (8 * options.candidates)))
    if len(blocks) > 1:
        scores = backend.prepare(scores, run.part(0))
    for rows in blocks:
        wrong = backend.draw(pool.draw(rows, options.candidates, options.seed, options.replace), run.part(0))
        part = run.part((rows.stop - rows.start) / images)
        counts[:, rows] = backend.count_candidates(scores.take_rows(rows), pool.true_text[rows], wrong, part)
        del wrong  # the next draw takes its memory
    return counts
