"""The emulator behind the CuPy calls that `cupy_device` makes, so that the real session runs."""

import types
from contextlib import contextmanager

import numpy as np

from fastmetrics.backends.cuda import signatures
from tests import emulator
from tests.emulator.launcher import Launcher


class CUDARuntimeError(RuntimeError):
    pass


class OutOfMemoryError(MemoryError):
    pass


class FakeCuPy(types.SimpleNamespace):
    """It logs what it is asked to do. `memory` replaces its pools and allocators."""

    def __init__(self, architecture=9, **memory):
        self.log, self.has_gpu = [], True
        properties = {"name": b"fake", "uuid": b"\x01", "multiProcessorCount": 1, "major": architecture}
        runtime = types.SimpleNamespace(
            CUDARuntimeError=CUDARuntimeError,
            getDevice=self._current_device,
            getDeviceProperties=lambda number: properties,
            driverGetVersion=lambda: 13000,
            memGetInfo=lambda: (2**31, 2**32),
        )
        stream = types.SimpleNamespace(
            null=self._stream("null"), from_external=lambda given: self._stream(given.__cuda_stream__()[1])
        )
        pool = types.SimpleNamespace(total_bytes=lambda: 0, free_all_blocks=lambda: self.log.append("freed"))
        parts = {
            "runtime": runtime,
            "nvrtc": types.SimpleNamespace(getVersion=lambda: (13, 0)),
            "memory": types.SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
            "Device": lambda number: self.logging(f"CuPy selects {number}"),
            "Stream": stream,
            "get_current_stream": lambda: self._stream("CuPy's"),
            "MemoryPool": lambda: pool,
            "get_allocator": lambda: None,
            "using_allocator": lambda allocator: self.logging(None),
        }
        self.cublas = types.SimpleNamespace(
            gemm=lambda _, __, a, b, out: np.matmul(a.values, b.values.T, out=out.values)
        )
        super().__init__(**vars(emulator.cupy), cuda=types.SimpleNamespace(**parts | memory))

    @contextmanager
    def logging(self, entry, value=None):
        self.log += [entry] if entry else []
        yield value

    def _current_device(self):
        if not self.has_gpu:
            raise CUDARuntimeError("no driver")
        return 0

    def _stream(self, name):
        log = self.log

        class Stream:
            def __enter__(self):
                return self

            def __exit__(self, *_):
                pass

            def synchronize(self):
                log.append(f"waits for stream {name}")

        return Stream()

    def RawModule(self, *, code, options, name_expressions):
        def get_function(expression):
            kernel = signatures.parse(code)[expression.partition("<")[0]]
            return lambda grid, block, args, *, shared_mem: Launcher("forward")(
                kernel, expression, *grid, *block, shared_mem, args
            )

        return types.SimpleNamespace(get_function=get_function)
