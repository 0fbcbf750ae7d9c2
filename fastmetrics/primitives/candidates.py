"""Candidates: drawing a few wrong items for each row, and ranking the true one among them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Scores, TrueScores
from fastmetrics.primitives.run import Run

GOLDEN_GAMMA, MIX_FIRST, MIX_SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
"""The constants of the SplitMix64 generator."""


class Draw(NamedTuple):
    """A draw that is the same on every backend, and for any split of the rows.

    With SplitMix64's ``mix``, a row's j-th number from 1 is ``mix(mix(mix(seed) + index * GAMMA) + j * GAMMA)``, whose
    top 53 bits make u in [0, 1). Among n eligible items in rising order, it takes number ``floor(u * n)`` if
    `replace`. Otherwise, by Floyd's method for m draws, it takes ``floor(u * (n - m + j))``, or else number
    ``n - m + j - 1`` if that one is taken already.
    """

    seed: int
    indices: Ints
    """Each row's number in the whole data set."""
    items: int
    excluded: ItemLists
    """For each group, the items that its rows may not draw, rising."""
    groups: Ints
    """Each row's group."""
    length: int
    replace: bool


class Candidates(Protocol):
    def draw(self, draw: Draw, run: Run) -> Ints:
        """rows x ``draw.length`` items. Every row has enough eligible ones."""

    def count_candidates(self, scores: Embeddings, true: Array, wrong: Array, run: Run) -> tuple[Ints, Ints]:
        """How many of each row's `wrong` items (rows x n) beat its `true` one by true score, and how many tie.

        Both are int64, and may be on the backend's device.
        """


def count_by_scoring(
    score_items: Callable[[Scores, ItemLists, Run], TrueScores], scores: Embeddings, true: Ints, wrong: Ints, run: Run
) -> tuple[Ints, Ints]:
    """`Candidates.count_candidates`, for a backend that has no quicker way than to score every pair."""
    listed = np.column_stack([true, wrong])
    lists = ItemLists(np.arange(len(listed) + 1) * listed.shape[1], listed.ravel())
    scored = score_items(scores, lists, run).reshape(listed.shape)
    of_true, of_wrong = scored[:, :1], scored[:, 1:]
    return (of_wrong > of_true).sum(axis=1), (of_wrong == of_true).sum(axis=1)
