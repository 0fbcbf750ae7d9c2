"""Collectors that settle an open pair as soon as they meet it, inside their kernel."""

from typing import Any

import numpy as np

from fastmetrics.backends.cpu.collectors.estimates import Estimates
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import routine
from fastmetrics.backends.cpu.scores import true_sum
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import Embeddings


class AtOnce:
    """A block of rows, which starts at `first_row` of the call. There is no bias. Subclasses fill in ``take``."""

    PROBES = False
    BYTES_PER_PAIR = 8

    def __init__(self, scores: Embeddings, first_row: int, tile_shape: tuple[int, int]) -> None:
        self.scores = scores
        self.tile_shape = tile_shape
        self._first_row = first_row
        self._rows = tiles.stored(scores.queries)
        self._row_norms = tiles.readable(scores.query_norms, np.float64)

    def begin(self, scaling: Scaling) -> None:
        self._estimates = Estimates.of(scaling, self.scores)

    def _exact(self, numbers: Ints) -> tuple[Any, ...]:
        """What `true_score` needs for these consecutive items."""
        span = slice(int(numbers[0]), int(numbers[0]) + len(numbers))
        items = tiles.stored(self.scores.items[span])
        item_norms = tiles.readable(self.scores.item_norms[span], np.float64)
        metric = self.scores.metric
        return self._rows, items, self._row_norms, item_norms, metric == "euclidean", metric == "cosine"


@routine
def true_score(exact: Any, block_row: int, column: int) -> float:
    rows, items, row_norms, item_norms, is_distance, is_cosine = exact
    if is_distance:
        return -true_sum(rows, block_row, items, column, True)
    product = true_sum(rows, block_row, items, column, False)
    return product / (row_norms[block_row] * item_norms[column]) if is_cosine else product
