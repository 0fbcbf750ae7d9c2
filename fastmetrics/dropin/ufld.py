"""The accuracy meters of Ultra-Fast-Lane-Detection v2. Both take logits, with the classes on axis 1."""

from fastmetrics import lanes
from fastmetrics.core.arrays import ArrayLike


class AccTopk:
    """The share of all positions, background included, whose best cell is fewer than `k` from the target."""

    def __init__(self, background_classes: int | None, k: int) -> None:
        self.background_classes = background_classes
        self.k = k
        self._accumulator = lanes.Accumulator(k, background_classes)

    def reset(self) -> None:
        self._accumulator.reset()

    def update(self, predict: ArrayLike, target: ArrayLike) -> None:
        self._accumulator.update(predict, target)

    def get(self) -> float:
        return self._accumulator.compute().accuracy_all[self.k]


class MultiLabelAcc(AccTopk):
    """Plain accuracy. A target of -1, which no class equals, is a miss."""

    def __init__(self) -> None:
        super().__init__(-1, 1)

    def get_acc(self) -> float:
        return self.get()
