"""Sifting: how the true scores of all pairs fall among a few bands of scores, for matches and for wrong pairs."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.matching import Labels
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

WRONG, MATCH = range(2)
MAX_BANDS = 256


class Bands(NamedTuple):
    """Closed intervals of scores, rising and apart; there is at least one. Their ends may be infinite."""

    low: Floats
    high: Floats


Keep = Callable[[Floats, NDArray[np.bool_]], None]
"""Takes true scores that lie in bands, and whether each is a match's. Several threads call it."""


class Sifting(Protocol):
    def sift(
        self, scores: Embeddings, labels: Labels, bands: Bands, first_item: int | None, keep: Keep, run: Run
    ) -> Ints:
        """Pass every pair in a band to `keep`. Count those above each band and below the next, as kinds x bands.

        The kinds are `WRONG` and `MATCH`. Pairs that `labels` leave out are neither, and nor are those of a row
        labelled ``REMOVED``. With a `first_item`, the rows are the items from that one on, and each meets only the
        later ones.
        """
