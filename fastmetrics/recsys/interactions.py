"""Test and train sets, as sorted lists of items."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays, digests, messages
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.item_lists import find, union
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import listed, sparse_input
from fastmetrics.recsys.candidates import Candidates
from fastmetrics.recsys.options import Gain, Options
from fastmetrics.recsys.seen import Excluded, Seen

SEARCHED_AT_ONCE = 2**17
"""Train items, when looking for an overlap. So few stay in cache."""
BYTES_PER_SEARCHED = 128


@dataclass(frozen=True)
class Judgements:
    """Each user's items, rising and without repeats. A number past the catalogue is of an item that is never ranked."""

    lists: ItemLists
    grades: Floats
    judged: NDArray[np.bool_]
    """Whether each user is in the test at all."""
    no_match: NoMatch = "skip"
    """The rule of the layout that they came in."""
    item_keys: Ints | None = None
    """From the items' ids, if their numbers are not those."""
    gain: Gain = "binary"
    """That of the layout."""

    @classmethod
    def ungraded(cls, lists: ItemLists) -> "Judgements":
        return cls(lists, np.ones(len(lists.items)), np.ones(len(lists.lengths), bool))

    def counting(self, options: Options) -> "Judgements":
        """Only the entries that add to a metric, under the rule that applies."""
        return replace(self.where(options.counts(self.grades)), no_match=options.no_match or self.no_match)

    def where(self, kept: NDArray[np.bool_]) -> "Judgements":
        return self if kept.all() else replace(self, lists=self.lists.where(kept), grades=self.grades[kept])

    def padded(self, users: int) -> "Judgements":
        """With empty rows after its own, up to `users`."""
        more = (0, users - len(self.judged))
        lists = ItemLists(np.pad(self.lists.starts, more, "edge"), self.lists.items)
        return replace(self, lists=lists, judged=np.pad(self.judged, more))

    def take_rows(self, rows: slice) -> "Judgements":
        grades = self.grades[self.lists.entries(rows)]
        return replace(self, lists=self.lists.take_rows(rows), grades=grades, judged=self.judged[rows])

    def pick_rows(self, rows: Ints) -> "Judgements":
        grades = self.grades[self.lists.entries_of(rows).items]
        return replace(self, lists=self.lists.pick_rows(rows), grades=grades, judged=self.judged[rows])

    def naming(self, item_ids: NDArray[Any] | None) -> "Judgements":
        if item_ids is None or self.item_keys is not None:
            return self
        return replace(self, item_keys=digests.keys_of(item_ids))

    def never_ranking(self, is_left_out: NDArray[np.bool_], items: int) -> "Judgements":
        """With new numbers for these entries, past all others. They still count, as misses."""
        if not is_left_out.any():
            return self
        keys = np.arange(items) if self.item_keys is None else self.item_keys
        numbers = self.lists.items.copy()
        numbers[is_left_out] = len(keys) + np.arange(np.count_nonzero(is_left_out))
        order = np.lexsort((numbers, self.lists.owners()))
        keys = np.append(keys, keys[self.lists.items[is_left_out]])
        return replace(self, lists=self.lists._replace(items=numbers[order]), grades=self.grades[order], item_keys=keys)

    def scored(self, options: Options) -> NDArray[np.bool_]:
        """The users who count in the means."""
        return (self.relevant(options) > 0) | (self.judged & (self.no_match == "zero"))

    def relevant(self, options: Options) -> Ints:
        """How many relevant items each user has."""
        is_relevant = options.is_relevant(self.grades)
        return (self.lists if is_relevant.all() else self.lists.where(is_relevant)).lengths

    def keys(self, options: Options) -> Ints:
        """A number for each user's items and gains, whatever their order."""
        entries = digests.mixed(self.lists.items if self.item_keys is None else self.item_keys[self.lists.items])
        if options.gain != "binary":
            leading_bits = (self.grades.view(np.int64) + 2**36) >> 37  # a grade may have been stored as float32
            entries = digests.mixed(entries + leading_bits)
        return np.diff(np.append(0, entries.cumsum())[self.lists.starts])


class Interactions(NamedTuple):
    """The test and train sets of all the users."""

    test: Judgements
    train: Seen
    overlaps: bool = False
    """Whether some train items are in the test too, and are to be ranked."""
    candidates: Candidates | None = None

    @classmethod
    def of(
        cls,
        test: ArrayLike,
        train: ArrayLike | None,
        shape: tuple[int, int],
        options: Options,
        run: Run,
        item_ids: NDArray[Any] | None,
        excluded: Excluded,
    ) -> "Interactions":
        counted = read_test(test, *shape).counting(options).naming(item_ids)
        seen = read_seen(train, "train", *shape)
        if excluded.has_any:
            counted = counted.never_ranking(excluded.holds(counted.lists), shape[1])
            seen = replace(seen, excluded=excluded)
        shared = np.zeros(len(counted.grades), bool)
        for users, lists in seen.blocks(min(SEARCHED_AT_ONCE, run.host_memory // BYTES_PER_SEARCHED)):
            shared[counted.lists.entries(users)] = find(lists, counted.lists.take_rows(users)) >= 0
        if not shared.any():
            return cls(counted, seen)
        if options.overlap == "error":
            first = int(shared.argmax())
            raise InputError(
                f"train and test overlap in {messages.counted(int(shared.sum()), '(user, item) pair')}, such as "
                f"user {counted.lists.owners()[first]} with item {counted.lists.items[first]}, counting rows from 0",
                Fix("to take them out of test", overlap="drop"),
                Fix("to rank them", overlap="keep"),
            )
        if options.overlap == "drop":
            return cls(counted.where(~shared), seen)
        return cls(counted, seen, overlaps=True)

    def of_users(self, users: slice | Ints) -> "Interactions":
        test = self.test.take_rows(users) if isinstance(users, slice) else self.test.pick_rows(users)
        return Interactions(
            test, self.train.of_users(users), self.overlaps, self.candidates and self.candidates.of_users(users)
        )

    def split(self, users: slice) -> "Split":
        test = self.test.take_rows(users)
        train = self.train.lists(users)
        return Split(test, train.where(find(test.lists, train) < 0) if self.overlaps else train)


class Split(NamedTuple):
    """A block of users. No item is in both of a user's lists."""

    test: Judgements
    train: ItemLists

    def pick_rows(self, rows: Ints) -> "Split":
        return Split(self.test.pick_rows(rows), self.train.pick_rows(rows))

    def test_and_train(self) -> ItemLists:
        return union(self.test.lists, self.train)


def gain_of(test: Any) -> Gain:
    """That which goes with the layout of a test."""
    return test.gain if isinstance(test, Judgements) else "binary"


def read_test(value: ArrayLike, users: int, items: int | None, least_items: int = 0) -> Judgements:
    """From a sparse array of grades, or from lists, whose grades are 1."""
    if isinstance(value, Judgements):
        return value
    if sparse_input.is_sparse(value):
        lists, values = _stored(value, "test", users, items)
        lists = ItemLists(lists.starts, lists.items.astype(np.int64))
        return Judgements(lists, values.astype(np.float64), np.ones(users, bool))
    return Judgements.ungraded(listed.read_sets(value, "test", users, items, least_items))


def read_seen(value: ArrayLike | None, name: str, users: int, items: int) -> Seen:
    """Items to leave out of the ranking. In a sparse array, any value but 0 counts."""
    if value is None:
        return Seen.of(ItemLists.empty(users))
    if isinstance(value, Seen):
        return value
    if isinstance(value, Judgements):
        return Seen.of(value.lists)
    if sparse_input.is_sparse(value):
        return Seen.of(*_stored(value, name, users, items))
    return Seen.of(listed.read_sets(value, name, users, items))


def _stored(value: ArrayLike, name: str, users: int, items: int | None) -> tuple[ItemLists, NDArray[np.number]]:
    matrix = sparse_input.checked_csr(value, name, users, items)
    lists = ItemLists(matrix.indptr.astype(np.int64), matrix.indices[: matrix.nnz])
    values = arrays.numbers(matrix.data[: matrix.nnz], name)
    if np.isnan(values.max(initial=0)):
        raise InputError(f"{name} has NaN for user {lists.owners()[np.isnan(values).argmax()]}")
    return lists, values
