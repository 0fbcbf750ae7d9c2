"""The device's passes for `screening.centring`: measuring rows, and moving them."""

from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.cuda.scores import streamed_spans
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.backends.screening.centring import CentredItems, CentredQueries, Frame, centred
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run


def prepare(device: Device, scores: Embeddings, run: Run) -> Embeddings:
    return centred(scores, partial(_measure, device, run))


class Mover:
    """Moves tiles of one side into its frame, and scales them into the unit ball, or one of another `length`."""

    def __init__(
        self, device: Device, side: CentredQueries | CentredItems, width: int, length: Floats | float = 1.0
    ) -> None:
        self._device = device
        self._width = width
        scales = np.atleast_1d(length / side.radius)
        self.arguments = {
            "factors": device.upload(side.factors),
            "centre": device.upload(side.frame.centre),
            "weights": device.upload(side.frame.weights),
            "scales": device.upload(scales),
            "scale_step": len(scales) > 1,
            "width": width,
        }

    def moved(self, tile: Tile, dtype: DTypeLike) -> Array:
        out = self._device.xp.empty((tile.length, self._width), dtype)
        arguments = self.arguments | tile.arguments
        self._device.launch("move_rows", warp_blocks(tile.length), rows=tile.rows, out=out, **arguments)
        return out


def _measure(device: Device, run: Run, rows: Array, factors: Array, frame: Frame, other: Floats | None) -> Array:
    measured = device.xp.empty((2, len(rows)), np.float64)
    factors = device.upload(factors)
    common = {
        "centre": device.upload(frame.centre),
        "weights": device.upload(frame.weights),
        "other": device.upload(frame.centre if other is None else other),
        "square": other is None,
        "width": rows.shape[1],
    }
    for span in streamed_spans(device, rows, run):
        count = span.stop - span.start
        own = {"factors": factors[span], "count": count, "lengths": measured[0, span], "products": measured[1, span]}
        device.launch("measure_rows", warp_blocks(count), rows=device.stored(rows[span]), **own, **common)
    return measured
