"""Points for FID, KID and the ball metrics, from features."""

from functools import partial
from typing import Any

import numpy as np

import fastmetrics as fm
from benchmarks import plain
from benchmarks.cases.generative import after_relu
from benchmarks.sweep.points import Draw, Point, through


def fid(draw: Draw) -> Point:
    width = draw.size(16, 2048)
    sets = after_relu(draw.size(max(200, width // 2), 4e7 / width), width, draw.rng)
    batches = draw.batches(len(sets[0]))

    def ours() -> float:
        if len(batches) == 1:
            return fm.fid.from_features(*sets).value
        accumulators = fm.fid.Accumulator(), fm.fid.Accumulator()
        for accumulator, rows in zip(accumulators, sets, strict=True):
            for batch in batches:
                accumulator.update(rows[batch])
        return fm.fid.from_stats(*(accumulator.compute() for accumulator in accumulators)).value

    def theirs() -> float:
        return plain.frechet_distance(*(plain.joined(rows, batches) for rows in sets))

    return Point(f"FID, {len(sets[0]):,} x {width:,} a side, {through(batches)}", ours, theirs, 1e-3)


def generative(draw: Draw) -> Point:
    width = draw.size(16, 2048)
    sets = after_relu(draw.size(200, 5000), width, draw.rng)
    sizes = f"{len(sets[0]):,} x {width:,} a side"
    ours = partial(fm.generative.from_features, *sets)
    if draw.one_of([True, False]):
        theirs: Any = partial(plain.ball_metrics, *sets)
        exact = partial(theirs, least_type=np.float64)
        return Point(f"PRDC, {sizes}", lambda: [*ours(metrics="prdc").flat().values()], theirs, 2e-3, exact)
    subsets, size = draw.size(1, 30), draw.size(100, min(1000, len(sets[0])))
    theirs = partial(plain.kid, *sets, subsets, size)
    return Point(
        f"KID, {subsets} subsets of {size:,}, {sizes}",
        lambda: ours(metrics="kid", kid_subsets=subsets, kid_subset_size=size).kid,
        theirs,
        1e-4,
        partial(theirs, least_type=np.float64),
    )
