"""The cuda backend's own host code and kernels, run on the CPU."""

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.primitives import Primitives
from tests.emulator.arrays import DeviceArray, Meter, cupy
from tests.emulator.launcher import Launcher

ORDERS = ("forward", "reverse", "seeded")
PRECISIONS = ("int8", "float32", "float64")


def _times_transposed(a, b, out):
    assert a.dtype == b.dtype == out.dtype
    Meter.launches += 1
    least = np.finfo(np.float32).tiny if a.dtype == np.float32 else 0
    first, second = (np.where(np.abs(side.values) < least, 0, side.values) for side in (a, b))
    np.matmul(first, second.T, out=out.values)


class EmulatedBackend(Primitives):
    """Without the known-answer checks, which have tests of their own."""

    def __init__(self, order, precisions=PRECISIONS):
        super().__init__(device(order, precisions))

    def __reduce__(self):
        return EmulatedBackend, (self.device.launcher.order, self.device.precisions)


def device(order, precisions=PRECISIONS):
    return Device(
        name=f"emulator, {order} order",
        identity=f"the emulator ({order} order)",
        xp=cupy,
        launcher=Launcher(order),
        holds=lambda array: isinstance(array, DeviceArray),
        times_transposed=_times_transposed,
        precisions=precisions,
        session=lambda: Meter.allocating(Meter.scratch),
        lasting=lambda: Meter.allocating(Meter.callers),
        free_memory=lambda: 2**31,
        resident_blocks=3,
    )
