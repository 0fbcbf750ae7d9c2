"""The Fréchet distance between two Gaussians."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend
from fastmetrics.dispatch.ranking import MAX_NORM
from fastmetrics.fid import probes
from fastmetrics.fid.result import FidResult
from fastmetrics.fid.stats import MAX_FEATURES, Origin, Stats
from fastmetrics.primitives.moments import Traces
from fastmetrics.primitives.run import Run

STANDARD_WEIGHTS = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
"""The SHA-256 of the FID Inception weights."""
STANDARD_FEATURES = 2048


def common_origin(a: Origin, b: Origin) -> Origin:
    for name, ours, theirs in zip(Origin._fields, a, b, strict=True):
        if None not in (ours, theirs) and ours != theirs:
            raise InputError(
                f"the two sides differ in {name}, {ours!r} and {theirs!r}, so their distance means nothing"
            )
    return Origin(a.preset or b.preset, a.weights or b.weights)


def distance(backend: Backend, run: Run, a: Stats, b: Stats) -> FidResult:
    """With covariances A'A and B'B, the root of their product has the singular values of A B' as its eigenvalues."""
    origin = common_origin(a.origin, b.origin)
    width = len(a.mean)
    if len(b.mean) != width:
        raise InputError(f"the two sides differ in width (dims): {width:,} and {len(b.mean):,} features")
    probes.require_alike(a.probe, b.probe)
    traces = None
    if not (a.has_few_samples or b.has_few_samples):
        traces = backend.direct_traces(a.covariance_in_place(), b.covariance_in_place(), run)
    standard: bool | None = origin.weights == STANDARD_WEIGHTS and width == STANDARD_FEATURES
    if origin.weights is None or (standard and None in (a.origin.weights, b.origin.weights)):
        standard = None
    result = _result(a.mean - b.mean, traces or _traces_of_factors(backend, run, a, b), origin, standard)
    return replace(result, sample_counts=(a.count, b.count))


def distance_in_place(backend: Backend, run: Run, a: Any, b: Any) -> FidResult | None:
    """For two (mean, covariance) pairs on the backend's GPU. None leaves anything unusual to `Stats` and its checks."""
    if isinstance(a, Stats) or isinstance(b, Stats) or not all(map(arrays.in_session, (*a, *b))):
        return None
    means = [arrays.numbers(side[0], "mean") for side in (a, b)]
    covariances = [arrays.numbers(side[1], "covariance") for side in (a, b)]
    width = means[0].size
    shapes = [array.shape for array in (*means, *covariances)]
    if not 0 < width <= MAX_FEATURES or shapes != [(width,), (width,), (width, width), (width, width)]:
        return None
    first, second = (mean.astype(np.float64) for mean in arrays.fetched(*means))
    if not (np.abs([first, second]) <= MAX_NORM).all():
        return None
    traces = backend.direct_traces(covariances[0], covariances[1], run)
    return traces and _result(first - second, traces, Origin(), None)


def _traces_of_factors(backend: Backend, run: Run, a: Stats, b: Stats) -> Traces:
    first = a.unit_factor(backend, run, "the first covariance")
    second = b.unit_factor(backend, run, "the second covariance")
    traces = Traces(a.trace, b.trace)
    if not (traces.scale and len(first.rows) and len(second.rows)):
        return traces
    return traces._replace(unit_root=backend.root_trace(first, second, traces.tolerance, run))


def _result(gap: Floats, traces: Traces, origin: Origin, standard: bool | None) -> FidResult:
    mean_term = float(np.square(gap).sum())
    covariance_term = max(traces.first + traces.second - 2 * (traces.scale * traces.unit_root), 0.0)
    settings = {"family": "fid", "dims": len(gap), **origin._asdict()}
    return FidResult(settings, mean_term + covariance_term, mean_term, covariance_term, standard)
