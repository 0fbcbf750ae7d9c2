"""Test and train sets, as sorted lists of items."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.ranking import NoMatch
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.recsys import listed, sparse_input
from fastmetrics.recsys.listed import pair_keys
from fastmetrics.recsys.options import Options


@dataclass(frozen=True)
class Judgements:
    """Each user's items, rising and without repeats."""

    lists: ItemLists
    grades: Floats
    judged: NDArray[np.bool_]
    """Whether each user is in the test at all."""
    no_match: NoMatch = "skip"
    """The rule of the layout that they came in."""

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
        return Judgements(self.lists.take_rows(rows), grades, self.judged[rows], self.no_match)

    def pick_rows(self, rows: Ints) -> "Judgements":
        grades = self.grades[self.lists.entries_of(rows).items]
        return Judgements(self.lists.pick_rows(rows), grades, self.judged[rows], self.no_match)


class Split(NamedTuple):
    """No item is in both of a user's lists."""

    test: Judgements
    train: ItemLists

    @classmethod
    def of(cls, test: ArrayLike, train: ArrayLike | None, users: int, items: int, options: Options) -> "Split":
        counted = read_test(test, users, items).counting(options)
        if train is None:
            return cls(counted, ItemLists.empty(users))
        seen = read_seen(train, "train", users, items)
        in_train = find(seen, counted.lists)
        shared = in_train >= 0
        if not shared.any():
            return cls(counted, seen)
        if options.overlap == "error":
            first = int(shared.argmax())
            raise ValueError(
                f"train and test overlap in {shared.sum():,} (user, item) pair{'s' * int(shared.sum() > 1)}, such as "
                f"user {counted.lists.owners()[first]} with item {counted.lists.items[first]}, counting rows from 0; "
                "set overlap to 'drop' to take them out of test, or to 'keep' to rank them"
            )
        if options.overlap == "drop":
            return cls(counted.where(~shared), seen)
        unseen = np.ones(len(seen.items), bool)
        unseen[in_train[shared]] = False
        return cls(counted, seen.where(unseen))

    def take_rows(self, rows: slice) -> "Split":
        return Split(self.test.take_rows(rows), self.train.take_rows(rows))

    def pick_rows(self, rows: Ints) -> "Split":
        return Split(self.test.pick_rows(rows), self.train.pick_rows(rows))

    def test_and_train(self) -> ItemLists:
        test = self.test.lists
        owners = np.concatenate([test.owners(), self.train.owners()])
        items = np.concatenate([test.items, self.train.items])
        order = np.argsort(pair_keys(owners, items), kind="stable")  # a merge of two sorted runs
        return ItemLists(test.starts + self.train.starts, items[order])


def read_test(value: ArrayLike, users: int, items: int | None, least_items: int = 0) -> Judgements:
    """From a sparse array of grades, or from lists, whose grades are 1."""
    if isinstance(value, Judgements):
        return value
    if sparse_input.is_sparse(value):
        lists, values = _stored(value, "test", users, items)
        return Judgements(lists, values.astype(np.float64), np.ones(users, bool))
    return Judgements.ungraded(listed.read_sets(value, "test", users, items, least_items))


def read_seen(value: ArrayLike, name: str, users: int, items: int) -> ItemLists:
    """Items to leave out of the ranking. In a sparse array, any value but 0 counts."""
    if isinstance(value, Judgements):
        return value.lists
    if not sparse_input.is_sparse(value):
        return listed.read_sets(value, name, users, items)
    lists, values = _stored(value, name, users, items)
    return lists if values.all() else lists.where(values != 0)


def find(lists: ItemLists, wanted: ItemLists) -> Ints:
    """For each wanted entry, where the same row of the sorted `lists` has its item, or -1."""
    if not len(lists.items) or not len(wanted.items):
        return np.full(len(wanted.items), -1)
    owners, items = np.concatenate([lists.owners(), wanted.owners()]), np.concatenate([lists.items, wanted.items])
    keys, sought = np.split(pair_keys(owners, items), [len(lists.items)])
    places = np.searchsorted(keys[:-1], sought)
    return np.where(keys[places] == sought, places, -1)


def _stored(value: ArrayLike, name: str, users: int, items: int | None) -> tuple[ItemLists, NDArray[np.number]]:
    matrix = sparse_input.checked_csr(value, name, users, items)
    lists = ItemLists(matrix.indptr.astype(np.int64), matrix.indices[: matrix.nnz].astype(np.int64))
    values = arrays.numbers(matrix.data[: matrix.nnz], name)
    if np.isnan(values).any():
        raise ValueError(f"{name} has NaN for user {lists.owners()[np.isnan(values).argmax()]}")
    return lists, values
