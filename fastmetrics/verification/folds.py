"""LFW's protocol: each fold is scored at the threshold that is best on the others."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import encode, identifiers

MAX_FOLDS = 100


def fold_numbers(folds: int | ArrayLike, same: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Each pair's fold, from 0. A number of folds cuts the pairs into runs, of which the first may have one more."""
    if isinstance(folds, Integral):
        count = checks.integer(folds, "`folds`", least=2, most=MAX_FOLDS)
        names = np.arange(1, count + 1)
        numbers = np.arange(count).repeat(len(same) // count + (names <= len(same) % count))
    else:
        names, (numbers,) = encode({"folds": identifiers(folds, "`folds`", len(same), "pairs")})
        count = checks.integer(len(names), "the number of `folds`", least=2, most=MAX_FOLDS)
    lacking = np.argwhere(np.bincount(2 * numbers + same, minlength=2 * count).reshape(count, 2) == 0)
    if len(lacking):
        fold, kind = lacking[0]
        raise InputError(
            f"fold {names[fold]} has no {'genuine' if kind else 'impostor'} pair, but each fold needs both kinds. "
            "If the list is sorted by kind, give each pair's fold"
        )
    return numbers.astype(np.uint8)


class Folds(NamedTuple):
    accuracies: Floats
    thresholds: Floats

    @classmethod
    def of(cls, scores: NDArray[Any], same: NDArray[np.bool_], numbers: NDArray[np.uint8], order: Ints) -> "Folds":
        """`order` is that of the rising scores."""
        scores, same, numbers = scores[order], same[order], numbers[order]
        found = []
        for fold in range(int(numbers.max()) + 1):
            is_own = numbers == fold
            threshold = _best_threshold(scores[~is_own], same[~is_own])
            found.append((np.mean((scores[is_own] > threshold) == same[is_own]), threshold))
        return cls(*np.array(found).T)


def _best_threshold(rising: NDArray[Any], same: NDArray[np.bool_]) -> np.float64:
    """Halfway between two scores. Of equally good ones, it is the lowest."""
    (lasts,) = np.append(rising[1:] != rising[:-1], True).nonzero()
    gains = lasts + 1 - 2 * same.cumsum()[lasts]  # of rejecting all up to there
    if gains.max() <= 0:
        return np.float64(-np.inf)
    last = lasts[gains.argmax()]
    if last == len(rising) - 1:
        return np.float64(np.inf)
    low, high = float(rising[last]), float(rising[last + 1])
    middle = low / 2 + high / 2
    return np.float64(middle if low <= middle < high else low)
