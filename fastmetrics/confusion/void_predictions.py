"""A prediction of the ignored label, where the target has a class, misses that class and predicts no other.

The matrix has no column for it, so such pixels are counted apart. They are rare, and so is this path.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Ints, to_host
from fastmetrics.primitives.binning import TARGETS, Detail, Pairs


def could_occur(pairs: Pairs) -> bool:
    """An ignored label that is one of the classes has a column."""
    return not pairs.has_scores and pairs.ignore_index is not None and not 0 <= pairs.ignore_index < pairs.classes


def parted(pairs: Pairs) -> tuple[Pairs, Pairs] | None:
    """The pixels with a class as their prediction, and the others, as predictions of 0. None if there are none."""
    assert pairs.ignore_index is not None
    target, pred = to_host(pairs.target), to_host(pairs.pred)
    is_void = pred == np.array(pairs.ignore_index)
    if not is_void.any():
        return None
    ignored = np.array(pairs.ignore_index, np.min_scalar_type(pairs.ignore_index))
    predicted = replace(pairs, target=np.where(is_void, ignored, target), pred=pred)
    return predicted, replace(pairs, target=np.where(is_void, target, ignored), pred=np.zeros(pred.shape, np.uint8))


def add_details(of_predicted: Ints, of_void: Ints, detail: Detail, ignored: Any) -> None:
    if detail == "images":
        of_predicted[:, TARGETS] += of_void[:, TARGETS]
        return
    is_void = of_void[0] != ignored
    of_predicted[0, is_void] = of_void[0, is_void]
    of_predicted[1, is_void] = ignored
