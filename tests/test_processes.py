"""Threads, forks, interrupts, caches and imports."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
import torch

import fastmetrics as fm
from fastmetrics import dispatch
from fastmetrics.backends.cpu.collectors import fold
from fastmetrics.backends.cpu.runtime import instruction_sets

ROOT = Path(__file__).parents[1]
HASWELL = "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+popcnt,+sse4.2"


def python(code, **keywords):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def evaluate(seed=0):
    rng = np.random.default_rng(seed)
    return fm.reid.leave_one_out(rng.standard_normal((2000, 48), np.float32), np.arange(2000) % 100, threads=2).map


def test_importing_loads_numpy_only():
    heavy = {"numba", "scipy", "torch", "cupy", "rich", "typer", "duckdb", "PIL", "matplotlib"}
    assert python(f"import sys, fastmetrics; print({heavy} & sys.modules.keys())") == "set()"


def test_calls_from_several_threads_leave_blas_as_it_was():
    wanted = [evaluate(seed) for seed in range(8)]
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = threadpoolctl.threadpool_info()
        assert list(pool.map(evaluate, range(8))) == wanted
        assert threadpoolctl.threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_in_forked_data_loader_workers():
    wanted = [evaluate(seed) for seed in range(2)]
    loader = torch.utils.data.DataLoader(
        range(2), None, num_workers=2, collate_fn=evaluate, multiprocessing_context="fork", timeout=120
    )
    assert list(loader) == wanted


def test_ctrl_c_stops_every_thread_within_a_tile(monkeypatch, rng):
    rows, tiles, place = rng.standard_normal((200_000, 32), np.float32), [], fold.place

    def counted(*arguments):
        tiles.append(None)
        if len(tiles) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        place(*arguments)

    fm.reid.from_embeddings(rows[:5], rows[:50], np.arange(5), np.arange(50))  # a first call may load another BLAS
    blas = threadpoolctl.threadpool_info()
    monkeypatch.setattr(fold, "place", counted)
    with pytest.raises(KeyboardInterrupt):
        fm.reid.from_embeddings(rows[:500], rows, np.arange(500), np.arange(len(rows)) % 50_000, threads=2)
    placed = len(tiles)
    time.sleep(0.1)  # a thread that had gone on would place more
    assert len(tiles) == placed < 25 and threadpoolctl.threadpool_info() == blas


def test_a_call_while_python_shuts_down():
    code = """
        import atexit, numpy as np, fastmetrics as fm
        rows = np.random.default_rng(0).standard_normal((2000, 48), np.float32)
        def report():
            print(fm.reid.leave_one_out(rows, np.arange(2000) % 100, threads=2).map)
        report()
        atexit.register(report)
    """
    assert python(code).split() == [str(evaluate())] * 2


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_memory_mapped_input_streams(tmp_path, rng, dtype):
    np.save(tmp_path / "rows", (rng.standard_normal((50_000, 256)) * 99).astype(dtype))
    rows, ids, how = np.load(tmp_path / "rows.npy", "r"), np.arange(50_000) % 5000, {"memory_limit": 2**22}
    for job in (
        lambda: fm.reid.from_embeddings(rows[:100], rows, ids[:100], ids, **how),
        lambda: fm.reid.from_distances(rows.T, ids[:256], ids, **how),
    ):
        job()
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**22 + 64 * len(rows) < rows.nbytes / 3


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_as_they_come(dtype):
    scores, target = (
        torch.randn(5, 40, generator=torch.Generator().manual_seed(0)).to(dtype).requires_grad_().T,
        torch.arange(40) % 5,
    )
    for family, options in ((fm.topk, {}), (fm.roc, {"softmax": True}), (fm.confusion, {}), (fm.lanes, {})):
        assert (
            family.from_scores(scores, target, **options).to_dict()
            == family.from_scores(scores.tolist(), target.tolist(), **options).to_dict()
        )
    assert fm.reid.leave_one_out(scores, target).map == fm.reid.leave_one_out(scores.tolist(), target.tolist()).map
    assert (
        fm.fid.from_features(scores, scores + 1).value
        == fm.fid.from_features(scores.tolist(), (scores + 1).tolist()).value
    )


@pytest.mark.parametrize(("variables", "threads"), [({"OMP_NUM_THREADS": "3,2"}, 3), ({"LOCAL_WORLD_SIZE": "4096"}, 1)])
def test_the_default_thread_count(monkeypatch, variables, threads):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert dispatch.default_threads() == threads


def test_progress_adds_up_to_one(monkeypatch, backend, rng):
    shares, rows, ids = [], rng.standard_normal((60, 8)), np.arange(60) % 7
    monkeypatch.setattr(dispatch, "progress_bar", lambda label, shown: nullcontext(shares.append))
    for job in (
        lambda **how: fm.reid.leave_one_out(rows, ids, **how),
        lambda **how: fm.reid.from_distances(rows @ rows.T, ids, ids, **how),
        lambda **how: fm.recsys.from_embeddings(rows, rows, ids, **how),
        lambda **how: fm.topk.from_scores(rows, ids, **how),
    ):
        shares.clear()
        job(backend=backend, memory_limit=2**15, progress=True)
        assert sum(shares) == pytest.approx(1)


def test_kernels_run_where_no_cache_folder_is_writable(tmp_path):
    shutil.copytree(ROOT / "fastmetrics", tmp_path / "fastmetrics", ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (tmp_path / "fastmetrics/backends/cpu/__pycache__", tmp_path / "home"):
        blocked.touch()  # a file in a folder's place stops root too, as permissions would not
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    code = "import fastmetrics as fm; print(fm.roc.from_scores([1, 2], [0, 1], backend='cpu').auc, fm.__file__)"
    assert python(code, cwd=tmp_path, env=env) == f"1.0 {tmp_path / 'fastmetrics/__init__.py'}"
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.processors
@pytest.mark.parametrize(("name", "flags"), [("haswell", HASWELL), ("x86-64", "+sse2")], ids=["AVX2", "baseline"])
def test_the_kernels_for_older_processors(name, flags):
    if not instruction_sets.HAS_AVX2 or (name == "haswell" and not instruction_sets.HAS_AVX512):
        pytest.skip("this is the processor's own path, or one that it cannot run")
    env = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": flags, "FASTMETRICS_TEST_EXAMPLES": "25"}
    described = python(
        "from fastmetrics.backends.cpu.runtime import instruction_sets; print(instruction_sets.describe())", env=env
    )
    assert described == {"haswell": "AVX2", "x86-64": "baseline"}[name]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "-m", "kernels", "-p", "no:cacheprovider"],
        env=env,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
