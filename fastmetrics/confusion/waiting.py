"""Small batches of labels, which wait to be counted together: starting a count takes longer than the counting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays

MOST_IN_A_BATCH = 2**15
MOST_WAITING = 2**17
UNSIGNED = {np.dtype(f"{kind}{size}"): np.dtype(f"u{size}") for kind in "iu" for size in (1, 2, 4, 8)}


class WaitingLabels:
    """It takes only batches that no count could refuse: flat integers on the host, all of which are classes."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._labels = np.empty((2, 0), np.int16)  # which holds every class
        self.count = 0

    def take(self, target: Any, pred: Any) -> bool:
        """Whether the batch was such a one, and there was room for a copy of it."""
        target, pred = _flat_labels(target), _flat_labels(pred)
        if target is None or pred is None or len(target) != len(pred):
            return False
        stop = self.count + len(target)
        if stop > MOST_WAITING or not (self._are_classes(target) and self._are_classes(pred)):
            return False
        if not self.count:
            self._labels = np.empty((2, MOST_WAITING), np.int16)
        self._labels[0, self.count : stop] = target
        self._labels[1, self.count : stop] = pred
        self.count = stop
        return True

    def joined(self) -> NDArray[np.int16]:
        """The targets, and the predictions."""
        return self._labels[:, : self.count]

    def _are_classes(self, labels: NDArray[Any]) -> bool:
        place = labels.view(UNSIGNED[labels.dtype]).argmax()  # that of a negative label, if there is one
        return 0 <= labels.item(place) < self._classes


def _flat_labels(labels: Any) -> NDArray[Any] | None:
    if type(labels) is not np.ndarray:
        if not arrays.is_tensor(labels):
            return None
        try:
            labels = labels.numpy()
        except (TypeError, RuntimeError):  # it is on a GPU, or is not a plain tensor
            return None
    return labels if labels.dtype in UNSIGNED and labels.ndim == 1 and 0 < len(labels) <= MOST_IN_A_BATCH else None
