"""Files with one label for each row of something: ids, cameras and groups."""

import itertools
import json
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted
from fastmetrics.io import bundles, frames, storage, table_files, text
from fastmetrics.io.engine import ODD_SPACES, UNSEEN, Engine
from fastmetrics.io.roles import Reading, Role, report
from fastmetrics.io.tables import Table

ROW = Role("row", ("row row_number", "index idx", "remap_id"), likely=r"(user|item)_(idx|index|row)|code", numeric=True)

_PATH_AND_ID = re.compile(r"(?i)(?P<path>.+\.(?:jpe?g|png|bmp|webp|tiff?|gif|ppm))[ \t]+(?P<id>-?\w+)")
"""As in MSMT17's lists, and ImageNet's."""
_PART_OF_A_LINE = {"images": "path", "ids": "id", "target": "id"}


def read_labels(path: Path, role: Role) -> NDArray[Any]:
    """An array, a JSON list or dict, a table whose header has the `role`, or else one label a line."""
    if bundles.is_array_file(path):
        return np.asarray(bundles.read_only_array(path))
    if text.suffix_of(path) == ".json":
        return _from_json(path)
    with Engine() as engine:
        table = table_files.open_typed(engine, path)
        if table is None and path.is_file():
            table = _with_header(engine, text.Head(path), role)
        if table is not None:
            return _from_table(table, role)
    labels = [_label(line) for _, line in text.read_lines(path)]
    labels = [label for label in labels if label]
    if len(labels) == 1 and re.fullmatch(r"-?[0-9]+(?:\s*,\s*-?[0-9]+){2,}", labels[0]):
        labels = [label.strip() for label in labels[0].split(",")]
    if all(pairs := [_PATH_AND_ID.fullmatch(label) for label in labels]) and role.name in _PART_OF_A_LINE:
        report(path, counted(len(labels), "line"), "each is an image's path and its id")
        return np.array([pair[_PART_OF_A_LINE[role.name]] for pair in pairs if pair], object)
    _refuse_columns(path, labels, role)
    report(path, counted(len(labels), "line"), f"each is one {role.name}")
    return np.array(labels, object)


def from_mapping(mapping: Mapping[Any, Any], name: str) -> NDArray[Any]:
    """From ``{id: row}`` or ``{row: id}``, whichever side counts from 0."""
    keys, values = frames.id_array(mapping.keys()), frames.id_array(mapping.values())
    readings = [
        ids[np.argsort(order)] for ids, rows in ((keys, values), (values, keys)) if (order := _rows(rows)) is not None
    ]
    if not readings:
        raise InputError(f"{name} must map ids to the row numbers 0 to {len(keys) - 1:,}, or those to ids")
    if not np.array_equal(readings[0].astype(str), readings[-1].astype(str)):
        raise InputError(f"either the keys or the values of {name} could be the row numbers; list the id of each row")
    return readings[0]


def _rows(values: NDArray[Any]) -> NDArray[np.int64] | None:
    """`values` as integers, if they are 0, 1, 2, ... in some order."""
    spelled = values.astype(str)
    is_permutation = np.array_equal(np.sort(spelled), np.sort(np.arange(len(values)).astype(str)))
    return spelled.astype(np.int64) if is_permutation else None


def _from_json(path: Path) -> NDArray[Any]:
    with text.opened(path) as stream:
        content = stream.read()
    with storage.reading(path, "JSON"):
        stored = json.loads(content)
    if not isinstance(stored, list | dict):
        raise InputError(f"{path} must hold a list of ids, or an object between ids and row numbers")
    labels = from_mapping(stored, str(path)) if isinstance(stored, dict) else frames.id_array(stored)
    report(path, counted(len(labels), "id"))
    return labels


def _with_header(engine: Engine, head: text.Head, role: Role) -> Table | None:
    """A label may be a word such as "id", so a header of one name counts only at the top, or below a title."""

    def is_header(names: list[str]) -> bool:
        return bool(role.candidates(names)) and (len(names) > 1 or names[0] in tops)

    rows = head.rows(text.QUOTED_SEPARATORS[0])
    tops = [re.sub(r'^"|"$', "", row.cells[0]) for row in rows[:1]]
    tops += [row.cells[0] for above, row in itertools.pairwise(rows[:3]) if " " in above.cells[0]]
    tops += [top.rstrip(",;|") for top in tops]
    return table_files.open_with_header(engine, head, is_header)


def _from_table(table: Table, role: Role) -> NDArray[Any]:
    if len(table.names) == 1:
        reading = Reading(table, [role], {}, None, {role.name: 0})
    else:
        reading = Reading(table, [role, ROW], {}, None)
    reading.require(role.name)
    labels = table.texts(reading.found[role.name])
    if ROW.name in reading.found:
        labels = labels[np.argsort(_row_numbers(table, reading.found[ROW.name]))]
    elif role.name in {"user", "item"}:
        reading.refuse_unused({ROW.name: "if it numbers the rows"}, lambda column: _renumbers(table, column))
    reading.report(counted(len(labels), "row"))
    return labels


def _row_numbers(table: Table, column: int) -> NDArray[Any]:
    numbers = table.numbers([column])[:, 0]
    if not (np.diff(numbers) > 0).all() and not np.array_equal(np.sort(numbers), np.arange(len(numbers))):
        raise InputError(
            f"column {table.names[column]!r} of {table.source} does not number the rows from 0; "
            "if the rows are already in order, remove that column"
        )
    return numbers


def _renumbers(table: Table, column: int) -> bool:
    """Whether a column counts the rows from 0, but not in the order of the file."""
    if table.ranges([column]).get(column) != (0, table.ask(f"SELECT count(*) - 1 FROM {table.cells}")[0]):
        return False
    return not (np.diff(table.numbers([column])[:, 0]) > 0).all()


def _label(line: str) -> str:
    """As a spreadsheet saves one column, a cell may be quoted, and have empty ones after it."""
    cell = re.sub(f"[{UNSEEN}]", "", unicodedata.normalize("NFC", line))
    cell = re.sub(f"[{ODD_SPACES}]", " ", cell).rstrip(",;\t ")
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def _refuse_columns(path: Path, labels: list[str], role: Role) -> None:
    """Lines such as "0001.jpg,3" all differ, and would pass for labels that never match."""
    separators = r"[\t,;| ]" if role.name == "cams" else r"\t|[,;|][0-9]+$|^[0-9]+[,;|]"
    if len(set(labels)) == len(labels) > 1 and all(re.search(separators, label) for label in labels[1:]):
        raise InputError(
            f"{path} looks like a table, since it has lines such as {labels[-1]!r}; "
            f"give it a header with a column named {role.usual[0].split()[0]}, or keep only that column"
        )
