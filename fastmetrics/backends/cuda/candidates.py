"""Ranking among listed candidates, with a warp for each row."""

import numpy as np

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.cuda.scores import scorer_arguments
from fastmetrics.core.arrays import Array, Ints, module_of
from fastmetrics.primitives.candidates import Draw
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans


def draw(draw: Draw, run: Run) -> Ints:
    """Indices come from the host and go back to it, so they are drawn there."""
    from fastmetrics.backends import cpu

    return cpu.draw(draw, run)


def count_candidates(device: Device, scores: Embeddings, true: Array, wrong: Array, run: Run) -> tuple[Ints, Ints]:
    counts = device.xp.empty((len(true), 2), np.int64)
    listed = wrong.shape[1] + 1
    candidate_bytes = 32 + (0 if device.in_place(scores.items) else 16 * scores.width)
    for rows in spans(len(true), device.memory(run) // 2 // (24 * scores.width + listed * candidate_bytes)):
        chosen = module_of(true).concatenate([true[rows, None], wrong[rows]], axis=1).ravel()
        items, places, numbers = device.gathered(scores.items, chosen)
        out = counts[rows]
        scorer = scorer_arguments(device, scores.take_rows(rows))
        lists = {"places": places, "numbers": numbers, "rows": len(out), "count": listed}
        device.launch("count_candidates", warp_blocks(len(out)), items=items, out=out, **scorer, **lists)
        run.advance(len(out) / len(true))
    better, tied = counts.get().T
    return better, tied
