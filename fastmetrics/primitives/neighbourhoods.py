"""Neighbourhoods within one set, as k-reciprocal re-ranking (Zhong et al. 2017) needs them."""

from typing import Any, NamedTuple, Protocol

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run


class Neighbours(NamedTuple):
    """Among the other rows of the set. Equal scores put the lower index first."""

    items: Ints
    """rows x k, best first."""
    scores: Floats
    least: Floats
    """Each row's lowest true score, or minus infinity unless the `farthest` were asked for."""


class Weighted(NamedTuple):
    """Rows of a sparse matrix. Each list rises, and its weights are above 0."""

    lists: ItemLists
    weights: Floats


class Marks(NamedTuple):
    """Which of a row's overlaps are wanted: those of the `lists`, and any that reaches one of theirs plus its gap."""

    lists: ItemLists
    gaps: Floats


class Neighbourhoods(Protocol):
    def neighbours(self, scores: Embeddings, k: int, run: Run, farthest: bool = True) -> Neighbours:
        """The queries are the items, and there is no bias. `k` is at least 1, and less than their number."""

    def reciprocal_sets(self, nearest: Ints, half: int, run: Run) -> ItemLists:
        """Each row's expanded set, rising. A row of `nearest` has that row, and then its nearest others.

        A row's *reciprocal* set is those of its `nearest` that have it among theirs, and its *half* set is the same for
        the first `half` columns. The expanded set is the reciprocal one, with the half set of each of its members of
        which more than two thirds lies in it.
        """

    def encode(self, weighted: Weighted, averaged: Ints, queries: Ints, items: Ints, run: Run) -> Any:
        """The *codes* of the chosen rows. Row i's is the mean of the rows ``averaged[i]`` of `weighted`.

        Those rise, and are summed in that order. A query or item of -1 has a code of zeros.
        """

    def overlaps(self, codes: Any, queries: slice, marks: Marks | None, most: int, run: Run) -> Weighted:
        """For the first of these `queries`, the items whose codes overlap theirs, with their Jaccard similarity.

        That is s / (2 - s), where s sums the lesser of the two codes' weights, in the order of the columns. It ends
        once about `most` are listed, after at least one query. `marks` has a row for each of the `queries`, and items
        that it does not want may be left out.
        """
