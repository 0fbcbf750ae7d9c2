"""Labels as kernels read them, and the lists that sorting a chunk of rows ends in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.matching import Collect, Labels
from fastmetrics.primitives.ranking import ItemLists

BY_INDEX, WRONG_FIRST, MATCHES_FIRST = range(3)
TIE_RULES = {"index": BY_INDEX, "pessimistic": WRONG_FIRST, "optimistic": MATCHES_FIRST}
MAX_ITEMS = 2**30
"""Labels, cameras and counts then fit int32."""

Codes = NDArray[np.int32]


class Sides(NamedTuple):
    """`Labels`, with cameras that never meet where there are none."""

    row_labels: Codes
    row_cameras: Codes
    item_labels: Codes
    item_cameras: Codes

    @classmethod
    def of(cls, labels: Labels) -> "Sides":
        row_labels = labels.of_rows.astype(np.int32)
        item_labels = labels.of_items.astype(np.int32)
        if labels.cameras is None:
            return cls(row_labels, ~row_labels, item_labels, item_labels)
        row_cameras, item_cameras = (side.astype(np.int32) for side in labels.cameras)
        return cls(row_labels, row_cameras, item_labels, item_cameras)


class Ranked(NamedTuple):
    """What `Collect` takes, with room for every same-label item."""

    starts: Ints
    wrong_before: Ints
    tied: NDArray[np.bool_]

    @classmethod
    def blank(cls, same_label: Ints) -> "Ranked":
        rows = len(same_label)
        return cls(np.zeros(rows + 1, np.int64), np.empty(same_label.sum(), np.int64), np.zeros(rows, bool))

    def hand_to(self, collect: Collect, rows: slice) -> None:
        collect(rows, ItemLists(self.starts, self.wrong_before[: self.starts[-1]]), self.tied)
