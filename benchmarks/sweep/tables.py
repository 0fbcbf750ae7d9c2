"""Points for runs with ids, and for comparisons of models."""

from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.sweep.points import Draw, Point
from fastmetrics.results.result import RESAMPLES

K = 10


def run_and_test(draw: Draw, most_rows: float) -> tuple[Any, Any, str]:
    """Frames of users and items. Each user has three relevant items, of which the run lists some."""
    import pandas as pd

    length = draw.size(20, 1000)
    users = draw.size(100, most_rows / length)
    items = draw.rng.integers(0, 10**6, (users, 1)) + draw.rng.permuted(
        np.tile(np.arange(2 * length), (users, 1)), axis=1
    )
    run = pd.DataFrame({"user": np.arange(users).repeat(length), "item": items[:, :length].ravel()})
    run["score"] = draw.rng.random(len(run))
    test = pd.DataFrame({"user": np.arange(users).repeat(3), "item": items[:, length - 2 : length + 1].ravel()})
    kind, order = draw.one_of(["integer", "text"]), draw.one_of(["by user", "shuffled"])
    for frame in (run, test) if kind == "text" else ():
        frame["user"], frame["item"] = "u" + frame["user"].astype(str), "i" + frame["item"].astype(str)
    if order == "shuffled":
        run = run.sample(frac=1, random_state=draw.rng, ignore_index=True)
    return run, test, f"{users:,} x {length:,} {kind} ids, {order}"


def runs(draw: Draw) -> Point:
    run, test, described = run_and_test(draw, 2e6)
    return Point(
        f"from_run, {described}",
        lambda: fm.recsys.from_run(run, test, k=K).recall[K],
        lambda: plain.recall_of_run(run, test, K),
        1e-9,
    )


def comparisons(draw: Draw) -> Point:
    samples, models = draw.size(200, 30_000), draw.size(2, 6)
    target = draw.rng.integers(0, 20, samples)
    scores = [draw.rng.standard_normal((samples, 20)) + 2 * np.eye(20)[target] for _ in range(models)]
    results = {str(number): fm.topk.from_scores(each, target, k=1) for number, each in enumerate(scores)}
    hits = np.array([each.argmax(axis=1) == target for each in scores], np.float64)

    def ours() -> Any:
        return [next(iter(own.values())) for own in fm.compare_models(results).interval.values()]

    title = f"compare_models, {models} models x {samples:,} samples"
    return Point(title, ours, lambda: plain.paired_intervals(hits, RESAMPLES)[0], 0.3 / samples**0.5)
