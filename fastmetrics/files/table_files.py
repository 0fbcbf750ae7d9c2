"""Opening a file as a `Table`: Parquet, JSON records, or text with one of the usual separators.

Every cell of a text file stays text. Its separator is the one under which a row has the names that are needed, so it
is never guessed from how the cells look.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fastmetrics.files import text
from fastmetrics.files.engine import Engine, reading
from fastmetrics.files.tables import RowRule, Table
from fastmetrics.files.text import BLANKS, LONGEST_LINE, QUOTED_SEPARATORS, SEPARATORS, Head, Row
from fastmetrics.identifiers import NUMBER
from fastmetrics.roles import Given, Role, find_name

PARQUET_SUFFIXES = {".parquet", ".pq"}
RECORD_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".inter", *PARQUET_SUFFIXES, *RECORD_SUFFIXES}

_LAST_ROW = '\n"\u200b"\n'
"""Blank, unless a quote is still open: then it is an error, where DuckDB would drop the rest of the file."""
_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?$")
_AS_TEXT = f"auto_detect = false, header = false, hive_partitioning = false, max_line_size = {LONGEST_LINE}"
_AS_TEXT += f", buffer_size = {2 * LONGEST_LINE}"


def open_table(engine: Engine, path: Path, roles: Sequence[Role], given: Given, cure: str) -> Table:
    """A table whose header has a name for each of `roles`."""
    if table := open_typed(engine, path):
        return table
    head = Head(path)
    if table := open_with_header(engine, head, lambda names: has_roles(names, roles, given)):
        return table
    raise no_header_error(head, roles, given, cure)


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


def no_header_error(head: Head, roles: Sequence[Role], given: Given, cure: str) -> ValueError:
    wanted = " and ".join(f"{role.name} ({given.get(role.name) or role.examples})" for role in roles)
    start = f"it starts with {head.first_line[:200]!r}" if head.first_line else "it is empty"
    return ValueError(f"{head.path} has no header row with columns for {wanted}; {start}. {cure}")


def open_typed(engine: Engine, path: Path) -> Table | None:
    """A file whose columns have names and types of their own, or None if `path` is not one."""
    suffix = text.suffix_of(path)
    if suffix in PARQUET_SUFFIXES:
        return typed_table(engine, str(path), f"read_parquet({engine.file(path)}, hive_partitioning = false)")
    return open_records(engine, path) if suffix in RECORD_SUFFIXES else None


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
    # A header beats a title that is one of the names. Blanks come last, since they also split a cell's words.
    separator, row, names = max(found, key=lambda each: (min(len(each[2]), 2), each[0] != BLANKS))
    return open_text(engine, head.path, separator, names, header=row)


def open_text(
    engine: Engine,
    path: Path,
    separator: str,
    names: list[str],
    *rules: RowRule,
    header: Row | None = None,
    comments: bool = False,
    open_ended: bool = False,
) -> Table:
    """The rows that are not empty, below any `header`. Unless `open_ended`, none may have more cells than `names`."""
    width, skip = len(names) + 1, header.line if header else 0
    if separator in QUOTED_SEPARATORS:
        rows = _quoted_rows(engine, path, separator, width, skip)
        rows = f"FROM ({rows}) WHERE NOT prefix(coalesce(c0, ''), '#')" if comments else rows
    else:
        cells = ", ".join(f"fields[{column + 1}] AS c{column}" for column in range(width))
        rows = f"SELECT {cells} FROM ({split_lines(engine, path, separator, skip, comments=comments)})"
    if header and len(header.cells) > 1:  # files that were joined end to end repeat it
        same = [f"coalesce(clean(c{at}), '') = {engine.text(cell)}" for at, cell in enumerate(header.cells[:2])]
        may_be = f"contains(c1, {engine.text(header.cells[1])})"
        rows = f"FROM ({rows}) WHERE CASE WHEN {may_be} THEN NOT ({' AND '.join(same)}) ELSE true END"
    if not open_ended:
        reason = "it has more cells than the header or the first row; quote text that holds the separator"
        rules = (*rules, RowRule(f"nullif(trim(c{width - 1}), '') IS NULL", reason))
    return Table(engine, str(path), rows, names, *rules)


def split_lines(engine: Engine, path: Path, separator: str, skip: int = 0, *, comments: bool = False) -> str:
    """A query for the ``fields`` of each line that is not blank. Nothing is quoted, so any line end is safe."""
    path = _copy_below(engine, path, skip)[0] if skip else path
    packing = "gzip" if path.suffix.lower() == ".gz" else "uncompressed"
    options = f"compression = '{packing}', delim = chr(1), quote = '', escape = '', strict_mode = false"
    lines = f"read_csv({engine.file(path)}, {_AS_TEXT}, {options}, columns = {{line: 'TEXT'}})"
    is_kept = "NOT prefix(clean(line), '#')" if comments else "clean(line) IS NOT NULL"
    kept = f"{lines} WHERE CASE WHEN line BETWEEN '$' AND '~' THEN true ELSE {is_kept} END"
    if separator != BLANKS:
        return f"SELECT string_split(line, '{separator}') AS fields FROM {kept}"
    space, tab = "' '", "chr(9)"
    only = "NOT (contains(line, {1}) OR contains(line, {0} || {0}) OR line < '!' OR suffix(line, {0}))"
    return f"""SELECT CASE
        WHEN {only.format(space, tab)} THEN string_split(line, {space})
        WHEN {only.format(tab, space)} THEN string_split(line, {tab})
        ELSE list_filter(string_split(replace(line, {tab}, {space}), {space}), lambda field: field <> '')
    END AS fields FROM {kept}"""


def _copy_below(engine: Engine, path: Path, skip: int) -> tuple[Path, bool]:
    """A copy with one kind of line end and `skip` lines left blank, and whether it has a quote."""
    copy = engine.scratch_file()
    has_quotes = False
    with text.opened(path) as original, copy.open("w", encoding="utf-8", newline="") as stream:
        for _ in range(skip):
            original.readline()
            stream.write("\n")
        while part := original.read(2**20):
            has_quotes = has_quotes or '"' in part
            stream.write(part)
    return copy, has_quotes


def _quoted_rows(engine: Engine, path: Path, separator: str, width: int, skip: int) -> str:
    """Only with one kind of line end can DuckDB be strict, and refuse a quote that swallows the rows after it."""
    copy, has_quotes = _copy_below(engine, path, skip)
    if has_quotes:
        with copy.open("a", encoding="utf-8", newline="") as stream:
            stream.write(_LAST_ROW)
    cells = [f"c{column}" for column in range(width)]
    options: dict[str, Any] = {
        "delim": f"chr({ord(separator)})",
        "quote": "'\"'",
        "escape": "'\"'",
        "null_padding": True,
        "parallel": not has_quotes,  # a thread cannot tell whether it starts inside quotes
        "columns": "{" + ", ".join(f"{cell}: 'TEXT'" for cell in cells) + "}",
    }
    listed = ", ".join(f"{name} = {value}" for name, value in options.items())
    is_filled = f"CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE has_content(concat({', '.join(cells)})) END"
    return f"FROM read_csv({engine.file(copy)}, {_AS_TEXT}, {listed}) WHERE {is_filled}"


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
