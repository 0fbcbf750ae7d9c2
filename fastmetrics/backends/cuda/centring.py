"""The device's passes for `screening.centring`: measuring rows, and moving them."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.screening.centring import Frame, centred
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans


def prepare(device: Device, scores: Embeddings, run: Run) -> Embeddings:
    return centred(scores, partial(_measure, device, run))


def moved(device: Device, stored: Array, factors: Floats, frame: Frame, scales: Any, dtype: DTypeLike) -> Array:
    count, width = stored.shape
    out = device.xp.empty(stored.shape, dtype)
    device.launch(
        "move_rows",
        device.blocks_for(out.size),
        rows=stored,
        factors=device.upload(factors),
        centre=device.upload(frame.centre),
        weights=device.upload(frame.weights),
        scales=device.upload(np.broadcast_to(scales, count)),
        count=count,
        width=width,
        out=out,
    )
    return out


def _measure(device: Device, run: Run, rows: Array, factors: Floats, frame: Frame, other: Floats | None) -> Floats:
    width = rows.shape[1]
    measured = np.empty((2, len(rows)))
    common = {
        "centre": device.upload(frame.centre),
        "weights": device.upload(frame.weights),
        "other": device.upload(frame.centre if other is None else other),
        "square": other is None,
        "width": width,
    }
    row_bytes = 48 + (0 if device.in_place(rows) else 16 * width)
    for span in spans(len(rows), device.memory(run) // row_bytes):
        count = span.stop - span.start
        out = device.xp.empty((2, count), np.float64)
        tile = {"rows": device.stored(rows[span]), "factors": device.upload(factors[span]), "count": count}
        device.launch("measure_rows", warp_blocks(count), out=out, **tile, **common)
        measured[:, span] = out.get()
        tile.clear()  # the next tile takes this one's memory
    return measured
