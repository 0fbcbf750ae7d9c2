"""The numbers of pairs."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fastmetrics.primitives.matching import REMOVED, Labels


def allowed_impostors(far: float, impostors: int) -> int:
    """The rate counts as the decimal that was written: 0.29 of 100 is 29, though its float is just below."""
    return int(Fraction(repr(far)) * impostors)


class PairCounts(NamedTuple):
    genuine: int
    impostors: int

    @classmethod
    def of(cls, labels: Labels, is_one_set: bool) -> "PairCounts":
        """`labels` has one rule at most: the cameras or, in one set without those, each row's own number."""
        is_row = labels.of_rows != REMOVED
        is_item = labels.of_items != REMOVED
        same_id = int(labels.same_label.sum())
        removed = 0
        for rule in labels.rules:
            marks = max(rule.of_rows.max(initial=0), rule.of_items.max(initial=0)) + 1
            of_items = np.sort((labels.of_items * marks + rule.of_items)[is_item])
            of_rows = (labels.of_rows * marks + rule.of_rows)[is_row]
            removed = int((of_items.searchsorted(of_rows, "right") - of_items.searchsorted(of_rows)).sum())
        ways = 2 if is_one_set else 1
        return cls((same_id - removed) // ways, (int(is_row.sum()) * int(is_item.sum()) - same_id) // ways)
