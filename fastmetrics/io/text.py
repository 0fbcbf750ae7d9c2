"""Text files: UTF-8 with any line ends, gzipped or not."""

import csv
import gzip
import itertools
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from fastmetrics.core.errors import InputError

BLANKS = " "
"""As a separator, this stands for any run of spaces and tabs."""
QUOTED_SEPARATORS = ("\t", ";", "|", ",")
"""Those of CSV, whose cells may be quoted. The comma is last, since the others' files may have decimal commas."""
SEPARATORS = (*QUOTED_SEPARATORS, "::", BLANKS)
HEAD_LINES = 1000
HEAD_ROWS = 50
LONGEST_LINE = 2**24


class Row(NamedTuple):
    line: int
    """The number of its last line, from 1."""
    cells: list[str]


def suffix_of(path: Path) -> str:
    """The suffix in lower case, without ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path} as a gzipped file: {error}") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    with opened(path) as stream:
        return [(number, line.strip()) for number, line in enumerate(stream, 1) if not line.isspace()]


class Head:
    """The first lines of a file, in which its header or its layout is looked for."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe or a device, but a table is read more than once; save it to a file")
        self.path = path
        self._lines: list[str] = []
        with opened(path) as stream:
            room = LONGEST_LINE
            while len(self._lines) < HEAD_LINES and (line := stream.readline(room)):
                self._lines.append(line.removesuffix("\n"))
                room -= len(line)
        if any("\0" in line for line in self._lines):
            raise InputError(f"{path} is not UTF-8 text; save it with that encoding")

    @property
    def first_line(self) -> str:
        return next((line.strip() for line in self._lines if line.strip()), "")

    def rows(self, separator: str, *, comments: bool = False) -> list[Row]:
        """The first rows that are not empty, without the empty cells at their ends. `comments` skips # lines."""
        rows = (Row(line, _without_empty_end(cells)) for line, cells in self._split(separator))
        kept = (row for row in rows if row.cells and not (comments and row.cells[0].startswith("#")))
        return list(itertools.islice(kept, HEAD_ROWS))

    def _split(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        for number, line in enumerate(self._lines, 1):
            if separator not in QUOTED_SEPARATORS:
                yield number, line.split(None if separator == BLANKS else separator)
                continue
            try:
                yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:  # a cell too long for a header
                yield number, [line]


def _without_empty_end(cells: list[str]) -> list[str]:
    trimmed = [cell.strip() for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed
