"""Interactions with ids, as lists of the rows of the factors that those ids name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.messages import either, option
from fastmetrics.core.roles import report
from fastmetrics.files import frames, partners
from fastmetrics.files.description import UnknownIds
from fastmetrics.files.engine import Engine
from fastmetrics.files.interactions import Interactions
from fastmetrics.files.partners import Side
from fastmetrics.primitives.ranking import ItemLists


@dataclass(frozen=True)
class Axis:
    """The users or the items."""

    role: str
    count: int | None
    ids: NDArray[Any] | None
    """What names each row. Without them, an id is a row's number."""
    takes_ids: bool
    """Whether the caller could have given those."""


@dataclass(frozen=True)
class RowFinder:
    engine: Engine
    users: Axis
    items: Axis
    compare: CompareIds
    unknown: UnknownIds

    def lists(self, found: Interactions, part: str) -> tuple[ItemLists, Floats]:
        """Each user's items, rising, and their grades. A repeated pair counts once, with its highest grade."""
        for axis in (self.users, self.items):
            found = found._replace(rows=self._with_row_numbers(found.side(axis.role), axis, part))
        grade = "max(grade)" if "grade" in found.values else "1.0::DOUBLE"
        pairs = f"SELECT user_row, item_row, {grade} FROM {found.rows} GROUP BY 1, 2 ORDER BY 1, 2"
        owners, items, grades = self.engine.arrays(pairs)
        return ItemLists.of_lengths(np.bincount(owners, minlength=self.users.count or 0), items), grades

    def _with_row_numbers(self, side: Side, axis: Axis, part: str) -> str:
        """A view of the side's rows with a user_row or an item_row."""
        if axis.ids is None:
            return self.engine.create(
                "VIEW", f"SELECT *, {self._counted(side, axis)} AS {axis.role}_row FROM {side.rows}"
            )
        name = either(f"{axis.role}_ids", f"--{axis.role}-ids")
        ids = frames.open_columns(self.engine, name, {name: axis.ids}).take({side.column: (0, "id")}).rows
        numbered = self.engine.create("TABLE", f"SELECT *, row_number() OVER () - 1 AS {axis.role}_row FROM {ids}")
        side, known = partners.of_one_type(self.engine, side, Side(name, numbered, axis.role), self.compare)
        if self.compare == "auto":
            partners.refuse_twins(self.engine, side, known)
        repeated = self.engine.value(f"SELECT id FROM {known.ids} GROUP BY id HAVING count(*) > 1 ORDER BY id LIMIT 1")
        if repeated is not None:
            raise ValueError(f"{name} has {repeated!r} more than once; each row of the factors needs an id of its own")
        self._check_unknown(side, known, part)
        return self.engine.create("VIEW", f"FROM {side.rows} JOIN {known.rows} USING ({side.column})")

    def _check_unknown(self, side: Side, known: Side, part: str) -> None:
        """Train pairs without factors cannot change a ranking, so only a test's are refused."""
        unknown = f"SELECT count(DISTINCT id), min(id) FROM {side.ids} ANTI JOIN {known.ids} USING (id)"
        count, example = self.engine.row(unknown)
        if not count:
            return
        if self.compare != "text":
            partners.require_common_id(self.engine, side, known)
        if part == "test" and self.unknown == "error":
            raise ValueError(
                f"{count:,} of the {side.role}s in {side.source}, such as {example!r}, are not in {known.source} "
                f"and so have no factors; pass {option('unknown_ids', 'drop')} to leave their rows out"
            )
        report(side.source, f"the rows of {count:,} {side.role}s without factors are left out, such as {example!r}")

    def _counted(self, side: Side, axis: Axis) -> str:
        keyword = either(f"{axis.role}_ids=", f"--{axis.role}-ids")
        naming = f"for other ids, give each row's with {keyword}" if axis.takes_ids else "for other ids, see from_run"
        number = side.column
        if not partners.has_integers(self.engine, side):
            number = f"try_cast({side.column} AS BIGINT)"
            is_plain = f"({number}::TEXT = {side.column}) IS TRUE"
            is_whole = f"regexp_full_match(id_as_number({side.column}), '[0-9]{{1,18}}')"
            is_padded = "false" if self.compare == "number" else f"regexp_matches({side.column}, '^0[0-9]')"
            wrong = f"SELECT {side.column} FROM {side.rows} WHERE NOT {is_plain} AND ({is_padded} OR NOT {is_whole})"
            if (odd := self.engine.value(f"{wrong} LIMIT 1")) is not None:
                raise ValueError(
                    f"{side.source} has {axis.role} {odd!r}, but ids must be row numbers of the factors, in plain "
                    f"digits from 0; {naming}"
                )
            number = f"CASE WHEN {is_plain} THEN {number} ELSE id_as_number({side.column})::BIGINT END"
        low, high = self.engine.row(f"SELECT min({number}), max({number}) FROM {side.rows}")
        if low < 0 or (axis.count is not None and high >= axis.count):
            many = "" if axis.count is None else f"{axis.count:,} "
            raise ValueError(
                f"{side.source} has {axis.role} {low if low < 0 else high}, which is out of range for "
                f"{many}{axis.role}s counted from 0; {naming}"
            )
        return number
