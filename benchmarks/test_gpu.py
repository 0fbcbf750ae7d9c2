"""Each job on a GPU: the CPU's values at the full size first, then our time and plain torch's, all in one run."""

import sys
from typing import Any

import numpy as np
import pytest
import torch

from benchmarks import harness
from benchmarks.gpu.cases import CASES, Case
from benchmarks.gpu.inputs import Inputs
from benchmarks.harness import Rival
from fastmetrics.core.arrays import is_tensor

SECONDS = 0.3
"""For each side. Every call ends with its values on the host, so the host's clock times the card's work."""
LEAST_ROUNDS = 3


def _card(request: pytest.FixtureRequest) -> str:
    request.getfixturevalue("real_gpu")
    versions = f"CuPy {sys.modules['cupy'].__version__}, torch {torch.__version__}"
    return f"{torch.cuda.get_device_name()} ({versions})"


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:Benchmark fixture was not used")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_on_gpu(benchmark: Any, case: Case, scale: float, request: pytest.FixtureRequest) -> None:
    if scale != harness.TINY:
        benchmark.extra_info["card"] = _card(request)
    given = case.inputs(Inputs(is_tiny=scale == harness.TINY))
    ours = case.ours(*given)
    on_cpu = case.ours(*(each.cpu() if is_tensor(each) else each for each in given))
    np.testing.assert_allclose(ours, on_cpu, rtol=case.rounding, atol=0)
    plain = Rival("plain torch", lambda: case.plain(*given), tolerance=case.tolerance)
    harness.assert_agreement(ours, plain, plain.run())
    if scale == harness.TINY:
        return
    benchmark.extra_info["plain_seconds"] = harness.best_time(plain.run, SECONDS, LEAST_ROUNDS)
    seconds, _ = harness.timed(lambda: case.ours(*given))
    benchmark.pedantic(case.ours, given, rounds=max(LEAST_ROUNDS, harness.rounds_for(seconds, SECONDS)))
