"""Matching: how many wrong items stand before each of a row's matches, where labels say which items match.

`Ranking.count_ahead` answers the same question from lists of the matches. That suits a few of them. With many, or
with many ties, sorting whole rows is faster and needs no lists.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists, Scores, TieOrder
from fastmetrics.primitives.run import Run

REMOVED = -1


class Rule(NamedTuple):
    """A second kind of label, such as the camera, by which an item with a row's own label may be left out of it."""

    of_rows: Ints
    of_items: Ints
    removes_equal: bool = True
    """Or else those that differ."""

    def removes(self, rows: Ints, items: Ints) -> NDArray[np.bool_]:
        return (self.of_rows[rows] == self.of_items[items]) == self.removes_equal


class Labels(NamedTuple):
    """An item with a row's label is a match, unless one of the `rules` leaves it out of that row.

    All labels count from 0. An item labelled `REMOVED` is left out of every row.
    """

    of_rows: Ints
    of_items: Ints
    rules: tuple[Rule, ...]
    same_label: Ints
    """How many items have each row's label."""

    def take_rows(self, rows: slice | Ints) -> "Labels":
        rules = tuple(rule._replace(of_rows=rule.of_rows[rows]) for rule in self.rules)
        return Labels(self.of_rows[rows], self.of_items, rules, self.same_label[rows])


Collect = Callable[[slice, ItemLists, NDArray[np.integer[Any]]], None]
"""Takes some rows; for each, the number of wrong items before each match, best match first; and for each of those
matches, the number of wrong items with its very score. Several threads call it, for different rows."""


class Plan(NamedTuple):
    """How a backend ranks the matches of one call. ``docs/backends.md`` says when each is chosen."""

    name: Literal["count", "sort_small", "sort_matrix", "sort_repeats", "sort_integers", "sort_screened", "list_on_gpu"]
    run: Run
    """With only the threads that are useful to `rank_matches`."""
    repeats: Any = None
    """For "sort_repeats", the identical items that planning has found."""


class Matching(Protocol):
    def plan_matches(self, scores: Scores, labels: Labels, run: Run) -> Plan:
        """The fastest way. For "count", the caller lists the matches and uses `Ranking.count_ahead`."""

    def rank_matches(self, scores: Scores, labels: Labels, plan: Plan, ties: TieOrder, collect: Collect) -> None:
        """Pass every row to `collect`, by any plan but "count".

        Raises `Matrix.nan_error` for the first row with NaN in any column.
        """


def always_count(scores: Scores, labels: Labels, run: Run) -> Plan:
    return Plan("count", run)


def refuse_plan(scores: Scores, labels: Labels, plan: Plan, ties: TieOrder, collect: Collect) -> None:
    """`Matching.rank_matches` for a backend that always counts, and so is never asked."""
    raise AssertionError(f"rank_matches cannot run the plan {plan.name!r}")
