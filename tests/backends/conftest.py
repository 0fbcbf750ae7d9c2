import sys
import types

import pytest

from fastmetrics.backends.cuda import self_check
from fastmetrics.core import gpu
from fastmetrics.dispatch import fallback
from tests.emulator import streams


@pytest.fixture
def unchecked(monkeypatch, tmp_path):
    """A machine on which no check has passed yet."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(self_check, "_passed", set())


@pytest.fixture
def trusted(monkeypatch):
    """A machine on which every check has passed."""
    monkeypatch.setattr(self_check, "require", lambda *_: None)


@pytest.fixture
def with_cupy(emulated, unchecked, monkeypatch):
    """Puts a module, or None, in CuPy's place, as in a new process."""

    def install(fake):
        monkeypatch.setitem(sys.modules, "cupy", fake)
        monkeypatch.setitem(sys.modules, "cupy.cublas", fake and fake.cublas)
        monkeypatch.setattr(fallback, "_reported", set())
        return fake

    return install


@pytest.fixture
def torch_cuda(with_cupy, monkeypatch):
    """torch, in use on a side stream of GPU 1."""
    stand_in = types.SimpleNamespace(
        device=streams.selecting,
        current_device=lambda: streams.current.device,
        current_stream=lambda device: types.SimpleNamespace(cuda_stream=77),
        memory_reserved=lambda number: 500,
        memory_allocated=lambda number: 200,
    )
    monkeypatch.setattr(gpu, "torch_in_use", lambda: stand_in)
    return stand_in


@pytest.fixture
def on_cuda(monkeypatch):
    """Makes a tensor that says it is on a GPU. The function's `copied_bytes` has the size of each copy to the host."""
    import torch

    class CudaTensor(torch.Tensor):
        is_cuda = True
        device = types.SimpleNamespace(index=1)

        def cpu(self):
            put.copied_bytes.append(self.nbytes)
            return self.as_subclass(torch.Tensor).clone()

        def numpy(self):
            raise TypeError("can't convert cuda:1 device type tensor to numpy")

        def __dlpack__(self, *, stream):
            return self

        def stored(self):
            return self.as_subclass(torch.Tensor).numpy()

        __array__ = numpy

    def put(values):
        return torch.as_tensor(values).as_subclass(CudaTensor)

    put.copied_bytes = []
    return put
