"""Precision, recall, density and coverage (Kynkäänniemi et al. 2019; Naeem et al. 2020).

Scores are minus squared distances, so a ball's radius is a floor on them. Identical rows tie, and no screen could
decide a tie. So where there are many, as from a collapsed generator, one stands for them all, with a weight.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.balls import Balls
from fastmetrics.primitives.run import Run, spans

MOST_TIED_PAIRS = 1 / 400
"""Up to this share of all pairs, settling them costs too little to be worth a copy of the rows."""
HASHED_AT_ONCE = 2**20


class Points(NamedTuple):
    """One set's balls."""

    rows: Array
    weights: Ints
    """How many samples each stands for."""
    floors: Floats

    @classmethod
    def of(cls, backend: Backend, run: Run, rows: Array, name: str, k: int) -> "Points":
        rows, weights = _merged(rows, ranking.checked_norms(backend, run, rows, name))
        floors = np.zeros(len(rows))  # that of a point with k copies or more, whose ball holds nothing
        if len(rows) > 1:
            scores = ranking.embeddings(backend, run, rows, rows, (name, name), "euclidean")
            nearest = backend.neighbours(scores, min(k, len(rows) - 1), run, False)
            others = (weights - 1)[:, None] + weights[nearest.items].cumsum(axis=1)
            kth = nearest.scores[np.arange(len(rows)), (others >= k).argmax(axis=1)]
            floors = np.where(weights > k, 0, kth)
        return cls(rows, weights, floors)


def ball_metrics(backend: Backend, run: Run, real: Points, generated: Points, k: int) -> dict[str, float]:
    scores = ranking.embeddings(backend, run, real.rows, generated.rows, ("real", "generated"), "euclidean")
    inside = backend.count_inside(scores, Balls(real.floors, generated.floors, generated.weights), run)
    real_count = int(real.weights.sum())
    generated_count = int(generated.weights.sum())
    return {
        "precision": int(generated.weights[inside.items].sum()) / generated_count,
        "recall": int(real.weights[inside.rows].sum()) / real_count,
        "density": int(real.weights @ inside.weights) / (k * generated_count),
        "coverage": int(real.weights[inside.weights > 0].sum()) / real_count,
    }


def _merged(rows: Array, norms: Floats) -> tuple[Array, Ints]:
    """Rows with their weights. Identical ones have the same norm, so for most sets those alone show that few are."""
    as_given = rows, np.ones(len(rows), np.int64)
    if _have_few_ties(np.unique(norms, return_counts=True)[1]):
        return as_given
    digests = []
    for span in spans(len(rows), HASHED_AT_ONCE // rows.shape[1]):
        tile = np.ascontiguousarray(arrays.to_host(rows[span]) + 0)  # which turns -0.0 into 0.0
        digests += [hashlib.sha256(row.data).digest() for row in tile]
    _, firsts, counts = np.unique(np.array(digests, "S32"), return_index=True, return_counts=True)
    return as_given if _have_few_ties(counts) else (rows[firsts], counts)


def _have_few_ties(counts: Ints) -> bool:
    return int(counts @ (counts - 1)) <= MOST_TIED_PAIRS * int(counts.sum()) ** 2
