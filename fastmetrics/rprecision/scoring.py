"""Each image's credit: among drawn candidates, or from its rank among all eligible captions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastmetrics.core import ranking
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.dispatch import Backend, Execution, start
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans
from fastmetrics.rprecision.formulas import Options, RPrecisionResult, credit, expected_credit, summarise
from fastmetrics.rprecision.pool import Pool, caption_indices

NAMES = ("images", "texts")
DEFAULT_FOLDS = 10


def evaluate(
    images: ArrayLike, texts: ArrayLike, pool: Pool, options: Options, execution: Execution
) -> RPrecisionResult:
    options.require(len(pool.true_text))
    with start("Ranking", images, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, images, texts, NAMES, "cosine")
        if scores.shape != (len(pool.true_text), pool.captions):
            raise ValueError(f"true_text has {len(pool.true_text):,} values, but there are {scores.shape[0]:,} images")
        return summarise(*score_images(backend, run, scores, pool, options), options)


def draw_from(pool: Pool, options: Options, execution: Execution) -> Ints:
    if options.candidates is None or options.seed is None:
        raise ValueError("a draw needs a number of candidates and a seed")
    pool.require(options.candidates, options.replace)
    with start("Drawing", None, **execution) as (backend, run):
        wrong = backend.draw(pool.draw(slice(None), options.candidates, options.seed, options.replace), run)
    return np.column_stack([pool.true_text, wrong])


def evaluate_listed(
    images: ArrayLike, texts: ArrayLike, candidate_indices: ArrayLike, options: Options, execution: Execution
) -> RPrecisionResult:
    with start("Ranking", images, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, images, texts, NAMES, "cosine")
        listed = caption_indices(candidate_indices, "candidate_indices", scores.shape[1])
        if listed.ndim != 2 or len(listed) != scores.shape[0]:
            raise ValueError(
                f"candidate_indices must have the shape ({scores.shape[0]} x candidates), not {listed.shape}"
            )
        options = replace(options, candidates=listed.shape[1], seed=None)
        options.require(len(listed))
        better, tied = backend.count_candidates(scores, listed[:, 0], listed[:, 1:], run)
    return summarise(credit(better, tied, options), tied, options)


def score_images(backend: Backend, run: Run, scores: Embeddings, pool: Pool, options: Options) -> tuple[Floats, Ints]:
    """Each image's credit and its number of ties: for the draw of the options' seed, or without one over all draws."""
    pool.require(options.candidates, options.replace)
    better, tied = counts = np.zeros((2, scores.shape[0]), np.int64)
    if options.candidates is None or options.seed is None:
        # An excluded caption takes a sixth of the scratch of a target.
        for rows, part in _with_progress(
            ranking.blocks(scores, (pool.captions - pool.eligible) // 6 + 1, run), scores, run
        ):
            true, own = ItemLists.one_each(pool.true_text[rows]), pool.own.pick_rows(pool.image_groups[rows])
            ahead = ranking.count_ahead(backend, part, scores.take_rows(rows), true, own)
            counts[:, rows] = ahead.better, ahead.tied
        return expected_credit(better, tied, pool.eligible, options), tied
    for rows, part in _with_progress(spans(len(better), run.host_memory // (32 * options.candidates)), scores, run):
        wrong = backend.draw(pool.draw(rows, options.candidates, options.seed, options.replace), part.part(0))
        counts[:, rows] = backend.count_candidates(scores.take_rows(rows), pool.true_text[rows], wrong, part)
    return credit(better, tied, options), tied


def _with_progress(blocks: Iterator[slice], scores: Embeddings, run: Run) -> Iterator[tuple[slice, Run]]:
    return ((rows, run.part((rows.stop - rows.start) / scores.shape[0])) for rows in blocks)
