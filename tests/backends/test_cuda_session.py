"""Work happens on the input's GPU, in order with its stream, and in scratch of our own."""

import importlib.util
import itertools
import json
import os
import types

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import dispatch
from fastmetrics.backends.cuda import pools
from fastmetrics.core import arrays
from tests.backends.cuda_jobs import IDS, JOBS, ROWS, assert_as_on_the_host
from tests.emulator import CARD, on_card, streams
from tests.emulator.arrays import Meter
from tests.emulator.runtime import FakeCuPy, OutOfMemoryError
from tests.emulator.streams import WrongPlaceError, current
from tests.test_processes import ROOT, python


@pytest.fixture
def users_stream(with_cupy, trusted):
    """The user has made a stream of GPU 1 current with ``use()``, and then gone back to GPU 0."""
    with_cupy(FakeCuPy())
    with streams.selecting(CARD):
        stream = streams.Stream(CARD, 5)
        stream.use()
    yield stream
    assert (current.device, current.streams[CARD]) == (0, stream)
    current.streams[CARD] = streams.NULL[CARD]


def test_the_emulator_refuses_another_device_and_another_stream(emulated):
    array = on_card(np.ones(3))
    with pytest.raises(WrongPlaceError, match="GPU 1 was touched from GPU 0"):
        array[1:].sum()
    with streams.selecting(CARD), streams.Stream(CARD, 5) as side:
        with pytest.raises(WrongPlaceError, match="another stream"):
            array.sum()
        side.wait_event(streams.NULL[CARD].record())
        assert array.sum().get() == 3


@pytest.mark.parametrize("name", JOBS)
def test_a_job_runs_on_its_inputs_gpu_and_leaves_the_users_choices(users_stream, name):
    with Meter.counting() as counts:
        found = JOBS[name](on_card)
    assert counts.launches and users_stream.finished == users_stream.queued
    assert_as_on_the_host(name, found)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_takes_input_that_is_spread_over_two_gpus(users_stream, name):
    numbers = itertools.cycle([1, 0, 0, 1, 0])
    assert_as_on_the_host(name, JOBS[name](lambda values: on_card(values, next(numbers))))


@pytest.mark.parametrize("name", JOBS)
def test_a_tensor_is_met_on_torchs_stream_which_waits_for_cupys(users_stream, torch_cuda, on_cuda, name):
    kinds = itertools.cycle([on_cuda, on_card, on_card])
    assert_as_on_the_host(name, JOBS[name](lambda values: next(kinds)(values)))
    assert streams.EXTERNAL[77].finished == streams.EXTERNAL[77].queued


def test_tensors_alone_leave_cupys_stream_empty(users_stream, torch_cuda, on_cuda):
    before = streams.EXTERNAL[77].queued
    assert_as_on_the_host("Re-ID", JOBS["Re-ID"](on_cuda))
    assert streams.EXTERNAL[77].queued > before and not users_stream.queued


def test_a_large_tensor_on_another_gpu_streams_through_the_host(users_stream, on_cuda, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_COPIED_BYTES", 0)
    gallery, ids = np.tile(ROWS, (40, 1)), np.tile(IDS, 40)
    found = fm.reid.from_embeddings(on_card(ROWS[:3], 0), on_cuda(gallery), IDS[:3], ids, memory_limit=2**16)
    assert found.to_dict() == fm.reid.from_embeddings(ROWS[:3], gallery, IDS[:3], ids).to_dict()
    assert 0 < max(on_cuda.copied_bytes) < gallery.nbytes


def test_the_cpu_reads_a_strided_array_and_leaves_the_users_stream(users_stream):
    with Meter.counting() as counts:
        found = fm.topk.from_scores(on_card(np.eye(6))[::2, ::2], range(3), backend="cpu")
    assert (found.accuracy[1], counts.launches) == (1, 0)


def test_a_call_from_the_users_own_code_inside_a_session_keeps_to_its_backend(users_stream):
    def batches():
        assert fm.topk.from_scores(on_card(np.eye(3), 0), range(3), backend="cpu").accuracy[1] == 1
        yield [0.2, 0.7], [0, 1]

    assert fm.roc.from_batches(batches, backend="cuda").auc == 1


def test_scratch_is_kept_until_it_is_released(users_stream):
    fm.topk.from_scores(on_card(np.eye(3)), range(3))
    assert Meter.scratch.free.total()
    fm.release_gpu_memory()
    assert not Meter.scratch.free.total()


def test_torchs_idle_cache_counts_as_free_and_is_emptied_only_when_needed(torch_cuda):
    emptied = []
    torch_cuda.empty_cache = lambda: emptied.append(True)

    def malloc(size):
        if size > 100 and not emptied:
            raise OutOfMemoryError
        return size

    blocks = types.SimpleNamespace(malloc=malloc, total_bytes=lambda: 40)
    pool = pools.Pool(FakeCuPy(MemoryPool=lambda: blocks), CARD)
    assert (pool.free_bytes(2**32), pool.free_bytes(7)) == (2**31 + 40 + 300, 7)
    assert (pool.allocate(100), emptied) == (100, [])
    assert (pool.allocate(200), emptied) == (200, [True])
    blocks.total_bytes = int  # later tests release every pool


@pytest.mark.parametrize(
    ("architecture", "tf32", "precisions"),
    [(9, "0", "int8 float32 float64"), (7, "0", "float32 float64"), (8, "1", "int8 float64")],
)
def test_the_screens_that_a_card_gets(with_cupy, monkeypatch, architecture, tf32, precisions):
    with_cupy(FakeCuPy(architecture))
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", tf32)
    assert dispatch.open_backend("cuda").device.precisions == tuple(precisions.split())


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy, though no GPU")
def test_cupys_real_pool_does_not_grow_and_accumulators_do_not_pin_it(emulated, tmp_path):
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    report = json.loads(python("from tests.emulator import real_pool; real_pool.main()", cwd=ROOT, env=env))
    assert len(report["held"]) == 100
    assert report["held"][-1] == report["held"][4]
    assert min(report["held"][-1]) > 0
    assert report["scratch after release"] == 0


@pytest.mark.parametrize("put", [np.asarray, on_card])
def test_the_bfloat16_of_cupy_and_numpy(emulated, rng, put):
    import ml_dtypes

    rows, ids = rng.standard_normal((30, 8)).astype(ml_dtypes.bfloat16), np.arange(30) % 5
    wanted = fm.reid.leave_one_out(rows.astype(np.float32), ids).to_dict()
    for backend in (emulated, "cpu"):
        assert fm.reid.leave_one_out(put(rows), ids, backend=backend).to_dict() == wanted
