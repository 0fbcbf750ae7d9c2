"""Pair counts of positives and negatives, by sorting and searching."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ordering import Picked, Separation, stirred
from fastmetrics.primitives.run import Run


def separate(scores: Array, target: Array, run: Run) -> list[Separation]:
    scores = np.asarray(scores)
    target = np.asarray(target)
    found = []
    for number, column in enumerate(scores.T):
        positive = target[:, number] == 1 if target.ndim == 2 else target == number
        positives = np.sort(column[positive], kind="stable")
        negatives = np.sort(column[~positive], kind="stable")
        below, not_above = (np.searchsorted(negatives, positives, side) for side in ("left", "right"))
        true = len(positives) - np.searchsorted(positives, positives)
        precision_sum = float(np.sum(true / (true + len(negatives) - below)))
        negatives_above = len(negatives) - (below + not_above) / 2
        positives_below = (positives.searchsorted(negatives, "left") + positives.searchsorted(negatives, "right")) / 2
        counts = len(positives), len(negatives), int(below.sum()), int((not_above - below).sum())
        squares = float(np.square(negatives_above).sum()), float(np.square(positives_below).sum())
        found.append(Separation(*counts, precision_sum, *squares))
    return found


def pick(scores: NDArray[Any], is_positive: NDArray[np.bool_], positives: bool, run: Run) -> Picked:
    picked = scores[is_positive == positives]
    of_picked, of_all = (int(stirred(each.view(np.uint32)).sum(dtype=np.uint32)) for each in (picked, scores.copy()))
    return Picked(picked, of_picked, of_all, bool((scores != scores).any()))


def sorted_sides(scores: NDArray[Any], is_positive: NDArray[np.bool_], run: Run) -> list[NDArray[Any]]:
    return [np.sort(scores[is_positive]), np.sort(scores[~is_positive])]


def weigh(scores: NDArray[Any], signed: Floats, run: Run) -> tuple[float, float]:
    levels = np.unique(scores, return_inverse=True)[1]
    true, false = (np.bincount(levels, np.maximum(side, 0))[::-1] for side in (signed, -signed))
    true_above, false_above = true.cumsum(), false.cumsum()
    auc = (false * (true_above - true / 2)).sum() / (true.sum() * false.sum())
    return float(auc), float((true * true_above / (true_above + false_above)).sum() / true.sum())


def rising_order(values: NDArray[Any], run: Run) -> Ints:
    return np.argsort(values, kind="stable")


def count_below(positives: NDArray[Any], negatives: Iterable[NDArray[Any]], run: Run) -> Ints:
    rising = np.sort(np.concatenate([positives[:0], *negatives]))
    below, not_above = (np.searchsorted(rising, positives, side) for side in ("left", "right"))
    return np.stack([below, not_above - below])
