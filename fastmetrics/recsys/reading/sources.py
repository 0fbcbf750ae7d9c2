"""Test and train sets that name users and items by id: frames, dicts, Series and files. Others pass through."""

import os
from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays, digests
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.messages import counted
from fastmetrics.dispatch import check_execution
from fastmetrics.io import storage
from fastmetrics.io.roles import report
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import listed, sparse_input
from fastmetrics.recsys.candidates import Candidates
from fastmetrics.recsys.interactions import Interactions, Judgements, gain_of, read_seen
from fastmetrics.recsys.left_out import LeftOut, Unserved
from fastmetrics.recsys.options import Options, RowKeywords, SourceKeywords, SourceOptions
from fastmetrics.recsys.reading.description import Description, IdenticalIds, UnknownIds
from fastmetrics.recsys.seen import Excluded, Seen

RECBOLE_PADDING = "[PAD]"


@dataclass
class Sources:
    description: Description = field(default_factory=Description)
    compare_ids: CompareIds = "auto"
    unknown_ids: UnknownIds = "error"
    threads: int | None = None
    identical_ids: IdenticalIds | None = None
    user_ids: NDArray[Any] | None = None
    item_ids: NDArray[Any] | None = None
    takes_ids: bool = False
    """Whether the caller could have given `user_ids` and `item_ids`."""
    exclude_items: ArrayLike | None = None
    candidates: Any = None
    are_from_ncf: bool = False
    own_items: Ints | None = None
    """With `unserved`, this is found by `read`: for each user, the item with the same id if that is dropped, or -1."""
    unserved: Unserved | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any], takes_ids: bool = False) -> tuple["Sources", Any]:
        """From the keywords that say how to read the inputs, with the other keywords."""
        given, rest = SourceOptions.from_keywords(keywords, RowKeywords if takes_ids else SourceKeywords)
        description = Description(
            columns=given.columns or {},
            formats=given.formats or {},
            header=given.header,
            grades=given.grades or {},
            split_items=given.split_items,
        )
        check_execution({"threads": rest.get("threads")})
        sources = cls(
            description,
            compare_ids=given.compare_ids,
            unknown_ids=given.unknown_ids,
            threads=rest.get("threads"),
            identical_ids=given.identical_ids,
            user_ids=_row_ids(given.user_ids, "user_ids"),
            item_ids=_row_ids(given.item_ids, "item_ids"),
            takes_ids=takes_ids,
            exclude_items=given.exclude_items,
            candidates=given.candidates,
        )
        return sources, rest

    def read(self, given: dict[str, Any], users: int | None, items: int | None, options: Options) -> list[Any]:
        """Each of ``test`` and ``train`` as `Judgements`, or as it is if it goes by rows already."""
        for role, ids, count in (("user", self.user_ids, users), ("item", self.item_ids, items)):
            if ids is not None and count is not None and len(ids) != count:
                raise InputError(f"`{role}_ids` has {counted(len(ids), 'id')}, but there are {counted(count, role)}")
        users = len(self.user_ids) if self.user_ids is not None else users
        given = {part: None if part == "train" and _is_empty(value) else value for part, value in given.items()}
        values = {part: self._by_id_if_it_is(_loaded(value), part) for part, value in given.items()}
        if self.identical_ids == "drop" and self.own_items is None and not has_ids(values.get("test")):
            raise InputError("dropping by `identical_ids` needs a test that names users and items by id")
        if tables := {part: value for part, value in values.items() if has_ids(value)}:
            values |= self._read_tables(tables, users, items, options)
        return list(values.values())

    def interactions(
        self, test: Any, train: Any, shape: tuple[int, int], options: Options, run: Run
    ) -> tuple[Interactions, Options]:
        """And the options, with the gain that goes with the test."""
        if self.candidates is not None and (train is not None or options.negatives):
            raise InputError("`candidates` lists all of each user's negatives, so leave `train` and `negatives` out")
        tested, seen, lists = self.read({"test": test, "train": train, "candidates": self.candidates}, *shape, options)
        options = options.with_gain(gain_of(tested))
        excluded = self._excluded(shape[1])
        given = Interactions.of(tested, seen, shape, options, run, self.item_ids, excluded)
        if lists is None:
            return given, options
        if isinstance(lists, Judgements) or sparse_input.is_sparse(lists):
            lists = read_seen(lists, "candidates", *shape).lists(slice(0, shape[0]))
        return given._replace(candidates=Candidates.of(lists, shape, excluded, self.are_from_ncf)), options

    def left_out(self, items: int) -> LeftOut:
        """After `read`."""
        has_identical_ids = self.own_items is not None and bool((self.own_items >= 0).any())
        unserved = [] if self.unserved is None else [self.unserved]
        excluded = len(self._excluded(items).for_all)
        return LeftOut(excluded, items - excluded, has_identical_ids, unserved, self.candidates is not None)

    def of_users(self, own: slice, with_unserved: bool) -> "Sources":
        """After `read`."""
        return replace(
            self,
            user_ids=None if self.user_ids is None else self.user_ids[own],
            own_items=None if self.own_items is None else self.own_items[own],
            unserved=self.unserved if with_unserved else None,
        )

    def _excluded(self, items: int) -> Excluded:
        """RecBole never ranks its padding row, so that is left out unless the caller says what is."""
        if self.exclude_items is not None:
            return Excluded(_rows_of(self.exclude_items, self.item_ids, items), self.own_items)
        if self.item_ids is None or self.item_ids.dtype.kind in "biuf":
            return Excluded(own=self.own_items)
        return Excluded(np.flatnonzero(self.item_ids == RECBOLE_PADDING), self.own_items)

    def refuse_ignored_labels(self, given: list[Any], users: Any, items: Any) -> None:
        """`users` and `items` are the pandas labels of the model's rows, if any. They could be what the ids mean."""
        if not any(has_ids(value) or arrays.is_pandas(value) for value in [*given, self.candidates]):
            return
        for role, labels, ids in (("user", users, self.user_ids), ("item", items, self.item_ids)):
            if arrays.is_pandas_index(labels) and ids is None and not np.array_equal(labels, np.arange(len(labels))):
                raise InputError(
                    f"the {role}s have pandas labels, such as {labels[0]!r}; if those are their ids, pass them as "
                    f"{role}_ids=, and if the test counts rows, pass the model's values with .to_numpy()"
                )

    def _by_id_if_it_is(self, value: Any, part: str) -> Any:
        """Rows by position stay so, unless they list the ids of items."""
        if value is None or isinstance(value, Judgements | Seen) or sparse_input.is_sparse(value) or has_ids(value):
            return value
        if arrays.is_pandas(value) and not listed.has_plain_index(value):
            raise InputError(
                f"the index of {part} does not count users from 0; if it holds their ids, pass a Series of lists with "
                f"{part}.rename_axis('user'), and if the rows are in order, {part}.reset_index(drop=True)"
            )
        if self.item_ids is None or np.array_equal(self.item_ids, np.arange(len(self.item_ids))):
            return value
        rows = listed.python_rows(value, part)
        if not any(isinstance(item, str | bytes) for row in rows for item in row):
            if self.item_ids.dtype.kind in "iuf":
                raise InputError(
                    f"the lists of {part} could hold item ids or row numbers; give ids as a {{user: items}} dict or a "
                    "table, and row numbers as a sparse array"
                )
            return value
        owners = range(len(rows)) if self.user_ids is None else self.user_ids.tolist()
        if len(owners) != len(rows):
            raise InputError(f"{part} has {len(rows):,} lists, but there are {len(owners):,} users")
        return dict(zip(owners, rows, strict=True))

    def _read_tables(
        self, tables: dict[str, Any], users: int | None, items: int | None, options: Options
    ) -> dict[str, Judgements]:
        from fastmetrics.io.engine import Engine
        from fastmetrics.recsys.reading.factor_rows import Axis, RowFinder
        from fastmetrics.recsys.reading.interactions import InteractionReader

        axes = [
            Axis("user", users, self.user_ids, self.takes_ids),
            Axis("item", items, self.item_ids, self.takes_ids),
        ]
        row_numbers = tuple(axis.role for axis in axes if axis.ids is None)
        found = {}
        with Engine(self.threads) as engine:
            reader = InteractionReader(engine, self.description, options.graded, options.no_match, row_numbers)
            finder = RowFinder(engine, axes[0], axes[1], self.compare_ids, self.unknown_ids)
            for part, value in tables.items():
                interactions = reader.read(value, part)
                in_rows = finder.lists(interactions, part)
                found[part] = self._judgements(interactions, in_rows)
                self.are_from_ncf |= interactions.is_ncf
                if part == "test" and interactions.drops_identical_ids(self.identical_ids):
                    self.own_items = finder.identical_items()
        self.description.require_all_found()
        rows = max(len(each.judged) for each in found.values())
        return {part: each.padded(rows) for part, each in found.items()}

    def _judgements(self, interactions: Any, in_rows: Any) -> Judgements:
        """Ids without factors have numbers after all others. Such users go to `unserved`."""
        lists = in_rows.lists
        judgements = Judgements(lists, in_rows.grades, lists.lengths > 0, interactions.no_match(None))
        judgements = replace(judgements, gain=interactions.gain)
        if len(in_rows.unknown_items) or len(in_rows.unknown_users):
            keys = [digests.keys_of(ids) for ids in (self.item_ids, in_rows.unknown_items) if ids is not None]
            judgements = replace(judgements, item_keys=None if self.item_ids is None else np.concatenate(keys))
        known = len(lists.lengths) - len(in_rows.unknown_users)
        if len(in_rows.unknown_users):
            self.unserved = Unserved(in_rows.unknown_users, judgements.take_rows(slice(known, len(lists.lengths))))
        return judgements.take_rows(slice(0, known))


