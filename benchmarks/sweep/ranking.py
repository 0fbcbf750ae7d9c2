"""Points for Re-ID, top k and verification: sizes, type, layout and the model's quality."""

import math
from functools import partial
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.sweep.points import Draw, Point
from fastmetrics.cli import synthetic

MOST_PAIRS = 6e7
MOST_PRODUCTS = 2e10
MOST_ELEMENTS = 1.3e8
"""These keep a point to a few seconds."""
NOISE = {"trained": 0.1, "half-trained": 0.2, "untrained": math.inf, "common direction": 0.2}
"""Per root of the width."""
FAR = 0.01


def ranking(draw: Draw) -> Point:
    queries, items, width = _sizes(draw)
    job = draw.one_of(["cosine Re-ID", "euclidean Re-ID", "Re-ID of distances", "top_k"], [0.3, 0.15, 0.1, 0.45])
    count = draw.size(1, min(items, 1000)) if job == "top_k" else draw.size(2, items // 4)
    dtype = draw.one_of(["float32", "float16", "float64", "int8"], [0.55, 0.15, 0.15, 0.15])
    order = draw.one_of("CF", [0.8, 0.2])
    quality = draw.one_of(list(NOISE))
    counted = f"k {count:,}" if job == "top_k" else f"{count:,} classes"
    title = f"{job}, {queries:,} x {items:,} x {width:,}, {counted}, {dtype}, {order} order, {quality}"

    sides, ids = _embeddings(draw, queries, items, width, max(items // 20, 2) if job == "top_k" else count, quality)
    for side in sides:
        side *= 20 * math.sqrt(width) if dtype == "int8" else 1
    if job == "Re-ID of distances":
        distances = np.asarray(-sides[0] @ sides[1].T, "float64" if dtype == "float64" else "float32", order)
        return Point(
            title,
            lambda: fm.reid.from_distances(distances, *ids).ap,
            lambda: plain.precisions_of(ids[1][distances.argsort(axis=1)] == ids[0][:, None]),
            0.01,
        )
    sides = [np.asarray(side.clip(-127, 127), dtype, order) for side in sides]
    if job == "top_k":
        theirs = partial(plain.best_scores, *sides, count)
        tolerance = 0.01 * np.abs(theirs()).mean()
        return Point(title, lambda: fm.recsys.top_k(*sides, count)[1], theirs, tolerance, _exact(theirs, dtype))
    metric: Any = job.split()[0]
    theirs = partial(plain.average_precisions, *sides, *ids, metric)
    ours = partial(fm.reid.from_embeddings, *sides, *ids, metric=metric)
    return Point(title, lambda: ours().ap, theirs, 0.01, _exact(theirs, dtype))


def verification(draw: Draw) -> Point:
    queries, items, width = _sizes(draw, least_queries=30)
    classes, quality = draw.size(2, items // 4), draw.one_of(list(NOISE))
    sides, ids = _embeddings(draw, queries, items, width, classes, quality)
    theirs = partial(plain.true_accepts, *sides, *ids, FAR)
    title = f"TAR, {queries:,} x {items:,} x {width:,}, {classes:,} classes, {quality}"
    ours = partial(fm.verification.from_embeddings, *sides, *ids, far=FAR)
    return Point(title, lambda: ours().tar[FAR], theirs, 0.01, _exact(theirs, "float32"))


def _exact(theirs: Any, dtype: str) -> Any:
    return None if dtype == "float64" else partial(theirs, least_type=np.float64)


def _sizes(draw: Draw, least_queries: int = 1) -> tuple[int, int, int]:
    while True:
        queries, items, width = draw.size(least_queries, 10_000), draw.size(100, 10**6), draw.size(8, 4096)
        pairs = queries * items
        if pairs <= MOST_PAIRS and pairs * width <= MOST_PRODUCTS and (queries + items) * width <= MOST_ELEMENTS:
            return queries, items, width


def _embeddings(draw: Draw, queries: int, items: int, width: int, classes: int, quality: str) -> tuple[Any, Any]:
    gallery_ids = draw.rng.permutation(items) % classes + 1
    ids = draw.rng.integers(1, classes + 1, queries), gallery_ids
    sides = synthetic.clustered_embeddings(draw.rng, *ids, width=width, noise=NOISE[quality] * math.sqrt(width))
    for side in sides:
        side += 2 / math.sqrt(width) if quality == "common direction" else 0
    return sides, ids
