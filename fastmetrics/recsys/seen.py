"""Items to leave out of each user's ranking. There can be far more than fit in memory twice, so they stay as given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists, row_blocks
from fastmetrics.primitives.run import picked


@dataclass(frozen=True)
class Seen:
    stored: ItemLists
    """Rising and without repeats. The items are of any integer type."""
    values: NDArray[Any] | None
    """One for each stored item, if any is 0: such an item has not been seen."""
    rows: range | Ints
    """Each user's row of `stored`."""

    @classmethod
    def of(cls, stored: ItemLists, values: NDArray[Any] | None = None) -> "Seen":
        return cls(stored, None if values is None or values.all() else values, range(len(stored.starts) - 1))

    @property
    def most_lengths(self) -> Ints:
        """Of each user's list, with its zeros."""
        rows = self.rows
        return self.stored.lengths[slice(rows.start, rows.stop) if isinstance(rows, range) else rows]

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
        return lists if self.values is None else lists.where(self.values[entries] != 0)

    def blocks(self, most_items: int) -> Iterator[tuple[slice, ItemLists]]:
        return ((users, self.lists(users)) for users in row_blocks(self.most_lengths + 1, most_items))
