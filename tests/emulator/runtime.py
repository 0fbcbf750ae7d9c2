"""The emulator behind the CuPy calls that `cupy_device` and `sessions` make, so that their real code runs."""

import types

import numpy as np

from fastmetrics.backends.cuda import signatures
from tests.emulator import streams
from tests.emulator.arrays import FUNCTIONS, DeviceArray, Meter
from tests.emulator.launcher import Launcher
from tests.emulator.streams import current


class OutOfMemoryError(MemoryError):
    pass


class FakeCuPy:
    """`memory` replaces its pools and allocators."""

    def __init__(self, architecture=9, **memory):
        properties = {"name": b"fake", "uuid": b"\x01", "multiProcessorCount": 1, "major": architecture}
        runtime = types.SimpleNamespace(
            getDevice=lambda: current.device,
            getDeviceProperties=lambda number: properties,
            driverGetVersion=lambda: 13000,
            memGetInfo=lambda: (2**31, 2**32),
        )
        pool = types.SimpleNamespace(
            malloc=Meter.scratch.allocate,
            total_bytes=Meter.scratch.free.total,
            free_all_blocks=Meter.scratch.free.clear,
        )
        parts = {
            "runtime": runtime,
            "nvrtc": types.SimpleNamespace(getVersion=lambda: (13, 0)),
            "memory": types.SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            "Device": streams.selecting,
            "Stream": streams.Stream,
            "get_current_stream": lambda: current.stream,
            "MemoryPool": lambda: pool,
            "get_allocator": lambda: Meter.allocate,
            "using_allocator": Meter.allocating,
        }
        vars(self).update(vars(FUNCTIONS))
        self.cuda = types.SimpleNamespace(**parts | memory)
        self.cublas = types.SimpleNamespace(gemm=lambda _, __, a, b, out: times_transposed(a, b, out), syrk=_add_gram)

    def from_dlpack(self, tensor):
        """For a stand-in tensor, which is its own capsule, and must be on the current device."""
        assert tensor.device.index == current.device
        return DeviceArray(tensor.stored())

    def RawModule(self, *, code, options, name_expressions):
        def get_function(expression):
            kernel = signatures.parse(code)[expression.partition("<")[0]]
            return lambda grid, block, args, *, shared_mem: Launcher("forward")(
                kernel, expression, *grid, *block, shared_mem, args
            )

        return types.SimpleNamespace(get_function=get_function)


def _add_gram(trans, a, *, out, beta):
    assert (trans, beta) == ("T", 1)
    Meter.launches += 1
    out.values[:] += np.triu(a.values.T @ a.values)


def times_transposed(a, b, out):
    assert a.dtype == b.dtype == out.dtype
    Meter.launches += 1
    least = np.finfo(np.float32).tiny if a.dtype == np.float32 else 0
    first, second = (np.where(np.abs(side.values) < least, 0, side.values) for side in (a, b))
    np.matmul(first, second.T, out=out.values)
