"""How much each listed pair moves each value. See `results.samples.Influences`.

A threshold moves with the pairs too. For TAR and EER, the slope of the curve says by how much. A least cost or a best
accuracy is flat around its threshold, so there that adds nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats
from fastmetrics.verification.sides import Costs, Sides
from fastmetrics.verification.trials import Trials


def on_tar(trials: Trials, sides: Sides, far: float) -> Floats:
    level = sides.level_at(far)
    return _on_rates(trials, trials.scores > level, 1, -sides.slope(level))


def on_eer(trials: Trials, sides: Sides) -> Floats:
    level = sides.crossing()
    slope = sides.slope(level)
    return _on_rates(trials, trials.scores > level, -1 / (1 + slope), slope / (1 + slope))


def on_min_dcf(trials: Trials, sides: Sides, costs: Costs) -> Floats:
    missed = sides.least_cost(costs)[1]
    if missed == len(sides.genuine):
        return np.zeros(len(trials.scores))
    return _on_rates(trials, trials.scores >= sides.genuine[missed], -costs.miss, costs.false_accept)


def on_accuracy(trials: Trials, folds: NDArray[np.uint8], thresholds: Floats) -> Floats:
    is_right = (trials.scores > thresholds[folds]) == trials.same
    kinds = 2 * folds + trials.same
    usual = np.bincount(kinds, is_right) / np.bincount(kinds)
    return (is_right - usual[kinds]) / (len(thresholds) * np.bincount(folds))[folds]


def _on_rates(trials: Trials, is_accepted: NDArray[Any], of_genuine: float, of_impostors: float) -> Floats:
    """On a sum of the shares of genuine and of impostor pairs that are accepted, with these factors."""
    cells = 2 * trials.same.view(np.uint8) + is_accepted
    counts = np.bincount(cells, minlength=4).reshape(2, 2)
    sizes = counts.sum(axis=1, keepdims=True)
    by_cell = np.array([[of_impostors], [of_genuine]]) * ([0, 1] - counts[:, 1:] / sizes) / sizes
    return by_cell.ravel()[cells]
