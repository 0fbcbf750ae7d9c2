"""Items to leave out of each user's ranking. There can be far more than fit in memory twice, so they stay as given."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.item_lists import find, union
from fastmetrics.primitives.ranking import ItemLists, row_blocks
from fastmetrics.primitives.run import picked


class Excluded(NamedTuple):
    """Items that are never ranked, whatever the train set says."""

    for_all: Ints = np.zeros(0, np.int64)
    """Rising."""
    own: Ints | None = None
    """For each user, one more item, or -1."""

    @property
    def has_any(self) -> bool:
        return len(self.for_all) > 0 or self.own is not None

    def holds(self, lists: ItemLists) -> NDArray[np.bool_]:
        """For each entry of all the users' lists."""
        is_own = False if self.own is None else self.own[lists.owners()] == lists.items
        return np.isin(lists.items, self.for_all) | is_own

    def added_to(self, lists: ItemLists, users: range | Ints) -> ItemLists:
        count = len(users)
        more = [ItemLists.of_lengths(np.full(count, len(self.for_all)), np.tile(self.for_all, count))]
        if self.own is not None:
            own = self.own[np.asarray(users, np.int64)]
            more.append(ItemLists.one_each(own).where(own >= 0))
        for each in more:
            lists = union(lists, each.where(find(lists, each) < 0))
        return lists


@dataclass(frozen=True)
class Seen:
    stored: ItemLists
    """Rising and without repeats. The items are of any integer type."""
    values: NDArray[Any] | None
    """One for each stored item, if any is 0: such an item has not been seen."""
    rows: range | Ints
    """Each user's row of `stored`."""
    excluded: Excluded = field(default_factory=Excluded)

    @classmethod
    def of(cls, stored: ItemLists, values: NDArray[Any] | None = None) -> "Seen":
        return cls(stored, None if values is None or values.all() else values, range(len(stored.starts) - 1))

    @property
    def most_lengths(self) -> Ints:
        """Of each user's list, with its zeros."""
        rows = self.rows
        lengths = self.stored.lengths[slice(rows.start, rows.stop) if isinstance(rows, range) else rows]
        return lengths + len(self.excluded.for_all) + 1 if self.excluded.has_any else lengths

    def of_users(self, users: slice | Ints) -> "Seen":
        return replace(self, rows=picked(self.rows, users))

    def lists(self, users: slice) -> ItemLists:
        """A few users' items, as the primitives take them."""
        rows = self.rows[users]
        entries: slice | Ints
        if isinstance(rows, range):
            starts = self.stored.starts[rows.start : rows.stop + 1]
            entries = slice(starts[0], starts[-1])
        else:
            starts, entries = self.stored.entries_of(rows)
        lists = ItemLists(starts - starts[0], self.stored.items[entries].astype(np.int64))
        lists = lists if self.values is None else lists.where(self.values[entries] != 0)
        return self.excluded.added_to(lists, rows) if self.excluded.has_any else lists

    def blocks(self, most_items: int) -> Iterator[tuple[slice, ItemLists]]:
        return ((users, self.lists(users)) for users in row_blocks(self.most_lengths + 1, most_items))
