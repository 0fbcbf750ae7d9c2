"""Each sample's label and prediction, which a paired test of classifiers needs."""

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.binning import Pairs
from fastmetrics.results.states import State, saved_if_known

MOST_SAMPLES = 2_000_000
"""More labels than this on one axis are mostly pixels, and the memory of an accumulator must not grow with those."""


class SampleLabels:
    """2 x samples, for as long as every batch has one label a sample and there are not too many."""

    def __init__(self) -> None:
        self._parts: list[Ints] | None = []
        self._count = 0

    def would_keep(self, pairs: Pairs) -> bool:
        samples = len(pairs.target)
        return self._parts is not None and pairs.target.size == samples and self._count + samples <= MOST_SAMPLES

    def add(self, parts: list[Ints] | None, is_weighted: bool) -> None:
        """Those of weighted samples are all kept, since their matrix is made of them."""
        self._count += sum(part.shape[1] for part in parts or ())
        if parts is None or self._parts is None or (self._count > MOST_SAMPLES and not is_weighted):
            self._parts = None
        else:
            self._parts += parts

    def absorb(self, other: "SampleLabels", is_weighted: bool) -> None:
        self.add(other._parts and other._parts[:], is_weighted)

    def joined(self) -> Ints | None:
        """Read-only, since a single part is not copied."""
        if self._parts is None:
            return None
        is_one = len(self._parts) == 1
        labels = self._parts[0].view() if is_one else np.hstack([np.zeros((2, 0), np.int64), *self._parts])
        labels.flags.writeable = False
        return labels

    def restore(self, state: State) -> None:
        labels = saved_if_known(state, "labels", np.int64, (2, None))
        self.add(None if labels is None else [labels], "weights" in state)
