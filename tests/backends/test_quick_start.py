"""Small jobs start in NumPy, and no count or rank shows it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics import dispatch
from fastmetrics.backends import cpu
from fastmetrics.dispatch import ranking, true_scores
from fastmetrics.dispatch.quick_start import QuickStart
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.run import Run
from tests.backends.cuda_jobs import JOBS

METRICS = ["cosine", "euclidean", "dot"]


def python(code, **variables):
    line = [sys.executable, "-c", f"import sys, numpy as np, fastmetrics as fm\n{code}"]
    done = subprocess.run(
        line, capture_output=True, text=True, env=os.environ | variables, cwd=Path(__file__).parents[2]
    )
    assert done.returncode == 0, done.stderr
    return done


class Switching(QuickStart):
    """Moves to the kernels after a number of primitives."""

    def __init__(self, steps):
        super().__init__(1e9)
        self.steps = steps

    def _affords(self, primitive, arguments):
        self.steps -= 1
        return self.steps >= 0 and super()._affords(primitive, arguments)


def values_of(outcome):
    return list(outcome.flat().values()) if callable(getattr(outcome, "flat", None)) else outcome


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 3, 5, 16, 17, 31, 32, 33, 64, 100]),
    st.sampled_from(METRICS),
    st.sampled_from([np.float16, np.float32, np.float64]),
    st.booleans(),
)
def test_true_scores_have_the_bits_of_the_kernels(seed, width, metric, dtype, has_bias):
    rng = np.random.default_rng(seed)
    queries, items = (
        (rng.standard_normal((rows, width)) * 10 ** rng.uniform(-2, 2, width)).astype(dtype) for rows in (5, 9)
    )
    bias = rng.standard_normal(9) if has_bias else None
    scores = ranking.embeddings(cpu, Run(), queries, items, ("queries", "items"), metric, bias)
    lists = ItemLists.of_lengths(np.full(5, 9), np.tile(np.arange(9), 5))
    wanted = cpu.score_items(scores, lists, Run()).tobytes()
    assert true_scores.norms(items).tobytes() == scores.item_norms.tobytes()
    assert true_scores.of_all(scores).tobytes() == wanted
    assert true_scores.of_pairs(scores, lists.owners(), lists.items).tobytes() == wanted


@pytest.mark.parametrize("metric", METRICS)
def test_near_ties_rank_as_on_the_kernels(rng, metric):
    """The items hold the same numbers in other orders, so only rounding tells their scores apart."""
    items = rng.permuted(np.tile(rng.standard_normal(70), (200, 1)), axis=1)
    queries = np.ones((10, 70)) * rng.uniform(1, 2, (10, 1))
    ids = np.arange(200) % 10

    def ranks(backend):
        keywords = {"metric": metric, "backend": backend}
        retrieval = fm.reid.from_embeddings(queries, items, ids[:10], ids, **keywords)
        by_index = fm.reid.from_embeddings(queries, items, ids[:10], ids, ties="index", **keywords)
        pairs = fm.verification.from_embeddings(queries, items, ids[:10], ids, far=[0.1, 0.5], **keywords)
        best = fm.recsys.top_k(queries, items, 50, **keywords)
        return retrieval.ap.tolist(), by_index.ap.tolist(), pairs.flat(), np.asarray(best).tolist()

    assert ranks(QuickStart(1e9)) == ranks("cpu") != ranks("reference")


@pytest.mark.parametrize("name", JOBS)
def test_a_job_may_move_to_the_kernels_at_any_step(monkeypatch, name):
    wanted = values_of(JOBS[name](np.asarray))
    for steps in range(100):
        backend = Switching(steps)
        monkeypatch.setattr(dispatch, "_for_host_input", lambda *_, backend=backend: backend)
        np.testing.assert_allclose(values_of(JOBS[name](np.asarray)), wanted, rtol=1e-12, atol=1e-14)
        if backend.steps >= 0:
            break
    assert 0 < steps < 99


@pytest.mark.parametrize("family", ["reid", "recsys", "confusion", "roc"])
def test_a_large_job_goes_to_the_kernels(rng, family):
    rows, ids = rng.standard_normal((40_000, 64), np.float32), np.arange(40_000) % 64
    backend = QuickStart()
    {
        "reid": lambda: fm.reid.from_embeddings(rows[:500] + 1, rows, ids[:500], ids, backend=backend),
        "recsys": lambda: fm.recsys.from_embeddings(rows[:500], rows, ids[:500], backend=backend),
        "confusion": lambda: fm.confusion.from_scores(rows, ids, backend=backend),
        "roc": lambda: fm.roc.from_scores(rows, ids, softmax=False, backend=backend),
    }[family]()
    assert backend.allowance == 0


def test_a_small_job_of_each_family_leaves_numba_alone():
    code = """
from fastmetrics.dispatch.quick_start import ALLOWANCE, OF_THE_PROCESS
from tests.backends.cuda_jobs import JOBS
for name in JOBS.keys() - {"re-ranking"}:
    OF_THE_PROCESS.allowance = ALLOWANCE
    JOBS[name](np.asarray)
    assert "numba" not in sys.modules, name
print("done")
"""
    assert python(code).stdout == "done\n"


def test_a_loop_of_small_calls_moves_to_the_kernels():
    code = """
counts, calls = fm.confusion.Accumulator(4), 0
while "numba" not in sys.modules and calls < 10**5:
    counts.update(target=np.arange(256) % 4, pred=np.arange(256) % 2)
    calls += 1
print(calls, counts.compute().matrix.trace())
"""
    calls, right = map(int, python(code).stdout.split())
    assert 100 < calls < 10**5 and right == 128 * calls


def test_compiling_is_told_once_and_loading_is_not(tmp_path):
    code = "for dtype in 'fd': fm.roc.from_scores(np.arange(4, dtype=dtype), [0, 1, 0, 1], backend='cpu')"
    told = [python(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr.count("is compiling") for _ in range(2)]
    assert told == [1, 0]


@pytest.mark.large
def test_after_warm_the_usual_jobs_compile_nothing(tmp_path):
    line = [sys.executable, "-m", "fastmetrics", "warm"]
    subprocess.run(line, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
    code = """
rng = np.random.default_rng(5)
for queries, items, width, classes in [(900, 9000, 768, 700), (5, 50_000, 256, 1000), (500, 20_000, 32, 4)]:
    ids = rng.integers(1, classes, queries), rng.integers(1, classes, items)
    centres = rng.standard_normal((classes, width), np.float32)
    sides = [centres[each] + 2 * rng.standard_normal((len(each), width), np.float32) for each in ids]
    fm.reid.from_embeddings(*sides, *ids)
    fm.verification.from_embeddings(*sides, *ids)
    fm.recsys.top_k(*sides, 50)
    fm.topk.from_scores(sides[1], ids[1] % width)
    fm.confusion.from_scores(sides[1], ids[1] % width)
    fm.roc.from_scores(sides[1].ravel(), rng.random(sides[1].size) < 0.05)
"""
    assert "compiling" not in python(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr
