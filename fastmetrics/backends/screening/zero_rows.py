"""Users without history often have zero factors. All their items tie, so no screen could drop one."""

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists


def start_best(scores: Embeddings, k: int, skipped: ItemLists) -> tuple[Ints, Floats, Ints]:
    """The padded results of a top-k with such rows filled in, and the rows that are left to do."""
    rows, count = scores.shape
    items = np.full((rows, k), -1, np.int64)
    values = np.full((rows, k), -np.inf)
    left = np.ones(rows, bool)
    dead = scores.dead_rows()
    for row in dead:
        own = skipped.items[skipped.starts[row] : skipped.starts[row + 1]]
        first = np.setdiff1d(np.arange(min(count, k + len(own))), own, assume_unique=True)[:k]
        items[row, : len(first)] = first
        values[row, : len(first)] = 0.0
    left[dead] = False
    return items, values, np.flatnonzero(left)
