"""What the top-k lists show of the catalogue: coverage, novelty and Gini."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.recsys.result import RecsysResult
from fastmetrics.recsys.seen import Excluded, Seen
from fastmetrics.results.result import ratio

COUNTED_AT_ONCE = 2**18


class Exposure:
    """Collects lists, a block of users at a time. Arrays have a row for each cutoff."""

    def __init__(self, cutoffs: tuple[int, ...], users: int, popularity: Ints, all_users: int, excluded: Ints) -> None:
        """`popularity` counts each item's users in the train set of `all_users`, of whom `users` are to be added.

        The `excluded` items are no part of the catalogue.
        """
        self._cutoffs = cutoffs
        self._popularity = popularity
        self._all_users = all_users
        self._excluded = excluded
        self.shown = np.zeros((len(cutoffs), len(popularity)), np.int64)
        """How many lists have each item."""
        self.surprise = np.zeros((len(cutoffs), users))
        """The sum of the novelty of each user's items."""
        self.listed = np.zeros((len(cutoffs), users), np.int64)

    def add(self, users: Ints, best: Ints) -> None:
        """`best` has a list for each of `users`, which -1 pads."""
        for row, k in enumerate(self._cutoffs):
            lists = best[:, :k]
            is_filled = lists >= 0
            np.add.at(self.shown[row], lists[is_filled], 1)
            bits = np.log2(self._all_users / np.maximum(self._popularity[lists], 1))
            self.surprise[row, users] = (bits * is_filled).sum(axis=1)
            self.listed[row, users] = is_filled.sum(axis=1)

    def added_to(self, result: RecsysResult) -> RecsysResult:
        coverage, novelty, gini = {}, {}, {}
        terms: dict[str, NDArray[np.number]] = {}
        for k, shown, surprise, listed in zip(self._cutoffs, self.shown, self.surprise, self.listed, strict=True):
            shown = np.delete(shown, self._excluded)
            coverage[k] = int(np.count_nonzero(shown)) / len(shown)
            novelty[k] = float(ratio(surprise.sum(), listed.sum()))
            gini[k] = _gini(shown)
            without_lists = (0, len(result.users) - len(listed))
            terms |= {f"surprise@{k}": np.pad(surprise, without_lists), f"listed@{k}": np.pad(listed, without_lists)}
        return replace(result, coverage=coverage, novelty=novelty, gini=gini, _novelty_terms=terms)


def popularity_in(train: Seen, items: int) -> Ints:
    counts = np.zeros(items, np.int64)
    for _, lists in replace(train, excluded=Excluded()).blocks(COUNTED_AT_ONCE):
        np.add.at(counts, lists.items, 1)
    return counts


def _gini(counts: Ints) -> float:
    """The mean gap between two items' counts, over twice the mean count. The zeros sort first, and add nothing."""
    items = len(counts)
    rising = np.sort(counts[counts > 0])
    places = np.arange(items - len(rising), items) + 1.0
    return float(ratio(((2 * places - items - 1) * rising).sum(), items * float(rising.sum())))
