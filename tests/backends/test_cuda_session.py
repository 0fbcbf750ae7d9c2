"""Choosing the GPU, its stream and its memory; and GPU input on a machine without CuPy."""

import importlib.util
import json
import os
import sys
import types
import warnings

import ml_dtypes
import numpy as np
import pytest
import torch

import fastmetrics as fm
from fastmetrics.backends.cuda import cupy_device, pools, self_check
from fastmetrics.core import arrays, dispatch, gpu
from fastmetrics.core.extras import MissingExtraError, NoGpuError
from tests.emulator.arrays import DeviceArray
from tests.emulator.runtime import FakeCuPy, OutOfMemoryError
from tests.test_processes import ROOT, python


class CudaTensor(torch.Tensor):
    """A tensor that says it is on GPU 1, and notes the size of each copy to the host."""

    is_cuda = True
    device = types.SimpleNamespace(index=1)

    def cpu(self):
        self.copied_bytes.append(self.nbytes)
        return self.as_subclass(torch.Tensor).clone()

    def numpy(self):
        raise TypeError("can't convert cuda:1 device type tensor to numpy")

    __array__ = numpy


@pytest.fixture
def on_cuda(monkeypatch):
    monkeypatch.setattr(CudaTensor, "copied_bytes", [], raising=False)
    return lambda values: torch.as_tensor(values).as_subclass(CudaTensor)


@pytest.fixture
def with_cupy(emulated, monkeypatch, tmp_path):
    """Puts a module, or None, in CuPy's place."""
    caches = cupy_device._compiled, cupy_device._card, dispatch._has_cupy

    def install(fake):
        monkeypatch.setitem(sys.modules, "cupy", fake)
        monkeypatch.setitem(sys.modules, "cupy.cublas", fake and fake.cublas)
        for cache in caches:
            cache.cache_clear()
        return fake

    monkeypatch.setattr(pools, "_pools", {})
    monkeypatch.setattr(self_check, "_passed", set())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield install
    for cache in caches:
        cache.cache_clear()


@pytest.fixture
def torch_cuda(monkeypatch):
    """torch, in use on GPU 1 and on stream 77."""

    def install(fake):
        stand_in = types.SimpleNamespace(
            device=lambda number: fake.logging(f"torch selects {number}"),
            current_device=lambda: 1,
            current_stream=lambda device: types.SimpleNamespace(cuda_stream=77),
            memory_reserved=lambda number: 500,
            memory_allocated=lambda number: 200,
            empty_cache=lambda: fake.log.append("torch empties its cache"),
        )
        monkeypatch.setattr(gpu, "torch_in_use", lambda: stand_in)
        return stand_in

    return install


def test_auto_follows_device_input_and_keeps_its_scratch_until_asked(with_cupy):
    fake, rows = with_cupy(FakeCuPy()), DeviceArray(np.eye(3))
    assert fm.topk.from_scores(rows, range(3)).accuracy[1] == 1
    assert fm.topk.from_scores(rows, range(3), backend="cpu").accuracy[1] == 1
    assert fake.log == ["waits for stream CuPy's"]
    fm.release_gpu_memory()
    assert fake.log[1:] == ["freed"]
    fake.has_gpu = False
    with pytest.raises(NoGpuError, match=r"no usable GPU.*'cuda12' or 'cuda13'"):
        fm.topk.from_scores(np.eye(2), [0, 1], backend="cuda")


@pytest.mark.parametrize(("handle", "stream"), [(77, 77), (0, "null")])
def test_a_tensor_is_met_on_its_gpu_and_stream_by_torchs_own_choice(with_cupy, torch_cuda, on_cuda, handle, stream):
    fake = with_cupy(FakeCuPy())
    torch_cuda(fake).current_stream = lambda device: types.SimpleNamespace(cuda_stream=handle)
    with dispatch.start("", on_cuda([1.0])):
        pass
    assert fake.log == ["torch selects 1", f"waits for stream {stream}"]


def test_torchs_idle_cache_counts_as_free_and_is_emptied_only_when_needed(with_cupy, torch_cuda):
    def malloc(size):
        if size > 100 and not fake.log:
            raise OutOfMemoryError
        return size

    fake = with_cupy(FakeCuPy(MemoryPool=lambda: types.SimpleNamespace(malloc=malloc, total_bytes=lambda: 40)))
    torch_cuda(fake)
    assert cupy_device.open_device(None).free_memory() == 2**31 + 40 + 300
    assert (pools.pool_of(fake, 1).allocate(100), fake.log) == (100, [])
    assert (pools.pool_of(fake, 1).allocate(200), fake.log) == (200, ["torch empties its cache"])


