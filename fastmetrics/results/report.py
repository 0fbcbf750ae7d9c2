"""What a result shows of itself: the same tables in a terminal and in a notebook. Users' names stay text in both."""

import html
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core.options import PathLike
from fastmetrics.io import storage
from fastmetrics.io.escaping import printable

UNWRAPPED = 10_000
"""Wide enough that no number is ever cut to fit a terminal."""
RULED_HEADER = "    \n    \n -- \n    \n    \n    \n    \n    \n"
"""Rich's description of a table's lines. They are ASCII, so that a result prints in every encoding."""


class Bold(str):
    """A cell of a table."""


class Grid(NamedTuple):
    """A table to show. The first column names the rows."""

    header: Sequence[str]
    rows: Iterable[Sequence[Any]]

    @classmethod
    def of_values(cls, values: Mapping[str, Any]) -> "Grid":
        return cls(("metric", "value"), values.items())


Report = list[Grid | str]
"""Tables and lines of text."""


class Printable:
    """Prints as the command's table, shows as HTML in a notebook, and saves as the command's JSON."""

    def report(self) -> Report:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_json(self) -> str:
        """What the command prints with ``--json``."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def save(self, path: PathLike) -> None:
        """Write `to_json` to a file, whole or not at all. `fm.load_result` reads one model's result again."""
        with storage.whole_file(path) as stream:
            stream.write(f"{self.to_json()}\n".encode())

    def __repr__(self) -> str:
        return as_text(self.report())

    def _repr_html_(self) -> str:
        return as_html(self.report())


def as_text(report: Report, *, styled: bool = False) -> str:
    """`styled` is for a terminal, which can show bold text."""
    return "\n\n".join(_text_table(part, styled) if isinstance(part, Grid) else printable(part) for part in report)


def as_html(report: Report) -> str:
    parts = (_html_table(part) if isinstance(part, Grid) else f"<p>{_html_cell(part)}</p>" for part in report)
    # These classes keep a notebook from reading the text between two dollar signs as a formula.
    return f'<div class="fastmetrics tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _text_table(grid: Grid, styled: bool) -> str:
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=Box(RULED_HEADER, ascii=True), show_edge=False, pad_edge=False)
    for number, title in enumerate(grid.header):
        table.add_column(Text(_cell(title)), justify="right" if number else "left")
    for row in grid.rows:
        table.add_row(*(Text(_cell(value), "bold" if isinstance(value, Bold) else "") for value in row))
    text = io.StringIO()
    console = Console(file=text, width=UNWRAPPED, force_terminal=styled, force_jupyter=False, legacy_windows=False)
    console.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _html_table(grid: Grid) -> str:
    header = "".join(f"<th>{_html_cell(title)}</th>" for title in grid.header)
    rows = ("".join(f"<td>{_html_cell(value)}</td>" for value in row) for row in grid.rows)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def _html_cell(value: Any) -> str:
    text = html.escape(_cell(value))
    return f"<b>{text}</b>" if isinstance(value, Bold) else text


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:.6f}"
    return f"{value:,}" if isinstance(value, int | np.integer) else printable(str(value))
