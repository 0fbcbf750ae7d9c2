"""The last check on what was read from files: whether the counts show that the two sides use different codes.

A bad model is no better under any other reading of its output. So a reading is held against a model only if it makes
the model good, by more than luck could.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Ints

NEAR_CHANCE = 0.25
GOOD = 0.7
FAIR = 0.5
NEARLY_PERFECT = 0.9
"""These four are values of Cohen's kappa, which is 0 at chance."""
LUCK = 1e-9
LUCK_OF_A_SUSPECT = 0.02
"""For one pairing that there was reason to expect, and not the best of all."""
MANY_IMAGES = 8
"""The pixels of an image go together, so a few large shapes can fit each other by luck."""
BACKWARDS_AUC = 0.1
BACKWARDS_AUC_OF_FEW_IMAGES = 0.02
STANDARD_ERRORS = 5


class Pairing(NamedTuple):
    classes: dict[int, int]
    """For each predicted class, the true one that it seems to stand for."""
    accuracy: float
    accuracy_as_given: float

    @property
    def evidence(self) -> str:
        return f"{self.accuracy_as_given:.0%} are right, but {self.accuracy:.0%} would be"


def best_pairing(matrix: Ints, images: int | None = None) -> Pairing | None:
    """Of a confusion matrix of independent samples, or of the pixels of some `images`."""
    if not _is_near_chance(matrix):
        return None
    best = matrix.argmax(axis=0)
    classes: dict[int, int] = {}
    taken = set()
    for column in np.argsort(-matrix.max(axis=0), kind="stable").tolist():
        if matrix[best[column], column] and best[column] not in taken:
            classes[column] = int(best[column])
            taken.add(best[column])
    rows, columns = (int(np.count_nonzero(matrix.sum(axis=axis))) for axis in (1, 0))
    log_of_pairings = math.lgamma(max(rows, columns) + 1)
    least = NEARLY_PERFECT if images is not None and images < MANY_IMAGES else GOOD
    return _if_proven(matrix, classes, least, math.log(LUCK) - log_of_pairings)


def suspected_pairing(matrix: Ints, classes: Mapping[int, int], choices: int = 1) -> Pairing | None:
    """`choices` is the number of classes that the model has, if that is known."""
    return _if_proven(matrix, classes, FAIR, math.log(LUCK_OF_A_SUSPECT), choices) if _is_near_chance(matrix) else None


def is_good(matrix: Ints) -> bool:
    return _if_proven(matrix, {own: own for own in range(len(matrix))}, GOOD, math.log(LUCK)) is not None


def runs_backwards(auc: float, positives: int, negatives: int, images: int | None = None) -> bool:
    standard_error = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    most = BACKWARDS_AUC_OF_FEW_IMAGES if images is not None and images < MANY_IMAGES else BACKWARDS_AUC
    return auc <= most and 0.5 - auc >= STANDARD_ERRORS * standard_error


def ranks_run_backwards(share_ahead: float, identities: int) -> bool:
    """`share_ahead` is the mean share of the gallery that comes before a query's best match: at most half by chance."""
    return share_ahead >= 1 - 2 * BACKWARDS_AUC and 2 * identities * (share_ahead - 0.5) ** 2 >= STANDARD_ERRORS**2 / 2


def _is_near_chance(matrix: Ints) -> bool:
    every = np.arange(len(matrix))
    accuracy, chance = _accuracy_and_chance(matrix, every, every)
    return chance < 1 and accuracy - chance <= NEAR_CHANCE * (1 - chance)


def _if_proven(
    matrix: Ints, classes: Mapping[int, int], least_kappa: float, log_of_luck: float, choices: int = 1
) -> Pairing | None:
    columns, rows = np.array(sorted(classes.items()), np.int64).reshape(-1, 2).T
    accuracy, chance = _accuracy_and_chance(matrix, rows, columns)
    if not 0 < chance < 1 or accuracy - chance < least_kappa * (1 - chance):
        return None
    # Chernoff's bound on the chance that guesses are right this often.
    chance = min(chance, 1 / choices)
    surprise = accuracy * math.log(accuracy / chance)
    if accuracy < 1:
        surprise += (1 - accuracy) * math.log((1 - accuracy) / (1 - chance))
    if -int(matrix.sum()) * surprise > log_of_luck:
        return None
    return Pairing(dict(sorted(classes.items())), accuracy, float(matrix.trace() / matrix.sum()))


def _accuracy_and_chance(matrix: Ints, rows: Ints, columns: Ints) -> tuple[float, float]:
    total = max(int(matrix.sum()), 1)
    targets, predictions = matrix.sum(axis=1) / total, matrix.sum(axis=0) / total
    return float(matrix[rows, columns].sum() / total), float(targets[rows] @ predictions[columns])
