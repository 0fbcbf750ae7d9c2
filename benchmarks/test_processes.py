"""What needs processes of its own. Each leaves rows for the report."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from tests.test_distributed import torchrun

FIRST_CALL = """
import time, numpy as np
rows = np.random.default_rng(0).standard_normal((20_000, 512), np.float32)
began = time.perf_counter()
import fastmetrics as fm
{call}
print(time.perf_counter() - began)
"""
CALLS = {
    "Re-ID": "fm.reid.leave_one_out(rows[:1000], np.arange(1000) % 100)",
    "top-k": "fm.recsys.top_k(rows[:1000], rows, 10)",
}


@pytest.mark.parametrize("job", CALLS)
def test_first_call(benchmark: Any, tmp_path: Path, job: str, scale: float) -> None:
    code = FIRST_CALL.format(call=CALLS[job])

    def seconds() -> float:
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return float(subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True).stdout)

    cold, warm = benchmark.pedantic(seconds), min(seconds() for _ in range(3 if scale else 1))
    assert list(tmp_path.rglob("*.nbc"))
    benchmark.extra_info["rows"] = [
        [f"Import and first {job} call, empty cache", "under 15 s", f"{cold:.1f} s", cold < 15],
        [f"Import and first {job} call, warm cache", "under 1.5 s", f"{warm:.2f} s", warm < 1.5],
    ]


@pytest.mark.parametrize(("family", "title"), [("reid", "515,913-item gallery"), ("recsys", "million-item catalogue")])
def test_two_ranks(benchmark: Any, family: str, title: str, scale: float) -> None:
    def report(ranks: int) -> Any:
        done = torchrun(ranks, "-m", "benchmarks.ranks", family, scale, OMP_NUM_THREADS="1")
        assert done.returncode == 0, done.stderr[-2000:]
        return json.loads(done.stdout)

    one, two = report(1), benchmark.pedantic(report, (2,))
    assert one["value"] == two["value"]
    gain = one["seconds"] / two["seconds"]
    measured = f"{gain:.2f}x; scratch {one['megabytes']:.0f} MB alone, {two['megabytes']:.0f} MB a rank"
    benchmark.extra_info["rows"] = [
        [f"Two single-threaded ranks, sharded {title}", "1.8x one rank", measured, gain >= 1.8]
    ]
