"""Class scores and their labels."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics import storage
from fastmetrics.files.tables import Table, plain_name

TARGET_NAMES = ("target", "label", "labels", "y_true", "true_label", "truth", "class", "y")
BINARY_NAMES = ("score", "scores", "y_score", "prob", "probability", "logit")
ROW_NAMES = {
    "",
    "unnamed0",
    "id",
    "index",
    "name",
    "file",
    "filename",
    "path",
    "image",
    "sample",
    "imageid",
    "sampleid",
}
NUMBERED = re.compile(r"(?:score|prob|proba|probability|logit|class|c|p|s)?(\d+)")


class Scored(NamedTuple):
    scores: NDArray[Any]
    target: NDArray[Any]
    names: list[str] | None = None
    """Of a table's score columns."""


def read_scored(path: Path, target_path: Path | None, target_column: str | None, score_columns: list[str]) -> Scored:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        if target_path is None:
            raise ValueError(f"{path} holds no labels; give their .npy file after it")
        return Scored(storage.read_array(path), storage.read_array(target_path))
    if target_path is not None:
        raise ValueError(f"a second file goes with .npy scores only; {path} must hold its own labels")
    if suffix == ".npz":
        found = storage.read_archive(path, ["scores"], TARGET_NAMES)
        if len(found) < 2:
            raise ValueError(f"{path} has no array named target or labels")
        return Scored(*list(found.values())[:2])  # type: ignore[arg-type]

    table = Table.read(path)
    required = {"the labels": (target_column,) if target_column else TARGET_NAMES}
    required |= {f"score {number}": (name,) for number, name in enumerate(score_columns)}
    label_column, *columns = table.find_header(required, "Name them with --target-column and --score-column").values()
    columns = columns or _score_columns(table, label_column)
    names = [table.header[column] for column in columns]
    scores = np.column_stack([table.numbers(column) for column in columns])
    return Scored(scores, _labels(table, label_column, names), names)


def _score_columns(table: Table, label_column: int) -> list[int]:
    """One named for a binary score; else those with numbered names; else all that do not name the row."""
    if (binary := table.column(BINARY_NAMES)) is not None:
        return [binary]
    others = {column: plain_name(name) for column, name in enumerate(table.header) if column != label_column}
    numbered = sorted((int(found[1]), column) for column, name in others.items() if (found := NUMBERED.fullmatch(name)))
    if numbered and [number for number, _ in numbered] != list(range(len(numbered))):
        raise ValueError(
            f"the numbered score columns of {table.path} do not count from 0; list them with --score-column"
        )
    columns = [column for _, column in numbered] or [column for column, name in others.items() if name not in ROW_NAMES]
    if not columns:
        raise ValueError(f"{table.path} has no column of scores")
    return columns


def _labels(table: Table, column: int, names: list[str]) -> NDArray[Any]:
    """Labels are the names of score columns, or else class numbers."""
    distinct, codes = table.codes(column)
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    if len(numbers) == len(names) > 1 and all(label.casefold() in numbers for label in distinct):
        return np.array([numbers[label.casefold()] for label in distinct])[codes]
    return table.numbers(column)
