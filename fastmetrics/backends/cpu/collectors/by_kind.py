"""Rank counts among items of few kinds. Each kind is counted once, with its number of copies."""

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import ItemLists, count_above, row_blocks

BYTES_PER_ENTRY = 96
"""For each of a row's kinds, targets and skipped items."""
TIES_AT_ONCE = 2**14


class Copies:
    """The competing items of each kind."""

    def __init__(self, kinds: Ints, count: int, removed: Ints | None) -> None:
        self._kinds = kinds
        self._competes = np.ones(len(kinds), bool)
        if removed is not None:
            self._competes[removed] = False
        (items,) = self._competes.nonzero()
        self._span = len(kinds) + 1
        self._keys = np.sort(kinds[items] * self._span + items)
        self._sizes = np.bincount(kinds[items], minlength=count)
        self._firsts = self._sizes.cumsum() - self._sizes

    def count_ahead(self, table: Floats, targets: ItemLists, target_scores: Floats, skipped: ItemLists) -> Ints:
        """The three counts of `Ahead`, for the targets as they are listed. `table` has rows x kinds true scores."""
        rows, count = table.shape
        owners = targets.owners()
        pivots = targets.items.clip(0, len(self._kinds))
        order = np.argsort(-table, axis=1)
        falling = np.take_along_axis(table, order, axis=1)
        first_equal = count_above(falling, owners, target_scores, np.greater)
        past_equal = count_above(falling, owners, target_scores, np.greater_equal)
        copies_before = np.zeros((rows, count + 1), np.int64)
        self._sizes[order].cumsum(axis=1, out=copies_before[:, 1:])
        better = copies_before[owners, first_equal]
        tied = copies_before[owners, past_equal] - better
        equal_kinds = ItemLists.of_lengths(past_equal - first_equal, owners * count + first_equal)
        counts = np.array([better, tied, self._count_earlier(order.ravel(), equal_kinds, pivots)])

        # Take off the skipped items, each under a key of its row, of the first place of its score, and of itself.
        skipped = skipped.where(self._competes[skipped.items])
        skippers = skipped.owners()
        places = count_above(falling, skippers, table[skippers, self._kinds[skipped.items]], np.greater)
        keys = np.sort((skippers * (count + 1) + places) * self._span + skipped.items)
        start, stop = ((owners * (count + 1) + place) * self._span for place in (first_equal, past_equal))
        before_equals = keys.searchsorted(start)
        counts[0] -= before_equals - skipped.starts[owners]
        counts[1] -= keys.searchsorted(stop) - before_equals
        counts[2] -= keys.searchsorted(np.minimum(start + pivots, stop)) - before_equals
        return counts

    def _count_earlier(self, kinds: Ints, equal: ItemLists, pivots: Ints) -> Ints:
        """The copies below each pivot, of the `kinds` from its position in ``equal.items`` on, as many as it lists."""
        found = np.zeros(len(pivots), np.int64)
        lengths = equal.lengths
        for part in row_blocks(lengths, TIES_AT_ONCE):
            targets = np.arange(part.start, part.stop).repeat(lengths[part])
            nth = np.arange(equal.starts[part.start], equal.starts[part.stop]) - equal.starts[targets]
            own = kinds[equal.items[targets] + nth]
            np.add.at(found, targets, self._keys.searchsorted(own * self._span + pivots[targets]) - self._firsts[own])
        return found
