"""Small batches of labels, which wait to be counted together: starting a count takes longer than the counting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Ints

MOST_IN_A_BATCH = 2**12
MOST_WAITING = 2**15
INT64 = np.dtype(np.int64)


class WaitingLabels:
    """It takes only batches that no count could refuse: flat int64 labels on the host, all of which are classes."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._batches: list[Ints] = []
        self.count = 0

    def take(self, target: Any, pred: Any) -> bool:
        """Whether the batch was such a one, and there was room for a copy of it."""
        target, pred = _flat_labels(target), _flat_labels(pred)
        if target is None or pred is None or len(target) != len(pred) or self.count >= MOST_WAITING:
            return False
        batch = np.array((target, pred))
        unsigned = batch.view(np.uint64)  # negative labels become the largest
        if unsigned.item(unsigned.argmax()) >= self._classes:
            return False
        self._batches.append(batch)
        self.count += len(target)
        return True

    def joined(self) -> Ints:
        """The targets, and the predictions."""
        return np.concatenate(self._batches, axis=1)


def _flat_labels(labels: Any) -> NDArray[Any] | None:
    if type(labels) is not np.ndarray:
        if not arrays.is_tensor(labels):
            return None
        try:
            labels = labels.numpy()
        except (TypeError, RuntimeError):  # it is on a GPU, or is not a plain tensor
            return None
    return labels if labels.dtype == INT64 and labels.ndim == 1 and 0 < len(labels) <= MOST_IN_A_BATCH else None
