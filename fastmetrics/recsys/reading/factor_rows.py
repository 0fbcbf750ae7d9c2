"""Interactions with ids, as lists of the rows of the factors that those ids name."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import digests
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.io import frames
from fastmetrics.io.engine import Engine
from fastmetrics.io.roles import report
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.recsys.reading import partners
from fastmetrics.recsys.reading.description import UnknownIds
from fastmetrics.recsys.reading.interactions import InteractionTable
from fastmetrics.recsys.reading.partners import IdColumn

NO_IDS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Axis:
    """The users or the items."""

    role: str
    count: int | None
    ids: NDArray[Any] | None
    """What names each row. Without them, an id is a row's number."""
    takes_ids: bool
    """Whether the caller could have given those."""

    def error(self, cause: str) -> InputError:
        """For an id that is not the number of a row."""
        if self.takes_ids:
            return InputError(cause, Fix("to give the id of each row", **{f"{self.role}_ids": ...}))
        return InputError(f"{cause}; for other ids, see from_run")


class InRows(NamedTuple):
    """Ids that count as misses have numbers after those of the factors."""

    lists: ItemLists
    """Each user's items, rising."""
    grades: Floats
    """A repeated pair counts once, with its highest grade."""
    unknown_users: NDArray[Any]
    unknown_items: NDArray[Any]


@dataclass(frozen=True)
class RowFinder:
    engine: Engine
    users: Axis
    items: Axis
    compare: CompareIds
    unknown: UnknownIds

    def lists(self, found: InteractionTable, part: str) -> InRows:
        unknown = []
        for axis in (self.users, self.items):
            rows, ids = self._with_row_numbers(found.side(axis.role), axis, part)
            found = found._replace(rows=rows)
            unknown.append(ids)
        grade = "max(grade)" if "grade" in found.values else "1.0::DOUBLE"
        pairs = f"SELECT user_row, item_row, {grade} FROM {found.rows} GROUP BY 1, 2 ORDER BY 1, 2"
        owners, items, grades = self.engine.arrays(pairs)
        lengths = np.bincount(owners, minlength=(self.users.count or 0) + len(unknown[0]))
        return InRows(ItemLists.of_lengths(lengths, items), grades, *unknown)

    def identical_items(self) -> Ints:
        """For each user, the row of the item with the same id, or -1."""
        users, items = (
            np.arange(axis.count or 0) if axis.ids is None else digests.keys_of(axis.ids)
            for axis in (self.users, self.items)
        )
        _, of_users, of_items = np.intersect1d(users, items, return_indices=True)
        own = np.full(len(users), -1)
        own[of_users] = of_items
        return own

    def _with_row_numbers(self, side: IdColumn, axis: Axis, part: str) -> tuple[str, NDArray[Any]]:
        """A view of the side's rows with a user_row or an item_row, and the ids that count as misses."""
        row = f"{axis.role}_row"
        if axis.ids is None:
            return self.engine.create(
                "VIEW", f"SELECT *, {self._counted(side, axis)} AS {row} FROM {side.rows}"
            ), NO_IDS
        name = f"`{axis.role}_ids`"
        ids = frames.open_columns(self.engine, name, {name: axis.ids}).take({side.column: (0, "id")}).rows
        numbered = self.engine.create("TABLE", f"SELECT *, row_number() OVER () - 1 AS {row} FROM {ids}")
        side, known = partners.of_one_type(self.engine, side, IdColumn(name, numbered, axis.role), self.compare)
        if self.compare == "auto":
            partners.refuse_misspelled(self.engine, side, known)
        repeated = self.engine.value(f"SELECT id FROM {known.ids} GROUP BY id HAVING count(*) > 1 ORDER BY id LIMIT 1")
        if repeated is not None:
            raise InputError(f"{name} has {repeated!r} more than once; each row of the factors needs an id of its own")
        unknown = self.engine.create("TABLE", f"SELECT DISTINCT id FROM {side.ids} ANTI JOIN {known.ids} USING (id)")
        rows, missed = f"SELECT {side.column}, {row} FROM {known.rows}", NO_IDS
        if self._are_misses(unknown, side, known, part):
            rows += f" UNION ALL SELECT id, {len(axis.ids) - 1} + row_number() OVER (ORDER BY id) FROM {unknown}"
            (missed,) = self.engine.arrays(f"FROM {unknown} ORDER BY id")
        return self.engine.create("VIEW", f"FROM {side.rows} JOIN ({rows}) USING ({side.column})"), missed

    def _are_misses(self, unknown: str, side: IdColumn, known: IdColumn, part: str) -> bool:
        """Train pairs without factors cannot change a ranking, so they are never refused. Only a test's count."""
        count, example = self.engine.row(f"SELECT count(*), min(id) FROM {unknown}")
        if not count:
            return False
        if self.compare != "text":
            partners.require_common_id(self.engine, side, known)
        if part != "train" and self.unknown == "error":
            raise InputError(
                f"{count:,} of the {side.role}s in {side.source}, such as {example!r}, are not in {known.source} "
                "and so have no factors",
                Fix("to count their rows as misses, as trec_eval does", unknown_ids="miss"),
                Fix("to leave them out, which raises the values", unknown_ids="drop"),
            )
        are_misses = part == "test" and self.unknown == "miss"
        fate = "count as misses" if are_misses else "are left out"
        report(side.source, f"the rows of {count:,} {side.role}s without factors {fate}, such as {example!r}")
        return are_misses

    def _counted(self, side: IdColumn, axis: Axis) -> str:
        number = side.column
        if not partners.has_integers(self.engine, side):
            number = f"try_cast({side.column} AS BIGINT)"
            is_plain = f"({number}::TEXT = {side.column}) IS TRUE"
            is_whole = f"regexp_full_match(id_as_number({side.column}), '[0-9]{{1,18}}')"
            is_padded = "false" if self.compare == "number" else f"regexp_matches({side.column}, '^0[0-9]')"
            wrong = f"SELECT {side.column} FROM {side.rows} WHERE NOT {is_plain} AND ({is_padded} OR NOT {is_whole})"
            if (odd := self.engine.value(f"{wrong} LIMIT 1")) is not None:
                raise axis.error(
                    f"{side.source} has {axis.role} {odd!r}, but ids must be row numbers of the factors, in plain "
                    "digits from 0"
                )
            number = f"CASE WHEN {is_plain} THEN {number} ELSE id_as_number({side.column})::BIGINT END"
        low, high = self.engine.row(f"SELECT min({number}), max({number}) FROM {side.rows}")
        if low < 0 or (axis.count is not None and high >= axis.count):
            many = "" if axis.count is None else f"{axis.count:,} "
            raise axis.error(
                f"{side.source} has {axis.role} {low if low < 0 else high}, which is out of range for "
                f"{many}{axis.role}s counted from 0"
            )
        return number
