"""Interactions and recommendations: sparse arrays, tables, LightGCN lists and TREC files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmetrics import storage
from fastmetrics.arrays import Floats, Ints
from fastmetrics.files.tables import TABLE_SUFFIXES, Table, read_lines
from fastmetrics.identifiers import encode
from fastmetrics.primitives.ranking import ItemLists

NAMES = {
    "user": ("user", "user_id", "uid", "user_idx", "query", "query_id", "qid", "customer_id"),
    "item": ("item", "item_id", "iid", "item_idx", "doc", "doc_id", "docno", "movie_id", "product_id"),
    "grade": ("grade", "relevance", "rel", "rating", "label"),
    "rank": ("rank", "position"),
    "score": ("score", "prediction"),
}


@dataclass(frozen=True)
class Layout:
    """How to read a table: the columns that were named by flag, by role, and whether there is a header."""

    always_table: bool
    named: dict[str, str | None]
    header: bool = True

    def is_table(self, path: Path) -> bool:
        return self.always_table or path.suffix.lower() in TABLE_SUFFIXES

    def open(self, path: Path, *optional: str) -> tuple[Table, dict[str, int]]:
        """A table, and its columns by role. An `optional` role that was named by flag must be there."""
        table, roles = Table.read(path), ("user", "item", *optional)
        given = {role: name for role in roles if (name := self.named.get(role))}
        if not self.header:
            places = {"user": "1", "item": "2"} | given
            if not all(place.isdecimal() and 1 <= int(place) <= table.width for place in places.values()):
                raise ValueError(
                    f"without a header, give columns by position, from 1 to the {table.width} that {path} has"
                )
            return table, {role: int(place) - 1 for role, place in places.items()}
        required = {
            role: (given[role],) if role in given else NAMES[role]
            for role in roles
            if role in given or role not in optional
        }
        columns = table.find_header(required, "Name them with --user-column and its kin, or pass --no-header")
        guessed = {role: table.column(NAMES[role]) for role in optional if not given.keys() & set(optional)}
        return table, {role: column for role, column in guessed.items() if column is not None} | columns


class RunAndTest(NamedTuple):
    users: NDArray[Any]
    """Their ids, in the order of the rows."""
    ranked: ItemLists
    test: Any
    unserved: int
    """Users with test items and no recommendations."""


def read_interactions(path: Path, shape: tuple[int, int], layout: Layout, *, graded: bool) -> Any:
    """A users x items sparse array from a file whose ids are row numbers of the factors."""
    if path.suffix.lower() == ".npz":
        with storage.reading(path, "a SciPy sparse array", KeyError):
            return sparse.load_npz(path)
    if layout.is_table(path):
        table, columns = layout.open(path, *["grade"] * graded)
        users, items, grades = table.indices(columns["user"]), table.indices(columns["item"]), _grades(table, columns)
    else:
        users, items = _read_lists(path)
        grades = np.ones(len(users))
    for role, indices, count in (("user", users, shape[0]), ("item", items, shape[1])):
        if indices.max(initial=-1) >= count:
            raise ValueError(
                f"{path} has {role} {indices.max()}, which is out of range for {count:,} {role}s counted from 0"
            )
    return _graded(users, items, grades, shape)


def read_run_and_test(run_path: Path, test_path: Path, layout: Layout) -> RunAndTest:
    """Recommendations and test items whose ids are text of any kind."""
    if layout.is_table(run_path):
        run, run_columns = layout.open(run_path, "rank", "score")
    else:
        run = Table.read_fields(run_path, ("query", "Q0", "doc", "rank", "score", "tag"), "a TREC run (see --format)")
        run_columns = {"user": 0, "item": 2, "score": 4}
    if layout.is_table(test_path):
        test, test_columns = layout.open(test_path, "grade")
    else:
        test = Table.read_fields(test_path, ("query", "0", "doc", "grade"), "TREC qrels (see --format)")
        test_columns = {"user": 0, "item": 2, "grade": 3}

    def joint_codes(role: str) -> tuple[NDArray[Any], Ints, Ints]:
        (run_ids, run_codes), (test_ids, test_codes) = run.codes(run_columns[role]), test.codes(test_columns[role])
        ids, (of_run, of_test) = encode({"run": run_ids, "test": test_ids})
        if role == "user" and len(ids) == len(run_ids) + len(test_ids):
            raise ValueError(
                f"{run_path} and {test_path} have no user in common; their ids, which are compared as text, "
                f"start with {run_ids[:3].tolist()} and {test_ids[:3].tolist()}"
            )
        return ids, of_run[run_codes], of_test[test_codes]

    (user_ids, users, test_users), (item_ids, items, test_items) = joint_codes("user"), joint_codes("item")
    pairs = np.sort(users * len(item_ids) + items)
    if (repeats := pairs[1:][pairs[1:] == pairs[:-1]]).size:
        user, item = divmod(repeats[0], len(item_ids))
        raise ValueError(f"{run_path} repeats item {item_ids[item]!r} for user {user_ids[user]!r}; list each item once")
    keys: list[Any] = (
        [] if layout.is_table(run_path) else [-items]
    )  # trec_eval puts the later id first among equal scores
    keys += [
        sign * run.numbers(run_columns[role]) for role, sign in (("score", -1), ("rank", 1)) if role in run_columns
    ]
    ranked = ItemLists.of_lengths(np.bincount(users, minlength=len(user_ids)), items[np.lexsort([*keys, users])])
    grades = _graded(test_users, test_items, _grades(test, test_columns), (len(user_ids), len(item_ids)))
    return RunAndTest(
        user_ids, ranked, grades, int(np.count_nonzero(((grades > 0).sum(axis=1) > 0) & (ranked.lengths == 0)))
    )


def _grades(table: Table, columns: dict[str, int]) -> Floats:
    return table.numbers(columns["grade"]) if "grade" in columns else np.ones(len(table))


def _graded(users: Ints, items: Ints, grades: Floats, shape: tuple[int, int]) -> Any:
    """A pair that is listed more than once counts once, with its highest grade."""
    order = np.lexsort((-grades, users * shape[1] + items))
    users, items, first = users[order], items[order], np.ones(len(order), bool)
    first[1:] = (users[1:] != users[:-1]) | (items[1:] != items[:-1])
    return sparse.csr_array((grades[order][first], (users[first], items[first])), shape=shape)


def _read_lists(path: Path) -> tuple[Ints, Ints]:
    """LightGCN's ``user item item ...``. A user may take several lines only if each line has one item."""
    cure = "a line must be 'user item item ...' in plain digits; for a table, pass --format table"
    rows = []
    for number, line in read_lines(path):
        fields = line.split()
        if not all(
            field.isascii() and field.isdecimal() and len(field) < 19 and (field[0] != "0" or field == "0")
            for field in fields
        ):
            raise ValueError(f"{path}, line {number}, is {line[:80]!r}, but {cure}")
        rows.append(np.array(fields, np.int64))
    users, lengths = np.array([row[0] for row in rows], np.int64), np.array([len(row) - 1 for row in rows], np.int64)
    if lengths.max(initial=0) > 1 and (repeated := np.flatnonzero(np.unique(users, return_counts=True)[1] > 1)).size:
        raise ValueError(f"{path} has several lines for user {np.unique(users)[repeated[0]]}, but {cure}")
    return np.repeat(users, lengths), np.concatenate([users[:0], *(row[1:] for row in rows)])
