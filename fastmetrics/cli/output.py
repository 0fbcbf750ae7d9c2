"""Printing results, and writing per-row values."""

import csv
import io
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.cli import launch
from fastmetrics.io import storage
from fastmetrics.io.escaping import printable, spreadsheet_text
from fastmetrics.results.result import Result

UNWRAPPED = 10_000
"""Wide enough that no number is ever cut to fit a terminal."""


class Bold(str):
    """A cell of a table."""


@contextmanager
def before_printing(print_result: Callable[[], None]) -> Iterator[None]:
    """For writing a command's files. The result is printed after them, even if one cannot be written."""
    try:
        yield
    except OSError:
        print_result()
        raise
    print_result()


def print_json(value: Result | Mapping[str, Any]) -> None:
    print(json.dumps(value.to_dict() if isinstance(value, Result) else value, allow_nan=False))


def print_markdown(text: str) -> None:
    """Where the output's encoding lacks a character, Markdown can name it by its number."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "xmlcharrefreplace").decode(encoding))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="right" if number else "left")
    for row in rows:
        table.add_row(*(Text(_cell(value), "bold" if isinstance(value, Bold) else "") for value in row))
    Console(width=UNWRAPPED).print(table)


def print_values(values: Mapping[str, Any]) -> None:
    print_table(("metric", "value"), values.items())


def titled(result: Result, *left_out: str) -> dict[str, float]:
    """A result's headline values by their titles."""
    return {each.title: float(each.value) for each in result.headlines() if each.metric not in left_out}


def note(message: str) -> None:
    say(f"note: {message}")


def note_ties(who: str, ties: str) -> None:
    how = "are averaged over all orders of tied scores" if ties == "average" else "depend on the order of tied scores"
    note(f"the values of {who} {how}; --ties pessimistic and --ties optimistic give the bounds")


def say(line: str) -> None:
    if launch.team().is_main:
        print(printable(line), file=sys.stderr)


def write_csv(path: Path, columns: Mapping[str, Any]) -> None:
    """Numbers keep all their digits, and NaN is an empty cell."""
    with storage.whole_file(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="")
        writer = csv.writer(text, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(spreadsheet_text, columns))
        writer.writerows(
            zip(*(map(_csv_cell, np.asarray(values).ravel().tolist()) for values in columns.values()), strict=True)
        )
        text.detach()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.6f}"
    return f"{value:,}" if isinstance(value, int | np.integer) else printable(str(value))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str | bytes):
        return spreadsheet_text(value if isinstance(value, str) else value.decode(errors="backslashreplace"))
    return "" if isinstance(value, float) and math.isnan(value) else value
