"""CSV, TSV and Parquet tables, and files of whitespace-separated fields, read by DuckDB.

Every cell is read as text, so that "007" never becomes 7; accents take their composed form, since macOS splits them.
No text from a file or a flag enters a query.
"""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from fastmetrics.arrays import Floats, Ints

TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", ".pq"}
HEADER_SEARCH_ROWS = 50
_AS_TEXT = "header = false, comment = '', all_varchar = true, hive_partitioning = false"
_CSV = f"""{_AS_TEXT}, quote = '"', escape = '"', null_padding = true, parallel = false, sample_size = 2048"""
_LINES = f"{_AS_TEXT}, auto_detect = false, delim = chr(1), quote = '', strict_mode = false, columns = {{text: 'TEXT'}}"
_BLANKS = "' ' || chr(9) || chr(13) || chr(160)"


class Table:
    """The rows of a file that are not empty, with columns numbered from 0."""

    def __init__(self, path: Path, source: str, *, named: bool = False) -> None:
        self.path, self._database = (
            path,
            duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""}),
        )
        self._database.execute("SET enable_progress_bar = false")
        with _reading(path):
            self._database.execute(f"CREATE TABLE raw AS {source}", [glob.escape(str(path.resolve(strict=True)))])
        names = [row[0] for row in self._query("DESCRIBE raw").fetchall()]
        self.width, self.header = len(names), names if named else []
        cells = [f"c{number}" for number in range(self.width)]
        trimmed = ", ".join(
            f"nullif(trim(nfc_normalize(#{number + 1}::VARCHAR), {_BLANKS}), '') AS c{number}"
            for number in range(self.width)
        )
        self._query(
            f"CREATE TABLE cells AS FROM (SELECT rowid + 1 AS line, {trimmed} FROM raw) "
            f"WHERE coalesce({', '.join(cells)}) IS NOT NULL; DROP TABLE raw"
        )

    @classmethod
    def read(cls, path: Path) -> "Table":
        if path.suffix.lower() in {".parquet", ".pq"}:
            return cls(path, "FROM read_parquet(?, hive_partitioning = false)", named=True)
        separator = ", delim = chr(9)" if path.suffix.lower() in {".tsv", ".tab"} else ""
        return cls(path, f"FROM read_csv(?, {_CSV}{separator})")

    @classmethod
    def read_fields(cls, path: Path, names: Sequence[str], kind: str) -> "Table":
        """A file of one `kind` whose lines each have these fields."""
        fields = ", ".join(f"fields[{number + 1}]" for number in range(len(names) + 1))
        lines = f"read_csv(?, {_LINES})"
        table = cls(path, f"SELECT {fields} FROM (SELECT regexp_extract_all(text, '\\S+') AS fields FROM {lines})")
        table.header = list(names)
        table.refuse(
            f"c{len(names) - 1} IS NULL OR c{len(names)} IS NOT NULL", f"a line of {kind} is '{' '.join(names)}'"
        )
        return table

    def __len__(self) -> int:
        return int(self._query("SELECT count(*) FROM cells").fetchone()[0])

    def find_header(self, required: Mapping[str, Sequence[str]], cure: str) -> dict[str, int]:
        """Drop the first row that has one of the names for each `required` role, and any title above it."""
        rows = [(0, *self.header)] if self.header else self._query(f"FROM cells LIMIT {HEADER_SEARCH_ROWS}").fetchall()
        for line, *cells in rows:
            self.header = [cell or "" for cell in cells]
            found = {role: self.column(names) for role, names in required.items()}
            if None not in found.values():
                self._query(f"DELETE FROM cells WHERE line <= {line}")
                last = max(number for number, name in enumerate(self.header) if name)
                if extra := [f"c{number}" for number in range(last + 1, self.width)]:
                    self.refuse(
                        f"coalesce({', '.join(extra)}) IS NOT NULL",
                        "it has more cells than the header; quote text that holds the separator",
                    )
                if not len(self):
                    raise ValueError(f"{self.path} has a header but no rows")
                return found  # type: ignore[return-value]
        wanted = " and ".join(f"{role} ({', '.join(names)})" for role, names in required.items())
        first = _shown(rows[0][1:]) if rows else "nothing"
        raise ValueError(
            f"{self.path} has no header row with columns for {wanted}; split at its separator, it starts with {first}. "
            f"{cure}; if it is split in the wrong places, save it as .tsv or quote its cells"
        )

    def column(self, names: Sequence[str]) -> int | None:
        """The column with the earliest of `names`, whatever its letter case and punctuation."""
        keys = [plain_name(name) for name in self.header]
        for key in map(plain_name, names):
            if keys.count(key) > 1:
                raise ValueError(f"{self.path} has more than one column named {self.header[keys.index(key)]!r}")
            if key in keys:
                return keys.index(key)
        return None

    def codes(self, column: int) -> tuple[NDArray[Any], Ints]:
        """A column's distinct texts in rising order, and each row's position among them."""
        self._require_filled(column)
        self._query(f"CREATE OR REPLACE TABLE names AS SELECT DISTINCT c{column} AS name FROM cells ORDER BY name")
        codes = self._array(f"SELECT names.rowid FROM cells JOIN names ON name = c{column} ORDER BY line")
        return self._array("SELECT name FROM names").astype(np.dtypes.StringDType()), codes

    def texts(self, column: int) -> list[str]:
        self._require_filled(column)
        return self._array(f"SELECT c{column} FROM cells").tolist()

    def lines(self) -> Ints:
        """Each row's number in the file, not counting lines that are wholly blank."""
        return self._array("SELECT line FROM cells")

    def indices(self, column: int) -> Ints:
        self._require_filled(column)
        plain = f"regexp_full_match(c{column}, '0|[1-9][0-9]{{0,17}}')"
        self.refuse(f"NOT {plain}", f"{self._name(column)} must be a row number of the factors, in plain digits from 0")
        return self._array(f"SELECT c{column}::BIGINT FROM cells")

    def numbers(self, column: int) -> Floats:
        """Decimal commas count as points, unless all of them could separate thousands."""
        cell, name = f"c{column}", self._name(column)
        value = f"try_cast(replace(replace(replace(lower({cell}), ',', '.'), 'true', '1'), 'false', '0') AS DOUBLE)"
        values = self._array(f"SELECT coalesce({value}, 'nan'::DOUBLE) FROM cells")
        if np.isnan(values).any():
            self._require_filled(column)
            self.refuse(f"{value} IS NULL OR isnan({value})", f"{name} must be a number")
        grouped = f"regexp_full_match({cell}, '-?[1-9][0-9]{{0,2}},[0-9]{{3}}')"
        if self._query(f"SELECT bool_and({grouped}) FROM cells WHERE contains({cell}, ',')").fetchone()[0]:
            self.refuse(grouped, f"the comma in {name} could mark decimals or thousands; save the numbers without it")
        return values

    def refuse(self, condition: str, reason: str) -> None:
        if row := self._query(f"FROM cells WHERE {condition} LIMIT 1").fetchone():
            raise ValueError(f"{self.path} has the row {_shown(row[1:])}, but {reason}")

    def _require_filled(self, column: int) -> None:
        self.refuse(f"c{column} IS NULL", f"{self._name(column)} is empty there")

    def _name(self, column: int) -> str:
        return f"column {self.header[column]!r}" if self.header else f"column {column + 1}"

    def _query(self, query: str) -> Any:
        return self._database.execute(query)

    def _array(self, query: str) -> NDArray[Any]:
        return np.asarray(next(iter(self._query(query).fetchnumpy().values())))


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file that are not blank, each with its number."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it with that encoding") from error
    return [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _shown(cells: Sequence[Any]) -> str:
    return repr(" | ".join(cell or "" for cell in cells).rstrip(" |")[:200])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if "Invalid unicode" in str(error):
            raise ValueError(f"{path} is not UTF-8 text; save it with that encoding") from error
        wanted = "it must be UTF-8, with one separator, one kind of line ending, and quotes that close"
        raise ValueError(f"cannot read {path} as a table; {wanted}. {str(error).splitlines()[0]}") from error
