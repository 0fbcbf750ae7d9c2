"""What needs processes of its own. Each leaves rows for the report."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__ as optional_features

from benchmarks import harness, report
from benchmarks.sweep import commands, points
from tests.test_distributed import torchrun

SMALL_JOB = """
import sys, numpy as np, fastmetrics as fm
rng = np.random.default_rng(0)
rows, ids = rng.standard_normal((500, 32), np.float32), np.arange(500) % 32
{call}
assert "numba" not in sys.modules
"""
SMALL_CALLS = {
    "Re-ID": "fm.reid.from_embeddings(rows[:50], rows[50:], ids[:50], ids[50:])",
    "verification": "fm.verification.all_pairs(rows[:200], ids[:200], far=0.01)",
    "recommenders": "fm.recsys.from_embeddings(rows[:50], rows, ids[:50], k=10)",
    "R-precision": "fm.rprecision.from_embeddings(rows[:200], rows[200:400])",
    "confusion": "fm.confusion.from_scores(rows, ids)",
    "segmentation": "fm.segmentation.from_masks(target=[rows[:60] > 0], pred=[rows[:60] > 1])",
    "top-k": "fm.topk.from_scores(rows, ids)",
    "ROC": "fm.roc.from_scores(rows[:, 0], ids > 9)",
    "FID": "fm.fid.from_features(rows[:250], rows[250:])",
    "generative": "fm.generative.from_features(rows[:100], rows[100:200], kid_subsets=10)",
}
LARGE_JOB = """
import time, numpy as np
rng = np.random.default_rng(0)
ids = np.arange(19_000) % 750 + 1
rows = rng.standard_normal((751, 512), np.float32)[ids] + 2 * rng.standard_normal((19_000, 512), np.float32)
sides = rows[:3000], rows[3000:], ids[:3000], ids[3000:]
began = time.perf_counter()
import fastmetrics as fm
{call}
print(time.perf_counter() - began)
"""
LARGE_CALLS = {
    "Re-ID": "fm.reid.from_embeddings(*sides)",
    "re-ranking": "fm.reid.from_embeddings(*sides, rerank=fm.reid.KReciprocal())",
    "top-k": "fm.recsys.top_k(rows[:4000, :64], rows.reshape(-1, 64), 20)",
}
CASE = """
from benchmarks import cases, harness
job = next(case for case in cases.CASES if case.name == {name!r}).build({scale})
job.ours()
print(harness.best_time(job.ours, 2 * {scale}))
"""


@pytest.fixture(autouse=True)
def bytecode_is_kept(monkeypatch: Any) -> None:
    """As in an installed package."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def python(code: str, **variables: Any) -> str:
    env = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=True).stdout


def test_small_jobs(benchmark: Any, tmp_path: Path, scale: float) -> None:
    def seconds(code: str) -> float:
        return harness.best_time(lambda: python(code, NUMBA_CACHE_DIR=tmp_path), 2 * scale)

    bare = benchmark.pedantic(seconds, ("import numpy",))
    ratios = {family: seconds(SMALL_JOB.format(call=call)) / bare for family, call in SMALL_CALLS.items()}
    slowest = max(ratios, key=ratios.__getitem__)
    measured = f"{min(ratios.values()):.1f}x to {ratios[slowest]:.1f}x ({slowest})"
    title = "A small job of each family, as a whole process with an empty cache"
    benchmark.extra_info["rows"] = [[title, "at most 4x `import numpy`", measured, ratios[slowest] <= 4]]


@pytest.mark.parametrize(("shape", "least"), [((3000, 10), 2), ((500, 10_000), 1)], ids=["small", "wide"])
def test_classify(benchmark: Any, tmp_path: Path, shape: tuple[int, int], least: float, scale: float) -> None:
    rows, classes = shape if scale else (100, 10)
    point = commands.classify(points.Draw(np.random.default_rng(0), tmp_path), (rows, classes))
    timing = benchmark.pedantic(points.measure, (point,))
    measured = f"{timing.gain:.1f}x, in {report.duration(timing.seconds)}"
    benchmark.extra_info["rows"] = [
        [point.title, f"at least {least}x a pandas and scikit-learn script", measured, timing.gain >= least]
    ]


@pytest.mark.parametrize("job", LARGE_CALLS)
def test_first_large_call(benchmark: Any, tmp_path: Path, job: str, scale: float) -> None:
    def seconds() -> float:
        return float(python(LARGE_JOB.format(call=LARGE_CALLS[job]), NUMBA_CACHE_DIR=tmp_path))

    cold, warm = benchmark.pedantic(seconds), min(seconds() for _ in range(3 if scale else 1))
    assert list(tmp_path.rglob("*.nbc"))
    benchmark.extra_info["rows"] = [
        [f"Import and first large {job} call, empty cache", "under 5 s", f"{cold:.1f} s", cold < 5],
        [f"Import and first large {job} call, warm cache", "under 1.5 s", f"{warm:.2f} s", warm < 1.5],
    ]


@pytest.mark.parametrize(("name", "title"), [("roc", "AUC of 10,000,000"), ("two-classes", "Retrieval with 2 classes")])
def test_without_numpys_vector_sorts(benchmark: Any, name: str, title: str, scale: float) -> None:
    code = CASE.format(name=name, scale=scale)
    usual = float(benchmark.pedantic(python, (code,)))
    ratio = float(python(code, NPY_DISABLE_CPU_FEATURES=" ".join(optional_features))) / usual
    benchmark.extra_info["rows"] = [
        [f"{title}, if NumPy has only its scalar sort", "at most 1.3x the usual time", f"{ratio:.2f}x", ratio <= 1.3]
    ]


@pytest.mark.parametrize(("family", "title"), [("reid", "515,913-item gallery"), ("recsys", "million-item catalogue")])
def test_two_ranks(benchmark: Any, family: str, title: str, scale: float) -> None:
    def timed(ranks: int) -> Any:
        done = torchrun(ranks, "-m", "benchmarks.ranks", family, scale, OMP_NUM_THREADS="1")
        assert done.returncode == 0, done.stderr[-2000:]
        return json.loads(done.stdout)

    one, two = timed(1), benchmark.pedantic(timed, (2,))
    assert one["value"] == two["value"]
    gain = one["seconds"] / two["seconds"]
    measured = f"{gain:.2f}x; scratch {one['megabytes']:.0f} MB alone, {two['megabytes']:.0f} MB a rank"
    benchmark.extra_info["rows"] = [
        [f"Two single-threaded ranks, sharded {title}", "1.8x one rank", measured, gain >= 1.8]
    ]