@pytest.mark.parametrize(
    ("architecture", "tf32", "precisions"),
    [(9, "0", "int8 float32 float64"), (7, "0", "float32 float64"), (8, "1", "int8 float64")],
)
def test_the_screens_that_a_card_gets(with_cupy, monkeypatch, architecture, tf32, precisions):
    with_cupy(FakeCuPy(architecture))
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", tf32)
    assert cupy_device.open_device(None).precisions == tuple(precisions.split())


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy, though no GPU")
def test_cupys_real_pool_does_not_grow_and_accumulators_do_not_pin_it(emulated, tmp_path):
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    report = json.loads(python("from tests.emulator import real_pool; real_pool.main()", cwd=ROOT, env=env))
    assert len(report["held"]) == 100
    assert report["held"][-1] == report["held"][4]
    assert min(report["held"][-1]) > 0
    assert report["scratch after release"] == 0


@pytest.mark.parametrize("put", [np.asarray, DeviceArray])
def test_the_bfloat16_of_cupy_and_numpy(emulated, rng, put):
    rows, ids = rng.standard_normal((30, 8)).astype(ml_dtypes.bfloat16), np.arange(30) % 5
    wanted = fm.reid.leave_one_out(rows.astype(np.float32), ids).to_dict()
    for backend in (emulated, "cpu"):
        assert fm.reid.leave_one_out(put(rows), ids, backend=backend).to_dict() == wanted


@pytest.mark.parametrize(
    ("of_torch", "advice"),
    [("13.0", r"built for CUDA 13.0.*\[cuda13\]"), ("12.8", r"\[cuda12\]"), (None, r"or 'cuda13'.*\[cuda12\]")],
)
def test_a_named_backend_never_gives_way_and_the_advice_follows_torch(
    with_cupy, on_cuda, monkeypatch, of_torch, advice
):
    monkeypatch.setattr(torch.version, "cuda", of_torch)
    for cupy in (None, types.SimpleNamespace(__version__="14.0.1", cublas=None)):
        with_cupy(cupy)
        with pytest.raises(MissingExtraError, match=advice):
            fm.topk.from_scores(on_cuda(np.eye(2)), [0, 1], backend="cuda")


JOBS = {
    "Re-ID": lambda rows, ids, **how: fm.reid.from_embeddings(rows[:50], rows, ids[:50], ids, **how),
    "one query": lambda rows, ids, **how: fm.reid.from_embeddings(rows[:1], rows, ids[:1] % 2, ids % 2, **how),
    "distances": lambda rows, ids, **how: fm.reid.from_distances(rows.T, ids[:64], ids, **how),
    "recommender": lambda rows, ids, **how: fm.recsys.from_embeddings(rows[:200], rows, ids[:200], **how),
    "recommender's scores": lambda rows, ids, **how: fm.recsys.from_scores(rows.T, ids[:64], **how),
    "R-precision": lambda rows, ids, **how: fm.rprecision.from_embeddings(rows[:99], rows, true_text=ids[:99], **how),
    "top-k": lambda rows, ids, **how: fm.topk.from_scores(rows, ids % 64, **how),
    "logits": lambda rows, ids, **how: fm.confusion.from_scores(rows, ids % 64, **how),
    "threshold": lambda rows, ids, **how: fm.confusion.from_scores(rows, rows > 0.5, threshold=0.3, **how),
    "masks": lambda rows, ids, **how: fm.confusion.from_labels(
        target=rows > 0, pred=(rows > 1).long(), num_classes=2, **how
    ),
    "lanes": lambda rows, ids, **how: fm.lanes.from_scores(
        rows.reshape(-1, 16, 4), ids[:, None].expand(-1, 4) % 16, **how
    ),
    "FID": lambda rows, ids, **how: fm.fid.from_features(rows, rows * 2, **how),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", JOBS)
def test_without_cupy_auto_reads_cuda_tensors_in_bounded_copies(with_cupy, on_cuda, monkeypatch, rng, name, dtype):
    with_cupy(None)
    monkeypatch.setattr(arrays, "MOST_COPIED_BYTES", 2**18)
    rows, ids = torch.from_numpy(rng.standard_normal((20_000, 64))).to(dtype), torch.arange(20_000) % 3000
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        found = [JOBS[name](on_cuda(rows), on_cuda(ids), memory_limit=2**21).to_dict() for _ in range(2)]
    assert found == [JOBS[name](rows, ids, memory_limit=2**21).to_dict()] * 2
    assert 0 < max(CudaTensor.copied_bytes) <= 2**20 < rows.nbytes
    (warning,) = said
    assert "on the CPU" in str(warning.message) and 'pip install ".[cuda1' in str(warning.message)


def test_without_cupy_a_fault_in_a_large_tensor_is_named(with_cupy, on_cuda, monkeypatch):
    with_cupy(None)
    monkeypatch.setattr(arrays, "MOST_COPIED_BYTES", 0)
    rows, ids = np.ones((30, 4)), np.arange(30) % 4
    rows[7, 2] = np.nan
    for job in (fm.reid.leave_one_out, fm.topk.from_scores, fm.confusion.from_scores, fm.roc.from_scores):
        with pytest.raises(ValueError, match=r"NaN (in row 7|at \[7\])"):
            job(on_cuda(rows), on_cuda(ids), backend="cpu")
