"""A seeded search for the jobs on which the plain code comes closest to us, or beats us.

Each point draws a job, its sizes, its type and layout, and the model's quality. Both sides' values are compared first.
"""

import argparse
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import fastmetrics as fm
from benchmarks import harness, plain, report
from fastmetrics.cli import synthetic
from fastmetrics.cli.output import print_report
from fastmetrics.results.report import Grid

MOST_PAIRS = 6e7
MOST_PRODUCTS = 2e10
MOST_ELEMENTS = 1.3e8
"""These keep a point to a few seconds."""
LEAST_SECONDS = 1e-3
"""Points at which the plain code takes less are left out: there a call's checks decide, which the small cases time."""
SHOWN = 10
NOISE = {"trained": 0.1, "half-trained": 0.2, "untrained": math.inf, "common direction": 0.2}
"""Per root of the width."""


class Point(NamedTuple):
    job: str
    queries: int
    items: int
    width: int
    classes_or_k: int
    dtype: str
    order: str
    quality: str

    def __str__(self) -> str:
        last = f"k {self.classes_or_k:,}" if self.job == "top_k" else f"{self.classes_or_k:,} classes"
        sizes = f"{self.queries:,} x {self.items:,} x {self.width:,}"
        return f"{self.job}, {sizes}, {last}, {self.dtype}, {self.order} order, {self.quality}"


def draw_point(rng: np.random.Generator) -> Point:
    def log_uniform(least: int, most: int) -> int:
        return round(math.exp(rng.uniform(math.log(least), math.log(most))))

    while True:
        queries, items, width = log_uniform(1, 10_000), log_uniform(100, 10**6), log_uniform(8, 4096)
        pairs = queries * items
        if pairs <= MOST_PAIRS and pairs * width <= MOST_PRODUCTS and (queries + items) * width <= MOST_ELEMENTS:
            break
    job = rng.choice(["cosine Re-ID", "euclidean Re-ID", "Re-ID of distances", "top_k"], p=[0.3, 0.15, 0.1, 0.45])
    count = log_uniform(1, min(items, 1000)) if job == "top_k" else log_uniform(2, items // 4)
    dtype = rng.choice(["float32", "float16", "float64", "int8"], p=[0.55, 0.15, 0.15, 0.15])
    order = rng.choice(["C", "F"], p=[0.8, 0.2])
    return Point(str(job), queries, items, width, count, str(dtype), str(order), str(rng.choice(list(NOISE))))


def build(point: Point, rng: np.random.Generator) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Our call and the plain one."""
    classes = max(point.items // 20, 2) if point.job == "top_k" else point.classes_or_k
    gallery_ids = rng.permutation(point.items) % classes + 1
    query_ids = rng.integers(1, classes + 1, point.queries)
    noise = NOISE[point.quality] * math.sqrt(point.width)
    sides = synthetic.clustered_embeddings(rng, query_ids, gallery_ids, width=point.width, noise=noise)
    for side in sides:
        side += 2 / math.sqrt(point.width) if point.quality == "common direction" else 0
        side *= 20 * math.sqrt(point.width) if point.dtype == "int8" else 1
    if point.job == "Re-ID of distances":
        distances = np.asarray(
            -sides[0] @ sides[1].T, "float64" if point.dtype == "float64" else "float32", point.order
        )
        return (
            lambda: fm.reid.from_distances(distances, query_ids, gallery_ids).ap,
            lambda: plain.precisions_of(gallery_ids[distances.argsort(axis=1)] == query_ids[:, None]),
        )
    query, gallery = (np.asarray(side.clip(-127, 127), point.dtype, point.order) for side in sides)
    if point.job == "top_k":
        k = point.classes_or_k
        return lambda: fm.recsys.top_k(query, gallery, k)[1], partial(plain.best_scores, query, gallery, k)
    given = query, gallery, query_ids, gallery_ids
    metric: Any = point.job.split()[0]
    return lambda: fm.reid.from_embeddings(*given, metric=metric).ap, partial(plain.average_precisions, *given, metric)


def measure(point: Point, rng: np.random.Generator) -> tuple[float, float]:
    """Our seconds and the plain code's."""
    ours, theirs = build(point, rng)
    found, wanted = ours(), theirs()
    gap = np.abs(found - wanted).mean() / (np.abs(wanted).mean() if point.job == "top_k" else 1)
    assert gap < 0.01, f"the plain code differs from us by {gap:g} at {point}"  # it rounds, and breaks ties its own way
    return harness.best_time(ours, 0.1, least_rounds=2), harness.best_time(theirs, 0.1, least_rounds=2)


def sweep(points: int, seed: int) -> list[tuple[float, float, str]]:
    """Our speed over the plain code's, our seconds and the point; worst first."""
    found = []
    for number in range(points):
        rng = np.random.default_rng([seed, number])
        point = draw_point(rng)
        ours, theirs = measure(point, rng)
        if theirs >= LEAST_SECONDS:
            found.append((theirs / ours, ours, str(point)))
    return sorted(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--write", action="store_true", help="update the docs; without it, only print")
    arguments = parser.parse_args()
    found = sweep(arguments.points, arguments.seed)
    rows = [
        [point, report.duration(seconds), report.times(gain)] for gain, seconds, point in found[:SHOWN] + found[-1:]
    ]
    header = ["The worst points, and the best", "Time", "Speed over the plain code"]
    slower = sum(gain < 1 for gain, _, _ in found)
    summary = (
        f"The plain code takes over a millisecond at {len(found)} of {arguments.points} points. "
        f"We are slower at {slower} of those, and the median is {report.times(found[len(found) // 2][0])} its speed."
    )
    print_report([Grid(header, rows)])
    print(f"\n{summary}")
    if arguments.write:
        report.fill(report.ROOT / "docs/benchmarks.md", sweep=f"{summary}\n\n{report.table(header, rows)}")


if __name__ == "__main__":
    main()
