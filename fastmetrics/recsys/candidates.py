"""The negatives that the caller has listed for each user."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.run import picked
from fastmetrics.recsys import listed
from fastmetrics.recsys.seen import Excluded

NAME = "candidates"


@dataclass(frozen=True)
class Candidates:
    """There can be far more than fit in memory twice, so they stay as given, and are checked block by block."""

    stored: ItemLists
    """The items are of any integer type, and -1 pads."""
    rows: range | Ints
    """Each user's row of `stored`."""
    items: int
    excluded: Excluded
    must_hold_the_test: bool = False
    """As the lines of NCF's files do."""

    @classmethod
    def of(cls, given: Any, shape: tuple[int, int], excluded: Excluded, must_hold_the_test: bool) -> "Candidates":
        users, items = shape
        if not isinstance(given, ItemLists):
            table = arrays.view(given, NAME, host=True) if arrays.is_tensor(given) else given
            if isinstance(table, np.ndarray) and table.dtype.kind == "i" and table.ndim == 2 and len(table) == users:
                given = ItemLists(np.arange(users + 1) * table.shape[1], table.reshape(-1))
            else:
                given = listed.read_lists(given, NAME, users)
        return cls(given, range(users), items, excluded, must_hold_the_test)

    @property
    def most_lengths(self) -> Ints:
        return self.stored.lengths[_as_index(self.rows)]

    def of_users(self, users: slice | Ints) -> "Candidates":
        return replace(self, rows=picked(self.rows, users))

    def lists(self, users: slice) -> ItemLists:
        rows = _as_index(self.rows[users])
        starts, items = self.stored.take_rows(rows) if isinstance(rows, slice) else self.stored.pick_rows(rows)
        lists = ItemLists(starts, items.astype(np.int64, copy=False))
        if int(lists.items.view(np.uint64).max(initial=0)) >= self.items:
            lists = lists.where(lists.items != listed.PADDING)
            listed.check_range(lists, NAME, self.items, rows=self.rows[users])
        if not self.excluded.has_any:
            return lists
        own = self.excluded._replace(own=None if self.excluded.own is None else self.excluded.own[rows])
        return lists.where(~own.holds(lists))


def _as_index(rows: range | Ints) -> slice | Ints:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows
