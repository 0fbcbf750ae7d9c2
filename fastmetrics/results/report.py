"""What a result shows of itself: the same tables in a terminal and in a notebook. Users' names stay text in both."""

import html
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core.options import PathLike
from fastmetrics.io import storage
from fastmetrics.io.escaping import printable

COLUMN_GAP = "   "
BOLD = "\x1b[1m{}\x1b[0m"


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
    """Rich's own tables take a millisecond a row. The rule is ASCII, so that a result prints in every encoding."""
    from rich.cells import cell_len

    rows = [[Bold(_cell(title)) for title in grid.header], *map(list, grid.rows)]
    texts = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip_longest(*texts, fillvalue="")]

    def padded(column: int, value: Any, text: str) -> str:
        padding = " " * (widths[column] - cell_len(text))
        shown = BOLD.format(text) if styled and isinstance(value, Bold) else text
        return padding + shown if column else shown + padding

    header, *body = (
        COLUMN_GAP.join(map(padded, range(len(row)), row, own)).rstrip() for row, own in zip(rows, texts, strict=True)
    )
    rule = "-" * (sum(widths) + len(COLUMN_GAP) * (len(widths) - 1))
    return "\n".join([header, rule, *body])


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
