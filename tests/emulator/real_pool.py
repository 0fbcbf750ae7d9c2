"""Run as a script: 100 epochs on CuPy's own memory pools, over a driver that only counts. It prints what that holds."""

import ctypes
import json
import sys
import weakref

import numpy as np

import fastmetrics as fm
from tests.emulator.arrays import DeviceArray, Meter
from tests.emulator.runtime import FakeCuPy

EPOCHS = 100
_CALLBACKS = []


def cupy_with_one_card():
    """Its pools ask the runtime two questions, through pointers that each compiled module copies as it loads."""
    from cupy_backends.cuda.api import runtime

    set_pointer = ctypes.pythonapi.PyCapsule_SetPointer
    set_pointer.argtypes = ctypes.py_object, ctypes.c_void_p
    for name, answer in (("getDevice", 0), ("getDeviceCount", 1)):
        _CALLBACKS.append(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda _, answer=answer: answer))
        set_pointer(runtime.__pyx_capi__[name], ctypes.cast(_CALLBACKS[-1], ctypes.c_void_p))
    import cupy

    return cupy.cuda


class Driver:
    """It gives out addresses, and counts the bytes that have not come back."""

    next_address = 2**40

    def __init__(self, cuda):
        self.held = 0
        self._cuda = cuda
        self._memory = type("Memory", (cuda.BaseMemory,), {})

    def __call__(self, size):
        memory = self._memory()
        memory.ptr, memory.size, memory.device_id = Driver.next_address, size, 0
        Driver.next_address += size
        self.held += size
        weakref.finalize(memory, self._give_back, size)
        return self._cuda.MemoryPointer(memory, 0)

    def _give_back(self, size):
        self.held -= size


def main():
    cuda = cupy_with_one_card()
    scratch, callers = Driver(cuda), Driver(cuda)
    cuda.set_allocator(cuda.MemoryPool(callers).malloc)
    allocators = {"get_allocator": cuda.get_allocator, "using_allocator": cuda.using_allocator}
    sys.modules["cupy"] = fake = FakeCuPy(MemoryPool=lambda: cuda.MemoryPool(scratch), **allocators)
    sys.modules["cupy.cublas"] = fake.cublas
    Meter.allocate = lambda size: [cuda.alloc(size)].clear

    rng = np.random.default_rng(0)
    features, scores, labels = map(DeviceArray, (rng.random((400, 8)), rng.random(400), np.arange(400) % 2))
    held = []
    for _ in range(EPOCHS):
        fid, roc, confusion = fm.fid.Accumulator(), fm.roc.Accumulator(), fm.confusion.Accumulator(2)
        for _ in range(3):
            fid.update(features)
            roc.update(scores, labels)
            confusion.update(target=labels, pred=labels)
        results = fid.compute(), roc.compute(), confusion.compute()
        held.append((scratch.held, callers.held))
    fm.release_gpu_memory()
    assert roc.compute().auc == results[1].auc
    fm.release_gpu_memory()
    print(json.dumps({"held": held, "scratch after release": scratch.held}))


if __name__ == "__main__":
    main()
