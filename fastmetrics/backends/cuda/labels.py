"""Label ranks, with a warp for each row."""

from typing import get_args

import numpy as np

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.cuda.scores import streamed_spans
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.labels import ignores_a_label
from fastmetrics.primitives.ranking import Matrix, TieOrder
from fastmetrics.primitives.run import Run

TIE_RULES = get_args(TieOrder)


def rank_labels(
    device: Device, scores: Matrix, labels: Array, ignore_index: int | None, ties: TieOrder, run: Run
) -> tuple[Ints, Ints]:
    rows, classes = scores.shape
    labels = device.upload(labels, np.int64)
    out = device.xp.empty((2, rows), np.int64)
    ignores = ignores_a_label(ignore_index)
    rules = {"ignores": ignores, "ignore_index": ignore_index if ignores else 0, "ties": TIE_RULES.index(ties)}
    for span in streamed_spans(device, scores.values, run):
        count = span.stop - span.start
        part = {"scores": device.stored(scores.values[span], exactly=True), "labels": labels[span]}
        part |= {"out": out[0, span], "copied_labels": out[1, span]}
        device.launch("rank_labels", warp_blocks(count), rows=count, classes=classes, **part, **rules)
        part.clear()  # the next tile takes this one's memory
        run.advance(count / rows)
    found, on_host = out.get()
    return found, on_host
