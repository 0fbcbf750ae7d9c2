"""Under "auto", the CPU answers whenever the GPU cannot. A named backend raises."""

import itertools
import types
import warnings

import numpy as np
import pytest
import torch

import fastmetrics as fm
from fastmetrics.core import arrays
from fastmetrics.core.extras import MissingExtraError, NoGpuError, WrongKernelError
from tests.backends.cuda_jobs import IDS, JOBS, ROWS, assert_as_on_the_host
from tests.emulator import on_card
from tests.emulator.arrays import Meter
from tests.emulator.runtime import FakeCuPy, OutOfMemoryError


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def without_driver(fake):
    fake.cuda.runtime.getDeviceProperties = raising(RuntimeError("cudaErrorInsufficientDriver"))
    return "cudaErrorInsufficientDriver", NoGpuError


def without_nvrtc(fake):
    fake.cuda.nvrtc.getVersion = raising(OSError("libnvrtc.so.13: cannot open shared object file"))
    return "libnvrtc.so.13", NoGpuError


def with_a_compile_error(fake):
    fake.RawModule = raising(ValueError("invalid value for --gpu-architecture"))
    return "--gpu-architecture", WrongKernelError


def with_kernels_that_do_nothing(fake):
    fake.RawModule = lambda **_: types.SimpleNamespace(get_function=lambda _: lambda *_, **__: None)
    return "failed its check", WrongKernelError


FAULTS = without_driver, without_nvrtc, with_a_compile_error, with_kernels_that_do_nothing


def said_by(job):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return job(), said


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", JOBS)
def test_the_cpu_answers_after_one_warning_with_the_cause(with_cupy, name, fault):
    cause, _ = fault(with_cupy(FakeCuPy()))
    found, (warning,) = said_by(lambda: [JOBS[name](on_card) for _ in range(2)])
    assert "on the CPU from now on" in str(warning.message) and cause in str(warning.message)
    assert warning.filename.endswith("cuda_jobs.py")
    for each in found:
        assert_as_on_the_host(name, each)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_named_backend_raises(with_cupy, monkeypatch, fault):
    cause, error = fault(with_cupy(FakeCuPy()))
    said_by(lambda: JOBS["top-k"](on_card))
    with pytest.raises(error, match=cause):
        fm.topk.from_scores(on_card(ROWS), IDS, backend="cuda")
    monkeypatch.setenv("FASTMETRICS_BACKEND", "cuda")
    with pytest.raises(error, match=cause):
        JOBS["torchreid"](on_card)


@pytest.mark.parametrize("name", ["labels", "many classes", "lanes", "top-k", "ROC accumulator", "FID accumulator"])
def test_a_batch_counts_once_wherever_the_gpu_runs_out_of_memory(with_cupy, trusted, name):
    def failing_at(wanted):
        numbers = itertools.count()

        def malloc(size):
            if next(numbers) == wanted:
                raise OutOfMemoryError("the card is full")
            return Meter.scratch.allocate(size)

        return types.SimpleNamespace(malloc=malloc, total_bytes=lambda: 0)

    for number in itertools.count():
        with_cupy(FakeCuPy(MemoryPool=lambda number=number: failing_at(number)))
        found, said = said_by(lambda: JOBS[name](on_card))
        assert_as_on_the_host(name, found)
        if not said:
            break
        assert "whenever the GPU is full" in str(said[0].message)
        with Meter.counting() as counts:
            fm.topk.from_scores(on_card(ROWS), IDS)
        assert counts.launches
    assert number > 1


def test_the_torchmetrics_wrapper_goes_on(with_cupy, on_cuda):
    from fastmetrics.dropin.torchmetrics import Metric

    with_a_compile_error(with_cupy(FakeCuPy()))
    metric = Metric(fm.topk.Accumulator(1), value="accuracy@1")
    _, said = said_by(lambda: [metric.update(on_card(np.eye(3)), on_card([0, 1, 1])) for _ in range(2)])
    assert (metric.compute().item(), len(said)) == (2 / 3, 1)


def test_a_fault_of_the_input_is_not_blamed_on_the_gpu(with_cupy, trusted, tmp_path):
    with_cupy(FakeCuPy())
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(ValueError, match="NaN in row 0"):
            fm.topk.from_scores(on_card(ROWS * np.nan), IDS)
        with pytest.raises(FileNotFoundError):
            fm.recsys.from_embeddings(on_card(ROWS), on_card(ROWS), tmp_path / "absent.csv")
    with Meter.counting() as counts:
        fm.topk.from_scores(on_card(ROWS), IDS)
    assert counts.launches


@pytest.mark.parametrize(
    ("variable", "keyword", "put", "is_on_gpu"),
    [
        ("cpu", None, on_card, False),
        (" CUDA", None, np.asarray, True),
        ("", None, on_card, True),
        ("cpu", "auto", on_card, True),
        ("cuda", "reference", on_card, False),
    ],
)
def test_the_variable_sets_the_default(with_cupy, trusted, monkeypatch, variable, keyword, put, is_on_gpu):
    with_cupy(FakeCuPy())
    monkeypatch.setenv("FASTMETRICS_BACKEND", variable)
    with Meter.counting() as counts:
        assert fm.topk.from_scores(put(np.eye(3)), range(3), backend=keyword).accuracy[1] == 1
    assert bool(counts.launches) == is_on_gpu


def test_a_wrong_value_of_the_variable_is_named(monkeypatch):
    monkeypatch.setenv("FASTMETRICS_BACKEND", "gpu")
    with pytest.raises(ValueError, match=r"FASTMETRICS_BACKEND must be one of .*'cuda', not 'gpu'"):
        fm.topk.from_scores(ROWS, IDS)


@pytest.mark.parametrize(
    ("of_torch", "advice"),
    [("13.0", r"built for CUDA 13.0.*\[cuda13\]"), ("12.8", r"\[cuda12\]"), (None, r"or 'cuda13'.*\[cuda12\]")],
)
def test_a_named_backend_never_gives_way_and_the_advice_follows_torch(
    with_cupy, on_cuda, monkeypatch, of_torch, advice
):
    monkeypatch.setattr(torch.version, "cuda", of_torch)
    for cupy in (None, types.SimpleNamespace(__version__="14.0.1", ndarray=type("ndarray", (), {}), cublas=None)):
        with_cupy(cupy)
        with pytest.raises(MissingExtraError, match=advice):
            fm.topk.from_scores(on_cuda(np.eye(2)), [0, 1], backend="cuda")


LARGE_JOBS = {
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
@pytest.mark.parametrize("name", LARGE_JOBS)
def test_without_cupy_auto_reads_cuda_tensors_in_bounded_copies(with_cupy, on_cuda, monkeypatch, rng, name, dtype):
    with_cupy(None)
    monkeypatch.setattr(arrays, "MOST_COPIED_BYTES", 2**18)
    rows, ids = torch.from_numpy(rng.standard_normal((20_000, 64))).to(dtype), torch.arange(20_000) % 3000
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        found = [LARGE_JOBS[name](on_cuda(rows), on_cuda(ids), memory_limit=2**21).to_dict() for _ in range(2)]
    assert found == [LARGE_JOBS[name](rows, ids, memory_limit=2**21).to_dict()] * 2
    assert 0 < max(on_cuda.copied_bytes) <= 2**20 < rows.nbytes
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
