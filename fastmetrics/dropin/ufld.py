"""The accuracy meters of Ultra-Fast-Lane-Detection v2. Both take logits, with the classes on axis 1."""

from fastmetrics import lanes
from fastmetrics.core.arrays import ArrayLike


class AccTopk:
    """The share of all positions, background included, whose best cell is fewer than `k` from the target.

    Parameters
    ----------
    background_classes : int or None
        The target of a position that has no lane.
    k : int
        A hit is fewer than k cells from the true one.

    Examples
    --------
    >>> from fastmetrics.dropin.ufld import AccTopk
    >>> meter = AccTopk(-1, 1)
    >>> meter.update([[0.1, 0.9], [0.8, 0.2]], [1, -1])
    >>> meter.get()
    0.5
    """

    def __init__(self, background_classes: int | None, k: int) -> None:
        self.background_classes = background_classes
        self.k = k
        self._accumulator = lanes.Accumulator(k, background_classes)

    def reset(self) -> None:
        """Forget every batch."""
        self._accumulator.reset()

    def update(self, predict: ArrayLike, target: ArrayLike) -> None:
        """Add a batch of logits and their true cells."""
        self._accumulator.update(predict, target)

    def get(self) -> float:
        """The accuracy so far."""
        return self._accumulator.compute().accuracy_all[self.k]


class MultiLabelAcc(AccTopk):
    """Plain accuracy. A target of -1, which no class equals, is a miss.

    Examples
    --------
    >>> from fastmetrics.dropin.ufld import MultiLabelAcc
    >>> meter = MultiLabelAcc()
    >>> meter.update([[0.1, 0.9], [0.8, 0.2]], [1, 1])
    >>> meter.get()
    0.5
    """

    def __init__(self) -> None:
        super().__init__(-1, 1)

    def get_acc(self) -> float:
        """The same as `get`."""
        return self.get()