def has_ids(value: Any) -> bool:
    if sparse_input.is_sparse(value):  # SciPy's DOK array is a dict
        return False
    if isinstance(value, str | os.PathLike | Mapping) or arrays.is_frame(value):
        return True
    return (
        arrays.is_pandas(value)
        and value.ndim == 1
        and (value.index.names != [None] or value.index.dtype.kind not in "iu")
    )


def count_users(test: Any) -> int:
    """Where the scores do not say. One flat list could be one user's items, or one item for each user."""
    if isinstance(test, Judgements):
        return len(test.judged)
    if sparse_input.is_sparse(test):
        return int(test.shape[0])
    if len(test) > 1 and not any(hasattr(row, "__len__") and getattr(row, "ndim", 1) for row in test):
        raise InputError(
            "scores and test are both flat; pass [test] for the items of one user, "
            "or np.asarray(test)[:, None] for one item of each user"
        )
    return len(test)


def _is_empty(value: Any) -> bool:
    if not isinstance(value, str | os.PathLike):
        return has_ids(value) and isinstance(value, Sized) and not len(value)
    if is_empty := Path(value).is_file() and not Path(value).stat().st_size:
        report(value, "nothing, since it is empty")
    return is_empty


def _loaded(value: Any) -> Any:
    """The contents of a NumPy file; anything else as it is."""
    suffix = Path(value).suffix.lower() if isinstance(value, str | os.PathLike) else None
    if suffix not in {".npz", ".npy"}:
        return value
    array = storage.read_sparse(value) if suffix == ".npz" else storage.read_array(value)
    kind = "a sparse array of users x items" if suffix == ".npz" else "a list of item indices for each user"
    report(value, f"{kind}, of shape {array.shape}")
    return array


def _rows_of(wanted: ArrayLike, ids: NDArray[Any] | None, items: int) -> Ints:
    """The rising rows of some items. Without `ids`, an item's id is its row."""
    entries = list(arrays.as_entries(wanted))
    if not entries:
        return np.zeros(0, np.int64)
    keys = digests.keys_of(np.array(entries, object))
    of_rows = np.arange(items) if ids is None else digests.keys_of(ids)
    if not (is_known := np.isin(keys, of_rows)).all():
        raise InputError(f"`exclude_items` has {entries[is_known.argmin()]!r}, which is not the id of any item")
    return np.flatnonzero(np.isin(of_rows, keys))


def _row_ids(ids: ArrayLike | None, name: str) -> NDArray[Any] | None:
    """From a list, an array, an index, a file, or a dict between ids and row numbers."""
    if ids is None:
        return None
    from fastmetrics.io import frames, id_lists
    from fastmetrics.recsys.reading.row_ids import read_row_ids

    if isinstance(ids, str | os.PathLike):
        return read_row_ids(Path(ids), name.removesuffix("_ids"))
    if isinstance(ids, set | frozenset):
        raise InputTypeError(f"{name} is a set, which has no order; list the id of each row")
    array = id_lists.from_mapping(ids, name) if isinstance(ids, Mapping) else frames.id_array(ids)
    if array.ndim != 1:
        raise InputError(f"{name} must have one id a row, but has shape {array.shape}")
    return array
