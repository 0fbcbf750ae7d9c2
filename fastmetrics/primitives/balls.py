"""Balls: which points of one set lie within a given reach of the points of another."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run


class Balls(NamedTuple):
    """Each row and each item has a ball, which holds the points whose true score with it is above its floor."""

    row_floors: Floats
    item_floors: Floats
    item_weights: Ints


class Inside(NamedTuple):
    weights: Ints
    """For each row, the sum of the weights of the items in its ball."""
    items: NDArray[np.bool_]
    """Whether each item is in some row's ball."""
    rows: NDArray[np.bool_]
    """Whether each row is in some item's ball."""

    @classmethod
    def blank(cls, rows: int, items: int) -> "Inside":
        return cls(np.zeros(rows, np.int64), np.zeros(items, bool), np.zeros(rows, bool))


class BallCounting(Protocol):
    def count_inside(self, scores: Embeddings, balls: Balls, run: Run) -> Inside:
        """One pass over all pairs answers for both sides. Neither is empty, and there is no bias."""
