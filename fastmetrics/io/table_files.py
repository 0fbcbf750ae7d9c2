"""Opening a file as a `Table`: Parquet, JSON records, or text with one of the usual separators.

Every cell of a text file stays text. Its separator is the one under which a row has the names that are needed, so it
is never guessed from how the cells look.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import NUMBER
from fastmetrics.io import parquet_pages, text
from fastmetrics.io.engine import Engine, reading
from fastmetrics.io.roles import Given, Role, find_name
from fastmetrics.io.tables import Table
from fastmetrics.io.text import BLANKS, SEPARATORS, Head, Row
from fastmetrics.io.text_tables import open_text

PARQUET_SUFFIXES = {".parquet", ".pq"}
RECORD_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".inter", *PARQUET_SUFFIXES, *RECORD_SUFFIXES}

_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")


def open_table(engine: Engine, path: Path, roles: Sequence[Role], given: Given, *fixes: Fix) -> Table:
    """A table whose header has a name for each of `roles`."""
    if table := open_typed(engine, path):
        return table
    head = Head(path)
    if table := open_with_header(engine, head, lambda names: has_roles(names, roles, given)):
        return table
    raise no_header_error(head, roles, given).offering(*fixes)


def open_by_position(engine: Engine, head: Head, prefix: str = "") -> Table:
    """A table without a header. A column's name is its place from 1, after the `prefix`."""
    for separator in SEPARATORS:
        widths = [len(row.cells) for row in head.rows(separator)]
        if min(widths, default=0) >= 2 and (separator != BLANKS or min(widths) == max(widths)):
            return open_text(engine, head.path, separator, [f"{prefix}{place + 1}" for place in range(max(widths))])
    raise InputError(f"no separator splits the rows of {head.path} into columns; it starts with {head.first_line!r}")


def has_roles(names: list[str], roles: Sequence[Role], given: Given) -> bool:
    """Whether a row could be the header: each role has a field of its own."""
    taken: list[int] = []
    for role in roles:
        name = given.get(role.name)
        fields = role.candidates(names, taken) if name is None else find_name(names, name)
        if not fields:
            return False
        taken.append(fields[0])
    return True


def no_header_error(head: Head, roles: Sequence[Role], given: Given, advice: str = "") -> InputError:
    wanted = " and ".join(f"{role.name} ({given.get(role.name) or role.examples})" for role in roles)
    start = f"it starts with {head.first_line[:200]!r}" if head.first_line else "it is empty"
    return InputError(f"{head.path} has no header row with columns for {wanted}; {start}{advice and f'. {advice}'}")


def open_typed(engine: Engine, path: Path) -> Table | None:
    """A file whose columns have names and types of their own, or None if `path` is not one."""
    suffix = text.suffix_of(path)
    if suffix in PARQUET_SUFFIXES:
        return _open_parquet(engine, path)
    return open_records(engine, path) if suffix in RECORD_SUFFIXES else None


def _open_parquet(engine: Engine, path: Path) -> Table:
    file = engine.file(path)
    first_page = "least(nullif(dictionary_page_offset, 0), nullif(data_page_offset, 0))"
    with reading(path):
        chunks = engine.run(
            f"SELECT {first_page}, total_compressed_size FROM parquet_metadata({file}) WHERE num_values > 0"
        )
    parquet_pages.check_pages(path, chunks)
    return typed_table(engine, str(path), f"read_parquet({file}, hive_partitioning = false)")


def open_records(engine: Engine, path: Path) -> Table:
    """A JSON list of objects, or one object a line."""
    with reading(path):
        records = engine.create(
            "TABLE", f"FROM read_json({engine.file(path)}, hive_partitioning = false, sample_size = -1)"
        )
    return typed_table(engine, str(path), records, in_memory=True)


def typed_table(
    engine: Engine, source: str, relation: str, names: list[str] | None = None, *, in_memory: bool = False
) -> Table:
    with reading(source):
        stored = list(engine.types(f"FROM {relation}"))
    cells = ", ".join(f"#{column + 1} AS c{column}" for column in range(len(stored)))
    return Table(
        engine, source, f"SELECT {cells} FROM {relation}", stored if names is None else names, in_memory=in_memory
    )


def open_with_header(engine: Engine, head: Head, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The rows below the header, which may have a title above it."""
    found = []
    for separator in SEPARATORS:
        rows = head.rows(separator)
        for number, row in enumerate(rows):
            names = _header_names(row.cells, separator)
            if is_header(names) and _stands_like_a_header(names, rows[:number], rows[number + 1 :], separator):
                found.append((separator, row, names))
                break
    if not found:
        return None
    separator, row, names = max(found, key=lambda each: _fit(each[0], each[2]))
    return open_text(engine, head.path, separator, names, header=row)


def _fit(separator: str, names: list[str]) -> tuple[bool, bool, bool]:
    """A header beats a title that is one of the names. Blanks come last, since they also split a cell's words."""
    return len(names) > 1, separator != BLANKS, not names[-1].endswith(text.QUOTED_SEPARATORS)


def _stands_like_a_header(names: list[str], above: list[Row], below: list[Row], separator: str) -> bool:
    """A title may have the right words, but not the length of the rows. So may a row whose label is "class"."""
    if separator == BLANKS and below and len(below[0].cells) != len(names):
        return False
    has_numbers = any(NUMBER.fullmatch(name) for name in names)
    return not (has_numbers and any(len(row.cells) >= len(names) for row in above))


def _header_names(cells: list[str], separator: str) -> list[str]:
    """Without RecBole's types, or the # that ``np.savetxt`` puts first."""
    if separator == BLANKS and cells[0] == "#":
        cells = cells[1:]
    return [_RECBOLE_TYPE.sub("", cell) for cell in cells]
