"""A text file as a `Table`, once its separator and its columns are known."""

from pathlib import Path

from fastmetrics.core.identifiers import NUMBER
from fastmetrics.io import text
from fastmetrics.io.engine import Engine
from fastmetrics.io.tables import RowRule, Table
from fastmetrics.io.text import BLANKS, LONGEST_LINE, QUOTED_SEPARATORS, Row

_AS_TEXT = f"""auto_detect = false, header = false, hive_partitioning = false,
    max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}"""
_LAST_ROW = '\n"\u200b"\n'
"""Blank, unless a quote is still open: then it is an error, where DuckDB would drop the rest of the file."""
_SPACED = "replace(line, chr(9), ' ')"
_TIDIED = f"array_to_string(list_filter(string_split({_SPACED}, ' '), lambda field: field <> ''), ' ')"
_WITH_SINGLE_SPACES = f"""CASE
    WHEN line < '!' THEN {_TIDIED}
    WHEN NOT (contains(line, chr(9)) OR contains(line, '  ') OR suffix(line, ' ')) THEN line
    WHEN NOT (contains(line, ' ') OR contains(line, chr(9) || chr(9)) OR suffix(line, chr(9))) THEN {_SPACED}
    ELSE {_TIDIED}
END"""
"""Most lines have one space, or one tab, between their fields, and take the quick branches."""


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
    width = len(names) + 1  # the spare cell shows a row that is too long
    skip = header.line if header else 0
    if separator in QUOTED_SEPARATORS:
        rows = _quoted_rows(engine, path, separator, width, skip)
        rows = f"FROM ({rows}) WHERE NOT prefix(coalesce(c0, ''), '#')" if comments else rows
    else:
        cells = ", ".join(f"fields[{column + 1}] AS c{column}" for column in range(width))
        rows = f"SELECT {cells} FROM ({split_lines(engine, path, separator, skip, comments=comments)})"
    if header and len(header.cells) > 1:
        rows = _without_repeats_of(engine, header, rows)
    if not open_ended:
        reason = "it has more cells than the header or the first row; quote text that holds the separator"
        rules = (*rules, RowRule(f"nullif(trim(c{width - 1}), '') IS NULL", reason))
    return Table(engine, str(path), rows, names, *rules, types=["VARCHAR"] * width)


def split_lines(engine: Engine, path: Path, separator: str, skip: int = 0, *, comments: bool = False) -> str:
    """A query for the ``fields`` of each line that is not blank. Nothing is quoted, so any line end is safe."""
    path = _copy_below(engine, path, skip)[0] if skip else path
    packing = "gzip" if path.suffix.lower() == ".gz" else "uncompressed"
    options = f"compression = '{packing}', delim = chr(1), quote = '', escape = '', strict_mode = false"
    lines = f"read_csv({engine.file(path)}, {_AS_TEXT}, {options}, columns = {{line: 'TEXT'}})"
    is_kept = "NOT prefix(clean(line), '#')" if comments else "has_content(line)"
    starts_plainly = "line BETWEEN '$' AND '~'"
    line = _WITH_SINGLE_SPACES if separator == BLANKS else "line"
    return f"""SELECT string_split({line}, '{separator}') AS fields FROM {lines}
        WHERE CASE WHEN {starts_plainly} THEN true ELSE {is_kept} END"""


def _quoted_rows(engine: Engine, path: Path, separator: str, width: int, skip: int) -> str:
    """Only with one kind of line end can DuckDB be strict, and refuse a quote that swallows the rows after it."""
    copy, has_quotes = _copy_below(engine, path, skip)
    if has_quotes:
        with copy.open("a", encoding="utf-8", newline="") as stream:
            stream.write(_LAST_ROW)
    cells = [f"c{column}" for column in range(width)]
    columns = ", ".join(f"{cell}: 'TEXT'" for cell in cells)
    in_parallel = not has_quotes  # a thread cannot tell whether it starts inside quotes
    options = f"""delim = chr({ord(separator)}), quote = '"', escape = '"', null_padding = true,
        parallel = {in_parallel}, columns = {{{columns}}}"""
    is_filled = f"CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE has_content(concat({', '.join(cells)})) END"
    return f"FROM read_csv({engine.file(copy)}, {_AS_TEXT}, {options}) WHERE {is_filled}"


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


def _without_repeats_of(engine: Engine, header: Row, rows: str) -> str:
    """Files that were joined end to end repeat their header. Names such as 0 and 1 could be a row's values too."""
    words = [column for column, cell in enumerate(header.cells) if cell and not NUMBER.fullmatch(cell)]
    if not words:
        return rows
    names = {column: engine.text(header.cells[column]) for column in {0, 1, *words[:2]}}
    is_header = " AND ".join(f"coalesce(clean(c{column}), '') = {name}" for column, name in names.items())
    return (
        f"FROM ({rows}) WHERE CASE WHEN contains(c{words[0]}, {names[words[0]]}) THEN NOT ({is_header}) ELSE true END"
    )
