"""ROC where each sample has a weight. This runs on the host for every backend."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats
from fastmetrics.dispatch import HostBackend
from fastmetrics.primitives.ordering import Separation
from fastmetrics.primitives.run import Run
from fastmetrics.roc.places import Steps
from fastmetrics.roc.scored import Scored


def separations(kept: Scored, backend: HostBackend, run: Run) -> list[Separation]:
    """The weights of each side are scaled to a mean of 1, so that the sides keep their counts."""
    found = []
    for scores, is_positive, weights, _ in kept.columns():
        assert weights is not None
        positives = int(np.count_nonzero(is_positive))
        negatives = len(scores) - positives
        auc = precision = 0.0
        if positives and negatives:
            auc, precision = backend.weigh(scores, np.copysign(weights, is_positive.view(np.int8) - 1), run)
        ordered: Any = min(auc, 1) * positives * negatives
        found.append(Separation(positives, negatives, ordered, 0, precision * positives, math.nan, math.nan))
        run.advance(1 / kept.scores.shape[1])
    return found


def by_level(scores: NDArray[Any], is_positive: NDArray[np.bool_], weights: Floats) -> tuple[Any, Any, NDArray[Any]]:
    """The weight of the negatives and of the positives on each distinct score, and those scores, falling."""
    rising, levels = np.unique(scores, return_inverse=True)
    false, true = np.bincount(2 * levels + is_positive, weights, 2 * len(rising)).reshape(-1, 2)[::-1].T
    return false, true, rising[::-1]


def steps(scores: NDArray[Any], is_positive: NDArray[np.bool_], weights: Floats) -> Steps:
    false, true, levels = by_level(scores, is_positive, weights)
    false_above, has_positives = false.cumsum(), true > 0
    of_positives = (each[has_positives] for each in (levels, true.cumsum(), false_above, false))
    return Steps._make([*of_positives, false_above[-1].item()])
