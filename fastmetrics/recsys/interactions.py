"""Test and train sets, and ranked lists, as sorted lists of items."""

from collections.abc import Mapping, Sized
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics import arrays
from fastmetrics.arrays import ArrayLike, Floats, Ints
from fastmetrics.primitives.ranking import ItemLists

Overlap = Literal["error", "drop", "keep"]


class Split(NamedTuple):
    """Each user's items, rising and without repeats; no item is in both lists."""

    test: ItemLists
    grades: Floats
    """Of the test entries."""
    train: ItemLists

    @classmethod
    def of(cls, test: ArrayLike, train: ArrayLike | None, users: int, items: int, overlap: Overlap) -> "Split":
        relevant, grades = read(test, "test", users, items)
        if train is None:
            return cls(relevant, grades, ItemLists.empty(users))
        seen = read(train, "train", users, items, negatives=True)[0]
        in_train = find(seen, relevant)
        shared = in_train >= 0
        if not shared.any():
            return cls(relevant, grades, seen)
        if overlap == "error":
            first = int(shared.argmax())
            raise ValueError(
                f"train and test overlap in {shared.sum():,} (user, item) pair{'s' * int(shared.sum() > 1)}, such as "
                f"user {relevant.owners()[first]} with item {relevant.items[first]}; set overlap to 'drop' to take "
                "them out of test, or to 'keep' to rank them"
            )
        if overlap == "drop":
            return cls(relevant.where(~shared), grades[~shared], seen)
        unseen = np.ones(len(seen.items), bool)
        unseen[in_train[shared]] = False
        return cls(relevant, grades, seen.where(unseen))

    def take_rows(self, rows: slice) -> "Split":
        return Split(self.test.take_rows(rows), self.grades[self.test.entries(rows)], self.train.take_rows(rows))

    def pick_rows(self, rows: Ints) -> "Split":
        grades = self.grades[self.test.entries_of(rows).items]
        return Split(self.test.pick_rows(rows), grades, self.train.pick_rows(rows))

    def test_and_train(self) -> ItemLists:
        owners = np.concatenate([self.test.owners(), self.train.owners()])
        items = np.concatenate([self.test.items, self.train.items])
        order = np.argsort(_pair_keys(owners, items), kind="stable")  # a merge of two sorted runs
        return ItemLists(self.test.starts + self.train.starts, items[order])


def read(
    value: ArrayLike, name: str, users: int, items: int | None, *, negatives: bool = False
) -> tuple[ItemLists, Floats]:
    """Each user's items and their grades. Stored zeros are absent, as negative values are unless `negatives`."""
    if not arrays.is_sparse(value):
        listed = listed_items(value, name, users)
        _check_range(listed, name, items)
        lists = _without_repeats(listed)
        if len(lists.items) < len(listed.items) and getattr(value, "shape", None) == (users, items):
            raise ValueError(
                f"{name} looks like a dense users x items matrix, but arrays are read as item indices; "
                f"pass scipy.sparse.csr_array({name})"
            )
        return lists, np.ones(len(lists.items))
    matrix = checked_csr(value, name, users, items)
    lists = ItemLists(matrix.indptr.astype(np.int64), matrix.indices[: matrix.nnz].astype(np.int64))
    values = arrays.numbers(matrix.data[: matrix.nnz], name)
    if np.isnan(values).any():
        raise ValueError(f"{name} has NaN for user {lists.owners()[np.isnan(values).argmax()]}")
    kept = values != 0 if negatives else values > 0
    if not kept.all():
        lists, values = lists.where(kept), values[kept]
    return lists, np.zeros(0) if negatives else values.astype(np.float64)


def checked_csr(value: Any, name: str, users: int, items: int | None) -> Any:
    """A sparse users x items array with sorted rows and without repeats, copied only if it has to be."""
    if value.ndim != 2 or value.shape != (users, value.shape[1] if items is None else items):
        wanted = f"{users:,} users" + ("" if items is None else f" and {items:,} items")
        raise ValueError(f"{name} has shape {value.shape}, but there are {wanted}; it must be users x items")
    if value.format in {"csr", "csc"}:
        _check_structure(value, name)
    matrix = value.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def read_ranked(value: ArrayLike, items: int | None) -> tuple[ItemLists, Ints]:
    """Each user's recommendations without the -1 that pads them, and their ranks."""
    padded = listed_items(value, "ranked_items", None)
    filled = padded.items != -1
    ranked = padded.where(filled)
    _check_range(ranked, "ranked_items", items)
    keys = _pair_keys(ranked.owners(), ranked.items)
    rising = np.sort(keys)
    if (repeated := rising[1:] == rising[:-1]).any():
        entry = int((keys == rising[repeated.argmax()]).argmax())
        raise ValueError(
            f"ranked_items repeats item {ranked.items[entry]} for user {ranked.owners()[entry]}; "
            "list each item once, and pad with -1"
        )
    return ranked, padded.places()[filled] + 1


