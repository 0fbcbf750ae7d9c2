"""Label ranks: where the one right class of each sample stands among its scores."""

from typing import Protocol

import numpy as np

from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.ranking import Matrix, TieOrder
from fastmetrics.primitives.run import Run

IGNORED, OUTSIDE, HAS_NAN = -1, -2, -3


class LabelRanks(Protocol):
    def rank_labels(
        self, scores: Matrix, labels: Array, ignore_index: int | None, ties: TieOrder, run: Run
    ) -> tuple[Ints, Ints]:
        """How many other classes rank before each row's label. Higher scores are better, and int64 holds the labels.

        In place of that, a row gets the first of these that applies: `OUTSIDE` if its label is neither a class nor the
        ignored one, `HAS_NAN`, and `IGNORED`. Also returns the labels, on the host.
        """


def ignores_a_label(ignore_index: int | None) -> bool:
    """For kernels, which read it as int64."""
    return ignore_index is not None and np.iinfo(np.int64).min <= ignore_index <= np.iinfo(np.int64).max
