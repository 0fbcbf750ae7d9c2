"""Each image's credit: among drawn candidates, or from its rank among all eligible captions."""

from collections.abc import Iterator

import numpy as np

from fastmetrics import ranking
from fastmetrics.arrays import Floats, Ints
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans
from fastmetrics.rprecision.formulas import Options, credit, expected_credit
from fastmetrics.rprecision.pool import Pool


def score_images(backend: Backend, run: Run, scores: Embeddings, pool: Pool, options: Options) -> tuple[Floats, Ints]:
    """Each image's credit and its number of ties: for the draw of the options' seed, or without one over all draws."""
    pool.require(options.candidates, options.replace)
    better, tied = counts = np.zeros((2, scores.shape[0]), np.int64)
    if options.candidates is None or options.seed is None:
        # An excluded caption takes a sixth of the scratch of a target.
        for rows, part in _with_progress(ranking.blocks(scores, (pool.captions - pool.eligible) // 6 + 1, run), scores, run):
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
