"""Runs with ids, beside pytrec_eval. Reading, checking and, for files, starting Python are all in the time."""

import compileall
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pytest

import fastmetrics as fm
from benchmarks import harness

TURNS = 7
PEER_ON_FILES = """
import sys, pytrec_eval
run, qrels = pytrec_eval.parse_run(open(sys.argv[1])), pytrec_eval.parse_qrel(open(sys.argv[2]))
values = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut_10"}).evaluate(run).values()
print(sum(each["ndcg_cut_10"] for each in values) / len(values))
"""
# A child starts with its parent's peak, so a small process in between does the asking.
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def in_turns(calls: list[Callable[[], float]], turns: int) -> list[float]:
    """The median time of each call, made back to back so that all meet the same load. The first two must agree."""
    timings = [[harness.timed(call) for call in calls] for _ in range(turns)]
    assert timings[0][0][1] == pytest.approx(timings[0][1][1], abs=1e-9)
    assert timings[0][0][1] > 0
    return [statistics.median(seconds for seconds, _ in column) for column in zip(*timings, strict=True)]


def rows_for(title: str, least: float, ours: float, theirs: float, tenth: float) -> list[list[Any]]:
    gain, growth = theirs / ours, ours / tenth
    return [
        [title, f"at least {least:g}x pytrec_eval", f"{gain:.1f}x: {ours:.2f} s against {theirs:.1f} s", gain >= least],
        [title, "at most 12x the time of a tenth", f"{growth:.1f}x", growth <= 12],
    ]


def write_trec(folder: Path, queries: int) -> list[str]:
    """1,000 documents a query, out of MS MARCO's 8.8 million, and one or two judgements, most of which are listed."""
    folder.mkdir()
    doc = "'D' || (hash(query) % 8841823 + place::UBIGINT * 7919) % 8841823"
    score = "round(30 - place / 50 + hash(query, place) % 1000 / 1e5, 6)"
    each_query = f"range({queries}) q(query)"
    run = f"SELECT 1000 + 37 * query, 'Q0', {doc}, place + 1, {score}, 'bm25' FROM {each_query}, range(1000) p(place)"
    near_the_top = "((hash(query, n) % 1000 / 1000) ** 6 * 1500)::BIGINT"
    judged = f"SELECT query, {near_the_top} AS place FROM {each_query}, range(2) n(n) WHERE n = 0 OR query % 15 = 0"
    qrels = f"SELECT DISTINCT 1000 + 37 * query, 0, {doc}, 1 FROM ({judged})"
    paths = [str(folder / name) for name in ("run.txt", "qrels.txt")]
    duckdb.sql(f"{run} ORDER BY query, place").write_csv(paths[0], sep=" ", header=False)
    duckdb.sql(qrels).write_csv(paths[1], sep=" ", header=False)
    return paths


def test_trec_files(benchmark: Any, tmp_path: Path, scale: float) -> None:
    compileall.compile_dir(fm.__path__[0], quiet=1)  # as pip does, and has done for the peer
    queries = harness.scaled(6980, scale, 50)
    whole, tenth = write_trec(tmp_path / "whole", queries), write_trec(tmp_path / "tenth", queries // 10)

    def output(*arguments: str) -> Any:
        return json.loads(subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout)

    def line(run: str, qrels: str) -> list[str]:
        return ["-m", "fastmetrics", "recsys", "--run", run, "--test", qrels, "--gain", "linear", "--json"]

    calls = [
        lambda: output(*line(*whole))["ndcg"]["10"],
        lambda: output("-c", PEER_ON_FILES, *whole),
        lambda: output(*line(*tenth))["ndcg"]["10"],
    ]
    title = "A TREC run of 6,980 x 1,000 text ids, by the command"
    seconds = benchmark.pedantic(in_turns, (calls, TURNS if scale else 1))
    megabytes = output("-c", PEAK_OF_CHILD, sys.executable, *line(*whole))
    memory = [title, "under 1 GB", f"{megabytes:.0f} MB", megabytes < 1000]
    benchmark.extra_info["run_rows"] = [*rows_for(title, 2.5, *seconds), memory]


def frames(users: int, as_text: bool) -> list[Any]:
    """100 items a user out of 50,000, best first, and 10 test items, of which about 3 are listed."""
    import pandas as pd

    rng = np.random.default_rng(0)
    items = (rng.integers(0, 50_000, (users, 1)) + np.cumsum(rng.integers(1, 160, (users, 300)), axis=1)) % 50_000
    tested = np.take_along_axis(items, np.arange(10) * 30 + rng.integers(0, 30, (users, 10)), axis=1)
    scores = -np.sort(-rng.random((users, 100), np.float32))
    scores -= np.arange(100, dtype=np.float32) * 1e-5  # no ties, which the two tools order differently
    user_ids, item_ids = np.arange(users), np.arange(50_000)
    if as_text:
        user_ids = np.array([f"user{number}" for number in user_ids], object)
        item_ids = np.array([f"item{number}" for number in item_ids], object)
    run = pd.DataFrame(
        {"user": user_ids.repeat(100), "item": item_ids[items[:, :100].ravel()], "score": scores.ravel()}
    )
    return [run, pd.DataFrame({"user": user_ids.repeat(10), "item": item_ids[tested.ravel()], "rating": 1})]


def nested(frame: Any, column: str) -> dict[str, dict[str, Any]]:
    """The dicts of strings that pytrec_eval takes. Each distinct id becomes a string once, and no loop goes by row."""
    (owners, users), (codes, items) = frame["user"].factorize(), frame["item"].factorize()
    order = np.argsort(owners, kind="stable")
    docs = np.array(list(map(str, items)), object)[codes[order]].tolist()
    values = frame[column].to_numpy()[order].tolist()
    stops = np.cumsum(np.bincount(owners)).tolist()
    spans = zip(map(str, users), [0, *stops], stops, strict=False)
    return {user: dict(zip(docs[first:stop], values[first:stop], strict=True)) for user, first, stop in spans}


@pytest.mark.parametrize(("kind", "least"), [("integer", 5), ("string", 3)])
def test_frames(benchmark: Any, kind: str, least: float, scale: float) -> None:
    import pytrec_eval

    users = harness.scaled(100_000, scale, 200)
    (run, test), tenth = frames(users, kind == "string"), frames(users // 10, kind == "string")

    def theirs() -> float:
        found = pytrec_eval.RelevanceEvaluator(nested(test, "rating"), {"ndcg_cut_10"}).evaluate(nested(run, "score"))
        return statistics.fmean(each["ndcg_cut_10"] for each in found.values())

    calls = [lambda: fm.recsys.from_run(run, test).ndcg[10], theirs, lambda: fm.recsys.from_run(*tenth).ndcg[10]]
    seconds = benchmark.pedantic(in_turns, (calls, TURNS if scale else 1))
    title = f"`from_run` on a pandas frame of 100,000 x 100 {kind} ids"
    benchmark.extra_info["run_rows"] = rows_for(title, least, *seconds)
