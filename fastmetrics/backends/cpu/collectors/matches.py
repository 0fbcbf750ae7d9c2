"""Labels as kernels read them, and the lists that sorting a chunk of rows ends in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper
from fastmetrics.backends.cpu.runtime.tiles import Int32s
from fastmetrics.backends.cpu.runtime.vectors import convert, lane_numbers, load_up_to, select, splat
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.matching import Collect, Labels
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.sifting import MATCH

BY_INDEX, WRONG_FIRST, MATCHES_FIRST = range(3)
TIE_RULES = {"index": BY_INDEX, "pessimistic": WRONG_FIRST, "optimistic": MATCHES_FIRST}
NEITHER = 2
"""The kind of an item that is left out of a row. The others are `WRONG` and `MATCH`, which are 0 and 1."""
MAX_ITEMS = 2**30
"""Labels and counts then fit int32."""


class Sides(NamedTuple):
    row_labels: Int32s
    item_labels: Int32s
    row_marks: Int32s
    """rules x rows: the labels of each rule."""
    item_marks: Int32s
    removes_equal: NDArray[np.bool_]

    @classmethod
    def of(cls, labels: Labels) -> "Sides":
        rules = labels.rules
        row_marks = np.array([rule.of_rows for rule in rules], np.int32).reshape(len(rules), len(labels.of_rows))
        item_marks = np.array([rule.of_items for rule in rules], np.int32).reshape(len(rules), len(labels.of_items))
        removes_equal = np.array([rule.removes_equal for rule in rules], bool)
        return cls(
            labels.of_rows.astype(np.int32), labels.of_items.astype(np.int32), row_marks, item_marks, removes_equal
        )


@helper
def kinds_of(sides: Sides, row: int, item: int, count: int) -> Any:
    """For `LANES` items: `WRONG`, `MATCH` or `NEITHER`. Those past `count` are `NEITHER`."""
    labels = load_up_to(sides.item_labels, item, count, LANES)
    zeros = removals = splat(np.int32(0), LANES)
    for rule in range(len(sides.removes_equal)):
        marks = load_up_to(sides.item_marks, rule * sides.item_marks.shape[1] + item, count, LANES)
        differs = convert(marks != splat(sides.row_marks[rule, row], LANES), np.int32)
        removals |= differs ^ splat(np.int32(sides.removes_equal[rule]), LANES)
    kinds = select(labels == splat(sides.row_labels[row], LANES), splat(np.int32(MATCH), LANES) + removals, zeros)
    is_absent = (labels < zeros) | (lane_numbers(LANES) >= splat(np.int32(min(count, LANES)), LANES))
    return select(is_absent, splat(np.int32(NEITHER), LANES), kinds)


class Ranked(NamedTuple):
    """What `Collect` takes, with room for every same-label item."""

    starts: Ints
    wrong_before: Ints
    tied: Int32s
    """It starts as zeros, so that only ties need be written."""

    @classmethod
    def blank(cls, same_label: Ints) -> "Ranked":
        room = same_label.sum()
        return cls(np.zeros(len(same_label) + 1, np.int64), np.empty(room, np.int64), np.zeros(room, np.int32))

    def hand_to(self, collect: Collect, rows: slice) -> None:
        count = self.starts[-1]
        collect(rows, ItemLists(self.starts, self.wrong_before[:count]), self.tied[:count])
