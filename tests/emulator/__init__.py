"""The cuda backend's own host code and kernels, run on the CPU."""

from contextlib import nullcontext

import numpy as np

from fastmetrics.backends.cuda import CudaBackend
from fastmetrics.backends.cuda.device import Device
from tests.emulator.arrays import DeviceArray, cupy
from tests.emulator.launcher import Launcher

ORDERS = ("forward", "reverse", "seeded")


def _times_transposed(a, b, out):
    assert a.dtype == b.dtype == out.dtype
    least = np.finfo(np.float32).tiny if a.dtype == np.float32 else 0
    first, second = (np.where(np.abs(side.values) < least, 0, side.values) for side in (a, b))
    np.matmul(first, second.T, out=out.values)


class EmulatedBackend(CudaBackend):
    def __init__(self, order):
        super().__init__(_device(order))

    def __reduce__(self):
        return EmulatedBackend, (self.device.launcher.order,)


def _device(order):
    return Device(
        name=f"emulator, {order} order",
        xp=cupy,
        launcher=Launcher(order),
        holds=lambda array: isinstance(array, DeviceArray),
        times_transposed=_times_transposed,
        keep=DeviceArray.copy,
        session=nullcontext,
        free_memory=lambda: 2**30,
        resident_blocks=3,
    )
