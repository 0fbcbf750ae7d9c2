"""The Fréchet distance between two Gaussians."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastmetrics.core.dispatch import Backend
from fastmetrics.core.results import Fields, Headline, Result
from fastmetrics.fid import probes
from fastmetrics.fid.stats import Origin, Stats
from fastmetrics.primitives.run import Run

STANDARD_WEIGHTS = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
"""The SHA-256 of the FID Inception weights."""
STANDARD_FEATURES = 2048
ACCURACY = 1e-9
"""As a share of the sum of both traces."""


@dataclass(frozen=True, repr=False, eq=False)
class FidResult(Result, family="fid"):
    value: float
    """The squared distance: the sum of the two terms, neither of which is negative."""
    mean_term: float
    covariance_term: float
    standard: bool | None
    """Whether the features are the 2,048 of the FID Inception weights; None if that is not known of both sides."""

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        yield Headline("value", "FID", fields["value"], higher_is_better=False)


def common_origin(a: Origin, b: Origin) -> Origin:
    for name, ours, theirs in zip(Origin._fields, a, b, strict=True):
        if None not in (ours, theirs) and ours != theirs:
            raise ValueError(
                f"the two sides differ in {name}, {ours!r} and {theirs!r}, so their distance means nothing"
            )
    return Origin(a.preset or b.preset, a.weights or b.weights)


def distance(backend: Backend, run: Run, a: Stats, b: Stats) -> FidResult:
    """With covariances A'A and B'B, the root of their product has the singular values of A B' as its eigenvalues."""
    origin = common_origin(a.origin, b.origin)
    width = len(a.mean)
    if len(b.mean) != width:
        raise ValueError(f"the two sides differ in width (dims): {width:,} and {len(b.mean):,} features")
    probes.require_alike(a.probe, b.probe)
    first = a.unit_factor(backend, run, "the first covariance")
    second = b.unit_factor(backend, run, "the second covariance")
    traces = a.trace + b.trace
    scale = math.sqrt(max(a.trace, 0)) * math.sqrt(max(b.trace, 0))
    root = 0.0
    if scale and len(first.rows) and len(second.rows):
        root = scale * backend.root_trace(first, second, ACCURACY / 4 * traces / scale, run)
    mean_term = float(np.square(a.mean - b.mean).sum())
    covariance_term = max(traces - 2 * root, 0.0)
    standard: bool | None = origin.weights == STANDARD_WEIGHTS and width == STANDARD_FEATURES
    if origin.weights is None or (standard and None in (a.origin.weights, b.origin.weights)):
        standard = None
    settings = {"family": "fid", "dims": width, **origin._asdict()}
    return FidResult(settings, mean_term + covariance_term, mean_term, covariance_term, standard)
