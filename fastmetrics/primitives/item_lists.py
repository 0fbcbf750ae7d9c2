"""Looking things up in lists of items."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists


def pair_keys(owners: Ints, items: Ints) -> Ints:
    """One integer for each (owner, item) pair, in the pairs' order."""
    span = int(items.max(initial=0)) + 1
    if span * (int(owners.max(initial=0)) + 1) >= 2**63:
        span = len(items)
        items = np.unique(items, return_inverse=True)[1]
    return owners * span + items


def find(lists: ItemLists, wanted: ItemLists) -> Ints:
    """For each wanted entry, where the same row of the sorted `lists` has its item, or -1."""
    if not len(lists.items) or not len(wanted.items):
        return np.full(len(wanted.items), -1)
    owners = np.concatenate([lists.owners(), wanted.owners()])
    items = np.concatenate([lists.items, wanted.items])
    keys, sought = np.split(pair_keys(owners, items), [len(lists.items)])
    places = np.searchsorted(keys[:-1], sought)
    return np.where(keys[places] == sought, places, -1)


def union(first: ItemLists, second: ItemLists) -> ItemLists:
    """Of rising lists that share no entry."""
    owners = np.concatenate([first.owners(), second.owners()])
    items = np.concatenate([first.items, second.items])
    order = np.argsort(pair_keys(owners, items), kind="stable")  # a merge of two sorted runs
    return ItemLists(first.starts + second.starts, items[order])


class TiedGroups(NamedTuple):
    """For each entry of lists that are sorted by score, the span of the entries that equal it."""

    first: Ints
    stop: Ints

    @classmethod
    def of(cls, owners: Ints, scores: NDArray[Any]) -> "TiedGroups":
        is_first = np.ones(len(owners), bool)
        is_first[1:] = (owners[1:] != owners[:-1]) | (scores[1:] != scores[:-1])
        bounds = np.append(np.flatnonzero(is_first), len(owners))
        group = np.cumsum(is_first) - 1
        return cls(bounds[group], bounds[group + 1])

    @property
    def sizes(self) -> Ints:
        return self.stop - self.first
