"""How much each sample moves AUC and average precision. See `results.samples.Influences`."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ordering import Separation

NAMES = "auc", "average_precision"
FEW_LEVELS = 2**12
"""Searching more than these misses the cache, unless the scores come in order."""


class Column(NamedTuple):
    """One class against the rest. The values are NaN if either is missing."""

    values: Floats
    """By `NAMES`."""
    influences: Floats
    """`NAMES` x samples."""

    @classmethod
    def of(cls, scores: NDArray[Any], is_positive: NDArray[np.bool_], weights: Floats | None) -> "Column":
        """A sample's influence depends only on its side, and on its cell among the distinct scores of the positives."""
        positives = int(np.count_nonzero(is_positive))
        negatives = len(scores) - positives
        if not positives or not negatives:
            return cls(np.full(2, np.nan), np.zeros((2, len(scores))))
        levels = np.unique(scores[is_positive])
        places = 2 * _cells(levels, scores) + is_positive
        false, true = np.bincount(places, weights, 4 * len(levels) + 2).reshape(-1, 2).T
        false_above, true_above = (side[::-1].cumsum()[::-1] for side in (false, true))  # with the cell itself
        spreads = _spread(negatives) * (false_above[0] / negatives), _spread(positives) * (true_above[0] / positives)
        negatives, positives = false_above[0], true_above[0]

        beaten = 1 - (false_above - false / 2) / negatives
        beaten_by = (true_above - true / 2) / positives
        auc = float((true * beaten).sum()) / positives
        of_auc = (beaten_by - auc) / spreads[0], (beaten - auc) / spreads[1]

        flagged = np.maximum(true_above + false_above, np.finfo(float).tiny)
        precision = true_above / flagged
        average = float((true * precision).sum()) / positives
        lost = (true * precision / flagged).cumsum()  # by the positives that score no higher, to one more negative
        gained = (true * (1 - precision) / flagged).cumsum()
        of_average = -lost / positives, (precision - average + gained) / positives
        by_place = np.array([np.column_stack(each).ravel() for each in (of_auc, of_average)])
        influences = by_place.take(places, axis=1)
        return cls(np.array([auc, average]), influences if weights is None else influences * weights)


def delong_variance(counts: Separation) -> float:
    """The sum of the squares of the influences on AUC, without any of them."""
    positives, negatives = counts.positives, counts.negatives
    wrong = positives * negatives - counts.ordered - counts.tied / 2
    of_positives = (counts.positive_squares - wrong**2 / positives) / (negatives * _spread(positives)) ** 2
    of_negatives = (counts.negative_squares - wrong**2 / negatives) / (positives * _spread(negatives)) ** 2
    return max(of_positives + of_negatives, 0.0)


def _spread(samples: int) -> float:
    return math.sqrt(samples * max(samples - 1, 1))


def _cells(levels: NDArray[Any], scores: NDArray[Any]) -> Ints:
    """2i + 1 for a score that equals level i, and 2i for one between that and the level below."""
    order: Any = np.argsort(scores) if len(levels) > FEW_LEVELS else slice(None)
    ordered = scores[order]
    below = levels.searchsorted(ordered)
    cells = np.empty(len(scores), np.int64)
    cells[order] = 2 * below + (levels.take(below, mode="clip") == ordered)
    return cells
