"""One list of item indices for each user: ragged, or padded with -1. Rows are told from a dense matrix's here."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.primitives.item_lists import pair_keys
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.run import AS_GIVEN
from fastmetrics.recsys.sparse_input import is_sparse

PADDING = -1


def read_sets(value: ArrayLike, name: str, users: int, items: int | None, least_items: int = 0) -> ItemLists:
    """Each user's items, rising and without repeats. If `items` is unknown, there are at least `least_items`."""
    padded = read_lists(value, name, users)
    listed = padded.where(padded.items != PADDING)
    check_range(listed, name, items, padded)
    firsts = np.unique(pair_keys(listed.owners(), listed.items), return_index=True)[1]
    sets = ItemLists.of_lengths(np.bincount(listed.owners()[firsts], minlength=users), listed.items[firsts])
    if users and (padded.lengths == padded.lengths[0]).all():
        table = padded.items.reshape(users, padded.lengths[0])
        if not _is_padded(table):
            _refuse_other_readings(table, len(sets.items) < len(listed.items), name, items, least_items)
    return sets


def read_ranked(value: ArrayLike, items: int | None) -> tuple[ItemLists, Ints]:
    """Each user's recommendations without the -1 that pads them, and their ranks."""
    name = "ranked_items"
    if isinstance(value, Mapping) or arrays.is_frame(value):
        raise InputTypeError(
            f"{name} must have one list of item indices for each user, in order, not a {type(value).__name__}; "
            "for users and items by id, see from_run"
        )
    if arrays.is_pandas(value) and not has_plain_index(value):
        if value.index.name is None or not has_plain_index(value.sort_index()):
            raise InputError(
                f"the index of {name} does not count users from 0; if it holds their ids, see from_run, "
                f"and if the rows are in order, pass {name}.reset_index(drop=True)"
            )
        value = value.sort_index()
    padded = read_lists(value, name, None)
    filled = padded.items != PADDING
    ranked = padded.where(filled)
    check_range(ranked, name, items)
    keys = pair_keys(ranked.owners(), ranked.items)
    rising = np.sort(keys)
    if (repeated := rising[1:] == rising[:-1]).any():
        entry = int((keys == rising[repeated.argmax()]).argmax())
        raise InputError(
            f"{name} repeats item {ranked.items[entry]} for user {ranked.owners()[entry]}; "
            "list each item once, and pad with -1"
        )
    return ranked, padded.places()[filled] + 1


def has_plain_index(series: Any) -> bool:
    """Whether a pandas object's index is 0, 1, 2, ..., so that its labels and its positions agree."""
    return np.array_equal(series.index, np.arange(len(series)))


def python_rows(value: Any, name: str) -> list[Any]:
    """Each user's entries, in a Python collection."""
    for method in ("to_list", "to_pylist", "tolist"):
        if hasattr(value, method):
            value = getattr(value, method)()
            break
    return [_python_list(row, name) for row in value]


def read_lists(value: ArrayLike, name: str, users: int | None) -> ItemLists:
    """One list, or one item, for each user, as given."""
    if isinstance(value, str | bytes) or not isinstance(value, Sized) or is_sparse(value):
        raise InputTypeError(
            f"{name} must have one list of item indices for each user, in order, not a {type(value).__name__}"
        )
    if users is not None and len(value) != users:
        raise InputError(f"{name} has {len(value):,} lists, but there are {users:,} users; give one list for each")
    if hasattr(value, "shape") and not hasattr(value, "to_list") and getattr(value, "dtype", None) != np.dtype(object):
        table = _indices(value, name)
        if table.ndim > 2:
            raise InputError(f"{name} must have the shape (users x n), but has {table.shape}")
        return ItemLists.of_lengths(np.full(len(table), table.size // max(len(table), 1)), table.ravel())
    rows = python_rows(value, name)
    flat = _indices([item for row in rows for item in row], name)
    if flat.ndim > 1:
        raise InputError(f"{name} must have one flat list of item indices for each user")
    return ItemLists.of_lengths(np.array([len(row) for row in rows], np.int64), flat)


def _is_padded(table: Ints) -> bool:
    """Whether it has -1, and only at one end of its rows. Elsewhere that could be a dense matrix's dislike."""
    steps = np.diff((table == PADDING).view(np.int8), axis=1)
    return bool((table == PADDING).any()) and bool((steps >= 0).all() or (steps <= 0).all())


def _refuse_other_readings(table: Ints, has_repeats: bool, name: str, items: int | None, least_items: int) -> None:
    """Lists of one length could be the rows of a dense matrix, or be padded with zeros."""
    width = table.shape[1]
    spans_the_items = width == items if items is not None else width >= least_items
    is_binary = width > 1 and table.max() <= 1
    rows_differ = bool((table != table[0]).any())
    if (has_repeats and (spans_the_items or is_binary)) or (spans_the_items and is_binary and rows_differ):
        raise InputError(
            f"{name} looks like a dense users x items matrix, but arrays are read as item indices; "
            f"{_as_sparse(name)}. If these are indices, pad them with -1, or list each item once"
        )
    if has_repeats and any((ends == 0).all(axis=1).any() for ends in (table[:, :2], table[:, -2:])):
        raise InputError(f"{name} looks padded with 0, which is an item; pad with -1, or list each item once")


def _as_sparse(name: str) -> str:
    return f"pass scipy.sparse.csr_array(np.asarray({name}))"


def _python_list(row: Any, name: str) -> Any:
    if isinstance(row, Mapping):
        raise InputTypeError(
            f"{name} must list items, not dicts; grades go in a sparse array, or {{user: {{item: grade}}}}"
        )
    return arrays.as_entries(row)


def _indices(value: ArrayLike, name: str) -> Ints:
    array = arrays.view(value, name, host=True)
    if array.dtype.kind in "USTO":
        raise InputTypeError(f"{name} must hold item indices, not {array.dtype}; for ids, see `item_ids` and from_run")
    if array.dtype == bool:
        raise InputTypeError(f"{name} must hold item indices, not booleans; for a mask, {_as_sparse(name)}")
    try:
        return np.array(arrays.integers(array, name))
    except InputError as error:
        error.cause += f". Pad with -1; or for a dense users x items matrix, {_as_sparse(name)}"
        raise


def check_range(
    lists: ItemLists, name: str, items: int | None, given: ItemLists | None = None, rows: range | Ints = AS_GIVEN
) -> None:
    outside: NDArray[np.bool_] = lists.items < 0 if items is None else (lists.items < 0) | (lists.items >= items)
    if outside.any():
        entry = int(outside.argmax())
        allowed = "0 or more" if items is None else f"from 0 to {items - 1:,}"
        could_be_dense = given is not None and (given.lengths == items).all()
        dense = f". For a dense matrix, {_as_sparse(name)}" if could_be_dense else ""
        raise InputError(
            f"{name} has item {lists.items[entry]} for user {rows[lists.owners()[entry]]}, which is out of range; "
            f"item indices must be {allowed}, and -1 pads{dense}"
        )
