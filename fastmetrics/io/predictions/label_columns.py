"""What the readers of a classifier's table share: the options that describe it, and how labels are spelled."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.identifiers import MISSING_WORDS, NUMBER, as_number
from fastmetrics.io import frames, table_files
from fastmetrics.io.engine import FALSE_WORDS, TRUE_WORDS, Engine
from fastmetrics.io.roles import Given, Name, Role
from fastmetrics.io.tables import Table
from fastmetrics.io.text import Head

PREDICTION = Role("prediction", (), likely=r"(y_)?(pred|preds|predicted|predictions?|outputs?|hat)(_(label|class))?")
PREDICTED = replace(PREDICTION, name="pred")
TRUTH_VALUES = dict.fromkeys(TRUE_WORDS, "1") | dict.fromkeys(FALSE_WORDS, "0")
TOTAL_WORDS = "total", "totals", "sum", "mean", "average"
BY_PLACE = "column "
"""Starts the name of a column without a header, since a bare number would pass for a class."""


@dataclass(frozen=True)
class TableOptions:
    given: Given = field(default_factory=dict)
    score_columns: list[str] = field(default_factory=list)
    positive: str | None = None
    header: bool = True
    as_given: bool = False

    def open(self, engine: Engine, path: Path | ArrayLike, target: Role, naming: Fix) -> tuple[Table, "TableOptions"]:
        """And these options, with the names that the columns then have. `naming` names the columns that are needed."""
        if not isinstance(path, Path):
            return _open_frame(engine, path), self
        if self.header:
            by_place = Fix("with their places, counting from 1, if there is no header", header=False, **naming.keywords)
            table = table_files.open_table(engine, path, [target], self.given, naming, by_place)
            scores = [name for name in table.names if NUMBER.fullmatch(name) and "." in as_number(name)]
            if scores and not self.given:
                raise InputError(
                    f"{path} has {scores[0]} where a header would have the names of its columns", by_place, naming
                )
            return table, self
        if table_files.open_typed(engine, path) or table_files.open_with_header(
            engine, Head(path), lambda names: _is_header(names, target)
        ):
            raise InputError(f"{path} has names for its columns", Fix("to use them", header=True))
        given = {role: name and _by_place(name) for role, name in self.given.items()}
        renamed = replace(self, given=given, score_columns=list(map(_by_place, self.score_columns)))
        return table_files.open_by_position(engine, Head(path), BY_PLACE), renamed

    def refuse_a_row_of_totals(self, targets: NDArray[np.str_], source: object) -> None:
        """A class may have such a name too, but then it is not on the last row alone."""
        last = str(targets[-1]) if len(targets) else ""
        if last.lower() in TOTAL_WORDS and np.count_nonzero(targets == last) == 1 and not self.as_given:
            raise InputError(
                f"the last row of {source} has the label {last!r}. If it sums up the other rows, take it out",
                Fix("if it is a sample", as_given=True),
            )

    def refuse_missing(self, labels: list[str], source: object) -> None:
        """Among words, "None" is a usual class."""
        others = [label for label in labels if label not in MISSING_WORDS]
        may_be_none = not all(map(NUMBER.fullmatch, others))
        missing = [label for label in labels if label in MISSING_WORDS and not (label == "None" and may_be_none)]
        if missing and not self.as_given:
            raise InputError(
                f"{source} has the label {missing[0]!r}, which stands for a missing value. Leave those rows out",
                Fix("if it is a real class", as_given=True),
            )


def spelled_label(label: str) -> str:
    """1, 1.0 and True are one label."""
    plain = unicodedata.normalize("NFKC", label).replace("\N{MINUS SIGN}", "-")
    return as_number(plain if NUMBER.fullmatch(plain) else TRUTH_VALUES.get(label.lower(), label))


def column_fix(role: str, name: Name) -> Fix:
    return Fix(**{f"{role}_column": name})


def _open_frame(engine: Engine, frame: ArrayLike) -> Table:
    if isinstance(frame, Mapping):
        return frames.open_columns(engine, "the table", frame)
    if not arrays.is_frame(frame):
        raise InputTypeError(f"the table must be a path, or a frame with named columns, not a {type(frame).__name__}")
    return frames.open_frame(engine, "the table", frame)


def _is_header(names: list[str], target: Role) -> bool:
    """A label may be a word such as "target", but then its row has a score too."""
    return (
        bool(target.candidates(names)) and not any(map(NUMBER.fullmatch, names)) and len(set(names)) == len(names) > 1
    )


def _by_place(name: str) -> str:
    return re.sub(r"^[0-9]+(?=$|\.\.)|(?<=\.\.)[0-9]+$", rf"{BY_PLACE}\g<0>", name.strip())
