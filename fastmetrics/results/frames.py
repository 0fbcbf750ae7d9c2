"""Rows of values, as a pandas frame or a CSV file."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmetrics.core.arrays import is_pandas_index
from fastmetrics.core.extras import require
from fastmetrics.io import storage
from fastmetrics.io.escaping import spreadsheet_text

if TYPE_CHECKING:
    from pandas import DataFrame


class Rows(NamedTuple):
    columns: Mapping[str, Any]
    noun: str | None = None
    """What a row stands for."""
    names: Any = None
    """Of the rows. Without them, the rows are numbered."""

    def to_frame(self) -> "DataFrame":
        pandas = require("pandas", "pandas", "to_frame")
        if is_pandas_index(self.names):
            return pandas.DataFrame(self.columns, self.names)
        return pandas.DataFrame(self.columns, self.names).rename_axis(self.noun)


def write_csv(path: Path, columns: Mapping[str, Any]) -> None:
    """Numbers keep all their digits, and NaN is an empty cell."""
    with storage.whole_file(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="")
        writer = csv.writer(text, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(map(spreadsheet_text, columns))
        cells = (map(_csv_cell, np.asarray(values).ravel().tolist()) for values in columns.values())
        writer.writerows(zip(*cells, strict=True))
        text.detach()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str | bytes):
        return spreadsheet_text(value if isinstance(value, str) else value.decode(errors="backslashreplace"))
    return "" if isinstance(value, float) and math.isnan(value) else value
