"""Hamming: how many items lie at each distance from a binary code. This is on the host for every backend."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.run import Run


class Tagged(NamedTuple):
    """Both are words x rows, of bits."""

    codes: Ints
    tags: Ints

    def take_rows(self, rows: slice) -> "Tagged":
        return Tagged(np.ascontiguousarray(self.codes[:, rows]), np.ascontiguousarray(self.tags[:, rows]))


def words_of(bits: NDArray[np.bool_]) -> Ints:
    """rows x bits -> words x rows."""
    rows, width = bits.shape
    padded = np.zeros((rows, -(-width // 64) * 64), bool)
    padded[:, :width] = bits
    return np.ascontiguousarray(np.packbits(padded.ravel(), bitorder="little").view("<i8").reshape(rows, -1).T)


class Hamming(Protocol):
    def count_distances(self, queries: Tagged, items: Tagged, run: Run) -> Ints:
        """queries x (64 x words + 1) x 2: at each distance, the items without a tag of the query, and the rest."""
