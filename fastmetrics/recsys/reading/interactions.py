"""A run, a test or a train set, from a file, a frame or a dict, as one kind of table."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fastmetrics.core import arrays
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.messages import counted
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.io import frames, table_files, text
from fastmetrics.io.engine import Engine
from fastmetrics.io.roles import keeping, plain_name
from fastmetrics.io.tables import Kind, Table
from fastmetrics.io.text import Head
from fastmetrics.recsys.reading import interaction_roles, layouts
from fastmetrics.recsys.reading.description import Description, IdenticalIds
from fastmetrics.recsys.reading.interaction_roles import ITEM, ORDERS, USER
from fastmetrics.recsys.reading.layouts import Layout
from fastmetrics.recsys.reading.partners import ITEM_SEPARATORS, IdColumn

MOST_COLUMNS = 1000
"""A dict with more keys is one of users."""
BEIR = "a BEIR table"
NCF = "NCF's negatives"
BEIR_HEADER = ["queryid", "corpusid", "score"]


class InteractionTable(NamedTuple):
    source: str
    rows: str
    """A relation of user_id, item_id and the `values`, in the order of the input."""
    users: str
    """A relation of the distinct user_id."""
    values: list[str]
    """Some of grade, rank, score and distance."""
    as_trec_eval: bool
    is_beir: bool
    is_ncf: bool

    def side(self, role: str) -> IdColumn:
        return IdColumn(self.source, self.rows, role)

    def no_match(self, chosen: NoMatch | None) -> NoMatch:
        return chosen or ("zero" if self.as_trec_eval else "skip")

    @property
    def gain(self) -> Literal["linear", "binary"]:
        return "linear" if self.as_trec_eval and "grade" in self.values else "binary"

    def drops_identical_ids(self, chosen: IdenticalIds | None) -> bool:
        """Of a test."""
        return self.is_beir if chosen is None else chosen == "drop"


class _Opened(NamedTuple):
    table: Table
    kind: str
    as_trec_eval: bool = False
    roles: Mapping[str, int] | None = None
    """By position, if they are not found by name."""
    signature: Layout | None = None
    """A layout that the whole file has yet to prove."""


@dataclass(frozen=True)
class InteractionReader:
    engine: Engine
    description: Description
    graded: bool
    """Whether the size of a grade counts, and not only its sign."""
    no_match: NoMatch | None
    row_numbers: tuple[str, ...] = ()
    """The roles whose ids count the rows of factors."""

    def read(self, value: Any, part: str) -> InteractionTable:
        with keeping(**self.description.keywords):
            return self._read(value, part)

    def _read(self, value: Any, part: str) -> InteractionTable:
        opened = self._open(value, part)
        table = opened.table
        given = self.description.given(part, table.names)
        self.description.mark_found(given)
        fix = functools.partial(self.description.column_fix, part)
        reading = interaction_roles.read_roles(table, part, given, fix, opened.roles, self.row_numbers)
        item = reading.found["item"]
        if self.description.split_items:
            table = table.split(item, ITEM_SEPARATORS)
        elif opened.roles is None:
            interaction_roles.refuse_lists_as_text(table, item, is_named="item" in given)
        if table.holds_lists(item):
            table = table.unnested(list(reading.found.values()))
        if part == "run":
            interaction_roles.refuse_unused_order(reading, table)
        elif part == "test":
            table = interaction_roles.with_grades(reading, table, self.description.grades, self.graded)

        values = [role for role in ("grade", *ORDERS) if role in reading.found]
        columns: dict[str, tuple[int, Kind]] = {f"{role}_id": (reading.found[role], "id") for role in ("user", "item")}
        columns |= {role: (reading.found[role], "number") for role in values}
        taken = table.take(columns, grouped="user_id")
        found = InteractionTable(
            table.source, taken.rows, taken.groups, values, opened.as_trec_eval, opened.kind == BEIR, opened.kind == NCF
        )
        if layout := opened.signature:
            self._require_signature(layout, table, found.rows, part)
        if part == "run" and len(values) > 1:
            interaction_roles.require_one_order(reading, table, taken, values)
        reading.report(f"{opened.kind}, {counted(taken.size, 'row')}", self._rule(found, part))
        return found

    def _open(self, value: Any, part: str) -> _Opened:
        if isinstance(value, str | os.PathLike):
            return self._open_file(Path(value), part)
        if arrays.is_frame(value):
            return _Opened(frames.open_frame(self.engine, part, value), "a frame")
        if arrays.is_pandas(value) and value.ndim == 1:
            return self._open_series(value, part)
        if not isinstance(value, Mapping):
            raise InputTypeError(
                f"{part} must be a frame with named columns, a {{query: {{doc: value}}}} dict or a path, "
                f"not a {type(value).__name__}; for item indices, see from_lists"
            )
        if len(value) < MOST_COLUMNS and self._is_header([name for name in value if isinstance(name, str)], part):
            if any(isinstance(column, Mapping) for column in value.values()):
                raise InputError(f"the keys of {part} are names of columns; give each a list, or pass a frame")
            return _Opened(frames.open_columns(self.engine, part, value), "a dict of columns")
        return _nested(frames.open_nested(self.engine, part, value), True)

    def _open_series(self, series: Any, part: str) -> _Opened:
        """Items or lists of items by user, or values by user and item."""
        if series.index.nlevels > 1:
            return _Opened(frames.open_frame(self.engine, part, series.to_frame(series.name or "value")), "a frame")
        if series.index.is_unique:
            return _nested(frames.open_nested(self.engine, part, series.to_dict()), False)
        items = series.explode()
        return _nested(frames.open_columns(self.engine, part, {"index": items.index, "values": items}), False)

    def _open_file(self, path: Path, part: str) -> _Opened:
        suffix = text.suffix_of(path)
        if suffix in {".npz", ".npy"}:
            raise InputError(f"{path} holds row numbers, which go with factors; give the {part} as a table")
        may_be_json = suffix == ".json" or suffix not in table_files.TABLE_SUFFIXES
        if may_be_json and Head(path).first_line.startswith("{"):
            nested = frames.open_nested_json(self.engine, path, lambda keys: self._is_header(keys, part))
            return _nested(nested, True) if nested else _with_header(table_files.open_records(self.engine, path))
        if table := table_files.open_typed(self.engine, path):
            return _with_header(table)
        return self._open_text(Head(path), part)

    def _open_text(self, head: Head, part: str) -> _Opened:
        wanted = self.description.format_of(part)
        is_table = wanted == "table" or text.suffix_of(head.path) in table_files.TABLE_SUFFIXES
        by_position = wanted == "no-header" or (is_table and not self.description.header)
        if part == "candidates" and layouts.NCF_START.match(head.first_line):
            return _lists(layouts.open_ncf(self.engine, head))._replace(kind=NCF)
        if wanted == "lists":
            return _lists(layouts.open_lists(self.engine, head, []))
        if wanted == "no-header":
            return self._by_position(head)
        if wanted != "table" and not (by_position and self.description.names_columns_of(part)):
            told = wanted != "auto"
            for layout, separator in layouts.fitting(self.engine, head, layouts.layouts_of(part, wanted), told=told):
                table = layouts.open_layout(self.engine, head, layout, separator, [] if told else _layout_fixes(part))
                return _Opened(table, layout.name, layout.as_trec_eval, layout.roles, None if told else layout)
            if told:
                raise InputError(f"{head.path} is not a {wanted} {part}: it starts with {head.first_line[:200]!r}")
        if wanted == "auto" and part != "run" and not by_position and layouts.looks_like_lists(head):
            return _lists(layouts.open_lists(self.engine, head, _layout_fixes(part)))
        # Positions such as 1 and 2 are no names: a row of data may well hold them.
        is_header = _has_usual_names if by_position else lambda names: self._is_header(names, part)
        if headed := table_files.open_with_header(self.engine, head, is_header):
            return _with_header(headed)
        if by_position:
            return self._by_position(head)
        raise _unknown_layout_error(head, part)

    def _by_position(self, head: Head) -> _Opened:
        table = table_files.open_by_position(self.engine, head)
        return _Opened(table, "a table without a header", roles={"user": 0, "item": 1})

    def _is_header(self, names: list[str], part: str) -> bool:
        return table_files.has_roles(names, [USER, ITEM], self.description.given(part, names))

    def _require_signature(self, layout: Layout, table: Table, rows: str, part: str) -> None:
        if not table.ask(f"SELECT ({layout.whole_file.format(cells=table.cells, rows=rows)})")[0]:
            raise InputError(
                f"{table.source} has no header, and does not look like {layout.name}: {layout.line}, "
                f"{layout.signature}",
                *_layout_fixes(part),
                Fix(f"if it really is {layout.name}", formats={part: layout.format}),
            )

    def _rule(self, found: InteractionTable, part: str) -> str:
        if part == "run":
            last = ["falling item id"] if found.values and found.as_trec_eval else []
            return f"ordered by {', then '.join([*found.values, *last]) or 'place in the list'}"
        if part == "test":
            fate = "scores 0" if found.no_match(self.no_match) == "zero" else "is skipped"
            return f"a user with nothing relevant {fate}"
        return ""


def _has_usual_names(names: list[str]) -> bool:
    return table_files.has_roles(names, [USER, ITEM], {})


def _with_header(table: Table) -> _Opened:
    is_beir = sorted(map(plain_name, table.names)) == sorted(BEIR_HEADER)
    return _Opened(table, BEIR if is_beir else "a table", is_beir)


def _nested(table: Table, as_trec_eval: bool) -> _Opened:
    roles = {"user": 0, "item": 1} | ({"score": 2, "grade": 2} if len(table.names) > 2 else {})
    return _Opened(table, "items by user", as_trec_eval, roles)


def _lists(table: Table) -> _Opened:
    return _Opened(table, "lists", roles={"user": 0, "item": 1})


def _unknown_layout_error(head: Head, part: str) -> InputError:
    known = dict.fromkeys(each.line for each in layouts.layouts_of(part, "auto"))
    error = table_files.no_header_error(head, [USER, ITEM], {}, f"Without a header, {'; '.join(known)}")
    return error.offering(Fix("if it has a header", columns={"user": ..., "item": ...}), *_layout_fixes(part))


def _layout_fixes(part: str) -> list[Fix]:
    """The ways to read a file without a header."""

    def by_position(*roles: str) -> Fix:
        places = {role: place for place, role in enumerate(roles, 1)}
        return Fix(f"for '{' '.join(roles)}'", formats={part: "no-header"}, columns={part: places})

    third_columns = {
        "run": ["score", "rank"],
        "test": ["grade"],
    }.get(part, [])
    return [
        *(by_position("user", "item", role) for role in third_columns),
        by_position("user", "item"),
        Fix("for 'user item item ...'", formats={part: "lists"}),
    ]
