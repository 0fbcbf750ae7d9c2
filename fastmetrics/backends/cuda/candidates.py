"""Ranking among listed candidates, with a warp for each row."""

import numpy as np

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.cuda.scores import in_float64, item_terms
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.candidates import Draw
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans


def draw(draw: Draw, run: Run) -> Ints:
    """Indices come from the host and go back to it, so they are drawn there."""
    from fastmetrics.backends import cpu

    return cpu.draw(draw, run)


def count_candidates(device: Device, scores: Embeddings, true: Ints, wrong: Ints, run: Run) -> tuple[Ints, Ints]:
    counts = np.empty((len(true), 2), np.int64)
    memory = device.memory(run) // 2
    width = scores.items.shape[1]
    listed = wrong.shape[1] + 1
    item_bytes = 16 + (0 if device.in_place(scores.items) else 16 * width)
    whole = None
    if len(scores.items) * item_bytes <= memory:
        whole = device.stored(scores.items), item_terms(device, scores, slice(None))
    for rows in spans(len(true), memory // (24 * width + 32 + listed * (8 if whole else 24 + 16 * width))):
        block = scores.take_rows(rows)
        chosen = np.column_stack([true[rows], wrong[rows]]).ravel()
        items, terms = whole or (device.stored(scores.items[chosen]), item_terms(device, scores, chosen))
        out = device.xp.empty((block.shape[0], 2), np.int64)
        device.launch(
            "count_candidates",
            warp_blocks(len(out)),
            queries=in_float64(device, block.queries),
            query_norms=device.upload(block.query_norms),
            items=items,
            item_terms=terms,
            places=device.upload(chosen if whole else np.arange(len(chosen))),
            rows=len(out),
            count=listed,
            width=width,
            out=out,
        )
        counts[rows] = out.get()
        run.advance(len(out) / len(true))
    return counts[:, 0], counts[:, 1]
