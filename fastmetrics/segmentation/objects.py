"""Matching the objects of a target and a prediction."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.result import ratio

NO_OBJECT = -1


class ObjectCounts(NamedTuple):
    """Of one class in one case, or arrays of them."""

    matched: Any
    targets: Any
    predictions: Any
    iou_sum: Any
    """Of the matched pairs."""

    @classmethod
    def of(cls, of_target: Ints, of_pred: Ints, lengths: Ints, least_size: int) -> "ObjectCounts":
        """From each run's object on both sides. Above an IoU of a half, no object can match two."""
        target_sizes, pred_sizes = (np.bincount(side + 1, lengths)[1:] for side in (of_target, of_pred))
        in_both = (of_target != NO_OBJECT) & (of_pred != NO_OBJECT)
        pairs, of_runs = np.unique(of_target[in_both] * len(pred_sizes) + of_pred[in_both], return_inverse=True)
        shared = np.bincount(of_runs, lengths[in_both])
        targets, preds = np.divmod(pairs, max(len(pred_sizes), 1))
        unions = target_sizes[targets] + pred_sizes[preds] - shared
        is_match = (2 * shared > unions) & (np.minimum(target_sizes[targets], pred_sizes[preds]) >= least_size)
        counts = (np.count_nonzero(sizes >= max(least_size, 1)) for sizes in (target_sizes, pred_sizes))
        return cls(np.count_nonzero(is_match), *counts, math.fsum((shared / unions)[is_match]))  # type: ignore[call-arg]

    def ratios(self) -> dict[str, Floats]:
        """A class with objects and no prediction has a precision of 0, so that it does not drop out of a mean."""
        both = self.targets + self.predictions
        return {
            "object_precision": ratio(self.matched, np.maximum(self.predictions, both > 0)),
            "object_recall": ratio(self.matched, self.targets),
            "object_f1": ratio(2 * self.matched, both),
            "sq": ratio(self.iou_sum, self.matched),
            "pq": ratio(2 * self.iou_sum, both),
        }
