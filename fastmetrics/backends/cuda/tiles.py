"""Tiles of a call's items on the device."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.core.arrays import Array

GOLDEN_SHARE = (math.sqrt(5) - 1) / 2


class Tile(NamedTuple):
    """Its position p, from 0, holds the item ``(first + p) * stride % total``."""

    rows: Array
    """`stored`: all the items if it `is_whole`, and else only its own, in order."""
    first: int
    stride: int
    total: int
    is_whole: bool
    length: int

    @classmethod
    def of(cls, device: Device, rows: Array, positions: slice, stride: int = 1) -> "Tile":
        total = len(rows)
        if is_whole := device.in_place(rows):
            held = rows
        elif stride == 1:
            held = rows[positions]
        else:
            held = rows[np.arange(positions.start, positions.stop) * stride % total]
        return cls(device.stored(held), positions.start, stride, total, is_whole, positions.stop - positions.start)

    @property
    def order(self) -> dict[str, Any]:
        return {"first": self.first, "stride": self.stride, "total": self.total, "count": self.length}

    @property
    def arguments(self) -> dict[str, Any]:
        """What a kernel's ``Tile`` takes, and the count."""
        return self.order | {"is_whole": self.is_whole}


def bytes_per_item(device: Device, rows: Array) -> int:
    return 0 if device.in_place(rows) else 16 * rows.shape[1]


def scattering_stride(total: int) -> int:
    """With it, every run of positions is spread evenly over the items, in whatever order they were sorted."""
    stride = max(1, round(GOLDEN_SHARE * total))
    while math.gcd(stride, total) > 1:
        stride += 1
    return stride