def listed_items(value: ArrayLike, name: str, users: int | None) -> ItemLists:
    """One list, or one item, for each user, as given."""
    if isinstance(value, ItemLists):
        return value
    if isinstance(value, Mapping | str | bytes) or not isinstance(value, Sized) or arrays.is_sparse(value):
        raise TypeError(
            f"{name} must have one list of item indices for each user, in order, not a {type(value).__name__}"
        )
    if users is not None and len(value) != users:
        raise ValueError(f"{name} has {len(value):,} lists, but there are {users:,} users; give one list for each")
    if hasattr(value, "shape") and getattr(value, "dtype", None) != np.dtype(object):
        table = _indices(value, name)
        if table.ndim > 2:
            raise ValueError(f"{name} must have the shape (users x n), but has {table.shape}")
        return ItemLists.of_lengths(np.full(len(table), table.size // max(len(table), 1)), table.ravel())
    rows = [_python_list(row, name) for row in value]  # type: ignore[attr-defined]
    flat = _indices([item for row in rows for item in row], name)
    if flat.ndim > 1:
        raise ValueError(f"{name} must have one flat list of item indices for each user")
    return ItemLists.of_lengths(np.array([len(row) for row in rows], np.int64), flat)


def find(lists: ItemLists, wanted: ItemLists) -> Ints:
    """For each wanted entry, where the same row of the sorted `lists` has its item, or -1."""
    if not len(lists.items) or not len(wanted.items):
        return np.full(len(wanted.items), -1)
    owners, items = np.concatenate([lists.owners(), wanted.owners()]), np.concatenate([lists.items, wanted.items])
    keys, sought = np.split(_pair_keys(owners, items), [len(lists.items)])
    places = np.searchsorted(keys[:-1], sought)
    return np.where(keys[places] == sought, places, -1)


def _python_list(row: Any, name: str) -> Any:
    if isinstance(row, Mapping | str | bytes):
        raise TypeError(f"{name} must list item indices, not a {type(row).__name__}; grades go in a sparse array")
    row = row.tolist() if hasattr(row, "tolist") else row
    return row if isinstance(row, Sized) else [row]


def _indices(value: ArrayLike, name: str) -> Ints:
    array = arrays.numbers(value, name, host=True)
    if array.dtype == bool:
        raise TypeError(f"{name} must hold item indices, not booleans; for a mask, pass scipy.sparse.csr_array({name})")
    return np.array(arrays.integers(array, name))


def _pair_keys(owners: Ints, items: Ints) -> Ints:
    """One integer for each (owner, item) pair, in the pairs' order."""
    span = int(items.max(initial=0)) + 1
    if span * (int(owners.max(initial=0)) + 1) >= 2**63:
        span, items = len(items), np.unique(items, return_inverse=True)[1]
    return owners * span + items


def _without_repeats(lists: ItemLists) -> ItemLists:
    firsts = np.unique(_pair_keys(lists.owners(), lists.items), return_index=True)[1]
    return ItemLists.of_lengths(np.bincount(lists.owners()[firsts], minlength=len(lists.lengths)), lists.items[firsts])


def _check_range(lists: ItemLists, name: str, items: int | None) -> None:
    outside: NDArray[np.bool_] = lists.items < 0 if items is None else (lists.items < 0) | (lists.items >= items)
    if outside.any():
        entry = int(outside.argmax())
        allowed = "0 or more" if items is None else f"from 0 to {items - 1:,}"
        raise ValueError(
            f"{name} has item {lists.items[entry]} for user {lists.owners()[entry]}, which is out of range; "
            f"item indices must be {allowed}"
        )


def _check_structure(matrix: Any, name: str) -> None:
    """SciPy builds and loads compressed arrays without looking at their indices, and then trusts them."""
    limit, indices = matrix.shape[matrix.format == "csr"], matrix.indices[: matrix.nnz]
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError(f"{name} is a damaged sparse array: its indptr falls")
    if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
        worst = indices.min() if indices.min() < 0 else indices.max()
        raise ValueError(f"{name} has index {worst}, which is out of range for its shape {matrix.shape}")
