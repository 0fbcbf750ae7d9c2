"""A table, whatever it came from, and the values of its columns as ids or as numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.io.engine import Engine, reading

Kind = Literal["id", "text", "number"]
"""An id is BIGINT if its column has a type of whole numbers, and text otherwise: "007" never becomes 7."""

_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER)|BIGINT")
_NUMERIC = re.compile(rf"{_INTEGER.pattern}|UBIGINT|U?HUGEINT|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN")
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}
_THOUSANDS = "'[+-]?[1-9][0-9]{{0,2}}[{0}][0-9]{{3}}'"


@dataclass(frozen=True)
class RowRule:
    """What every row must meet: a condition on the cells c0, c1, ..., and how to say it after "but"."""

    condition: str
    reason: str
    fixes: Sequence[Fix] = ()


class Taken(NamedTuple):
    rows: str
    """A relation, in the order of the table."""
    size: int
    groups: str
    """A relation of the distinct values of the grouped column."""


class Table:
    """A view whose columns are c0, c1, ... Nothing is read until `take` asks for it."""

    noun = "column"

    def __init__(
        self,
        engine: Engine,
        source: str,
        cells: str,
        names: list[str],
        *rules: RowRule,
        in_memory: bool = False,
        types: list[str] | None = None,
    ) -> None:
        """Cells that are `in_memory` already are not copied. Known `types` spare a query."""
        self._in_memory = in_memory
        self.engine = engine
        self.source = source
        self.names = names
        self.rules = rules
        with reading(source):
            self.cells = engine.create("VIEW", cells)
            self.types = types or list(engine.types(self.cells).values())

    def take(self, columns: Mapping[str, tuple[int, Kind]], *, grouped: str | None = None) -> Taken:
        """These columns, checked. `grouped` names one with few values, of which only the distinct ones need checking.

        Most tables are tidy as they stand. Only one that is not is read again, with each cell cleaned.
        """
        if taken := self._take(columns, grouped, cleaning=False):
            return taken
        if not (taken := self._take(columns, grouped, cleaning=True)):
            self._refuse_first_fault(columns)
        self._refuse_thousands([column for column, kind in columns.values() if kind == "number"])
        return taken

    def unnested(self, columns: list[int]) -> "Table":
        """A row for each entry of those of `columns` that hold lists."""
        cells = [
            f"unnest(c{column}) AS c{column}" if column in columns and self.holds_lists(column) else f"c{column}"
            for column in range(len(self.types))
        ]
        return Table(self.engine, self.source, f"SELECT {', '.join(cells)} FROM {self.cells}", self.names, *self.rules)

    def with_column(self, column: int, expression: str) -> "Table":
        cells = f"SELECT * REPLACE ({expression} AS c{column}) FROM {self.cells}"
        return Table(self.engine, self.source, cells, self.names, *self.rules)

    def split(self, column: int, separators: str) -> "Table":
        """With a column of text as one of lists."""
        if not self._is_text(column):
            return self
        parts = f"regexp_split_to_array({self.id_text(column)}, '{separators}')"
        return self.with_column(column, f"list_filter({parts}, lambda part: part <> '')")

    def words(self, column: int, most: int) -> list[str] | None:
        """The distinct values of a column of text, in order. None for another kind, or for more than the `most`."""
        if not self._is_text(column):
            return None
        distinct = f"SELECT DISTINCT {self.id_text(column)} AS word FROM {self.cells} WHERE word IS NOT NULL"
        (words,) = self.ask(f"SELECT list(word ORDER BY word) FROM ({distinct} LIMIT {most + 1})")
        return words if words and len(words) <= most else None

    def holds_lists(self, column: int) -> bool:
        return self.types[column].endswith("]")

    def texts(self, column: int) -> NDArray[Any]:
        """A column as an array of int64, or of strings."""
        return self.engine.arrays(f"SELECT id FROM {self.take({'id': (column, 'id')}).rows}")[0]

    def numbers(self, columns: list[int]) -> Floats:
        """rows x columns. The cells go through as one column, so that the query does not grow with their number."""
        value, cells = self._stacked(columns)
        has_comma = "contains(cell, ',') IS TRUE" if any(map(self._is_text, columns)) else "false"
        with reading(self.source):
            of_sound_rows = f"coalesce(CASE WHEN is_sound THEN {value} END, 'nan')"
            flat, commas = self.engine.arrays(f"SELECT {of_sound_rows}, {has_comma} FROM {cells}")
        values = flat.reshape(-1, len(columns))
        if not len(values) or np.isnan(values).any():
            self.take({"n": (columns[int(np.isnan(values).any(axis=0).argmax())], "number")})  # names the row
        if commas.any():
            self._refuse_thousands(columns)
        return values

    def ranges(self, columns: list[int]) -> dict[int, tuple[float, float]]:
        """The least and greatest value of each column in which most cells that are not empty are numbers."""
        columns = [column for column in columns if self._is_text(column) or _NUMERIC.fullmatch(self.types[column])]
        if not columns:
            return {}
        value, cells = self._stacked(columns)
        is_filled = "cell > ' '" if any(map(self._is_text, columns)) else "cell IS NOT NULL"
        values = f"SELECT field, nullif({value}, 'nan') AS n FROM {cells} WHERE {is_filled}"
        with reading(self.source):
            spans = f"SELECT field, min(n), max(n) FROM ({values}) GROUP BY field HAVING 2 * count(n) > count(*)"
            return {column: (low, high) for column, low, high in self.engine.run(f"{spans} ORDER BY field")}

    def is_numeric(self, field: int) -> bool:
        return field in self.ranges([field])

    def alike(self, first: int, second: int, as_labels: bool) -> bool:
        one, other = self.id_text(first), self.id_text(second)
        if as_labels:
            counts = f"count(DISTINCT {one}), count(DISTINCT {other}), count(DISTINCT ({one}, {other}))"
            return len(set(self.ask(f"SELECT {counts} FROM {self.cells}"))) == 1
        same = f"id_as_number({one}) IS NOT DISTINCT FROM id_as_number({other})"
        return bool(self.ask(f"SELECT bool_and({same}) FROM {self.cells}")[0])

    def number(self, column: int) -> str:
        """An expression for a column's values, which is NULL where one is no number."""
        return f"number(c{column}::TEXT)" if self._is_text(column) else f"try_cast(c{column} AS DOUBLE)"

    def id_text(self, column: int) -> str:
        if self.types[column] == "BLOB":
            return f"clean(coalesce(try(decode(c{column})), c{column}::TEXT))"
        return f"clean(c{column}::TEXT)"

    def ask(self, query: str) -> Any:
        """The first row of the answer."""
        with reading(self.source):
            return self.engine.row(query)

    def refuse(self, condition: str, reason: str, *fixes: Fix) -> None:
        if row := self.ask(f"SELECT COLUMNS(*)::TEXT FROM {self.cells} WHERE {condition} LIMIT 1"):
            raise InputError(f"{self.source} has the row {shown(row)}, but {reason}", *fixes)

    @property
    def _is_sound(self) -> str:
        conditions = [f"({rule.condition})" for rule in self.rules] or ["true"]
        return f"({' AND '.join(conditions)}) IS TRUE AS is_sound"

    def _stacked(self, columns: list[int]) -> tuple[str, str]:
        """An expression for the number in ``cell``, and a relation of ``cell``, ``field`` and ``is_sound``."""
        any_text = any(map(self._is_text, columns))
        cells = [f"c{column}" if self._is_text(column) else self.number(column) for column in columns]
        cells = [f"{cell}::TEXT" for cell in cells] if any_text else cells
        # A list that is spelled out inside unnest takes DuckDB time with the square of its length.
        lists = f"[{', '.join(cells)}] AS cells, '{columns}'::INTEGER[] AS fields, {self._is_sound}"
        rows = f"SELECT {lists} FROM {self.cells}"
        stacked = f"(SELECT unnest(cells) AS cell, unnest(fields) AS field, is_sound FROM ({rows}))"
        return "number(cell)" if any_text else "cell", stacked

    def _take(self, columns: Mapping[str, tuple[int, Kind]], grouped: str | None, *, cleaning: bool) -> Taken | None:
        """None if a row has a fault or, without `cleaning`, a cell that needs it."""
        converts = cleaning or any(self.types[column].startswith("ENUM") for column, _ in columns.values())
        holder = "VIEW" if self._in_memory and not converts else "TABLE"
        values = []
        row_checks = ["true"]
        group_checks = ["true"]
        for name, (column, kind) in columns.items():
            is_raw = not cleaning and self._is_text(column)
            values.append(f"{self._raw(column, kind) if is_raw else self._cleaned(column, kind)} AS {name}")
            checks = group_checks if name == grouped else row_checks
            checks.append(f"count({name}) = count(*)")
            if kind == "number":
                checks.append(f"NOT isnan(max({name}))")
            elif is_raw:
                checks.append(f"bool_and(is_clean({name}))")
        if self.rules:
            values.append(self._is_sound)
            row_checks.append("bool_and(is_sound)")
        with reading(self.source):
            rows = self.engine.create(holder, f"SELECT {', '.join(values)} FROM {self.cells}")
            groups = self.engine.create("TABLE", f"SELECT DISTINCT {grouped} FROM {rows}") if grouped else rows
        count, *passed = self.ask(f"SELECT count(*), {', '.join(row_checks)} FROM {rows}")
        if not count:
            raise InputError(f"{self.source} has a header but no rows")
        if all(passed) and all(self.ask(f"SELECT count(*), {', '.join(group_checks)} FROM {groups}")):
            return Taken(rows, count, groups)
        self.engine.run(f"DROP {holder} {rows}")
        return None

    def _raw(self, column: int, kind: Kind) -> str:
        return f"try_cast(c{column}::TEXT AS DOUBLE)" if kind == "number" else f"c{column}::TEXT"

    def _cleaned(self, column: int, kind: Kind) -> str:
        return {"id": self._id, "text": self.id_text, "number": self.number}[kind](column)

    def _id(self, column: int) -> str:
        """A float column, which a missing value or a join easily makes of integers, gives those integers back."""
        cell = f"c{column}"
        kind = self.types[column]
        if self.holds_lists(column) or kind.startswith(("STRUCT", "MAP")):
            raise InputError(f"{self._name(column)} of {self.source} holds lists or records; put one id in each row")
        if _INTEGER.fullmatch(kind):
            return f"{cell}::BIGINT"
        if kind == "BOOLEAN" or not _NUMERIC.fullmatch(kind):
            return self.id_text(column)
        if kind in _EXACT_BELOW:
            self.refuse(f"isnan({cell})", f"{self._name(column)} is empty there")
            reason = f"{self._name(column)} holds floats, which round ids this large; store them as integers or text"
            self.refuse(f"abs({cell}) > {_EXACT_BELOW[kind]}", reason)
        is_whole = f"({cell} = try_cast({cell} AS BIGINT)) IS TRUE"
        if self.ask(f"SELECT bool_and({is_whole}) FROM {self.cells}")[0]:
            return f"{cell}::BIGINT"
        return f"CASE WHEN {is_whole} THEN {cell}::BIGINT::TEXT ELSE {cell}::TEXT END"

    def _refuse_first_fault(self, columns: Mapping[str, tuple[int, Kind]]) -> NoReturn:
        for rule in self.rules:
            self.refuse(f"({rule.condition}) IS NOT TRUE", rule.reason, *rule.fixes)
        for column, kind in columns.values():
            self.refuse(f"{self.id_text(column)} IS NULL", f"{self._name(column)} is empty there")
            if kind == "number":
                self.refuse(f"isnan({self.number(column)}) IS NOT FALSE", f"{self._name(column)} must be a number")
        raise InputError(f"{self.source} changed while it was read")

    def _refuse_thousands(self, columns: list[int]) -> None:
        """Commas are decimal points, unless all of them, or all the points beside them, could separate thousands."""
        if not (columns := list(filter(self._is_text, columns))):
            return
        cells = f"SELECT field, clean(cell) AS cell FROM {self._stacked(columns)[1]}"
        for mark, word in ((",", "comma"), (".", "point")):
            grouped = _THOUSANDS.format(mark)
            marked = f"({cells}) WHERE contains(cell, '{mark}')"
            are_all, column = self.ask(f"SELECT bool_and(cell ~ {grouped}), min(field) FROM {marked}")
            if column is None:
                return
            if are_all:
                advice = "save the numbers with decimal points and no thousands separators"
                reason = f"the {word} in {self._name(column)} could mark decimals or thousands; {advice}"
                self.refuse(f"{self.id_text(column)} ~ {grouped}", reason)

    def _is_text(self, column: int) -> bool:
        return self.types[column] == "VARCHAR" or self.types[column].startswith("ENUM")

    def _name(self, column: int) -> str:
        return f"column {self.names[column]!r}"


def shown(cells: Any) -> str:
    return repr(" | ".join(cell or "" for cell in cells).rstrip(" |")[:200])
