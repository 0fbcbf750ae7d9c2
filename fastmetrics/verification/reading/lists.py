"""One file that lists pairs, with their labels or their scores or both."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import checks
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import counted, some
from fastmetrics.io import bundles, table_files, text
from fastmetrics.io.engine import Engine
from fastmetrics.io.roles import Given, Reading, Role, describes_the_row, keeping, report
from fastmetrics.io.tables import Kind, Table
from fastmetrics.io.text import Head
from fastmetrics.verification.reading import layouts

_SAMPLES = "id|image|img|file|path|name|template|utt|utterance|wav|sample|face"
ROLES = {
    "first": Role("first", ("first", "enrol enroll enrollment", "left", "modelid"), likely=f"({_SAMPLES})_?(1|a)"),
    "second": Role("second", ("second", "test", "right", "segmentid"), likely=f"({_SAMPLES})_?(2|b)"),
    "label": Role("label", ("label labels", "same is_same", "target targettype", "genuine", "match", "key", "y_true")),
    "score": Role("score", ("score scores", "similarity sim", "llr", "cosine"), likely=r"\(unnamed\)|unnamed|arr_0"),
    "fold": Role("fold", ("fold folds",), of_labels=True),
}
_LFW_COUNTS = re.compile(r"(?:([0-9]+) )?([0-9]+)|name imagenum1 imagenum2")
_LFW_PAIR = re.compile(r"(\S*[^\s0-9]\S*) ([0-9]+)(?: (\S+))? ([0-9]+)")


class Listed(NamedTuple):
    """Any part may be missing."""

    source: str
    names: NDArray[Any] | None = None
    ends: NDArray[np.int32] | None = None
    """pairs x 1 or 2, as places among the `names`."""
    words: list[str] | None = None
    labels: NDArray[Any] | None = None
    """As places among the `words`."""
    scores: NDArray[Any] | None = None
    folds: Any = None
    has_stems: bool = False
    """Whether the names are those of image files, without their folders and extensions."""

    def shown(self, pair: int) -> str:
        assert self.names is not None and self.ends is not None
        return repr(" ".join(self.names[self.ends[pair]]))


def read_list(path: Path, needed: Collection[str], given: Given, keyword: str, threads: int | None) -> Listed:
    """`keyword` is the one by which the user has `given` the columns."""
    checks.keys(given, f"`{keyword}`", ROLES)

    def fix(role: str, name: Any) -> Fix:
        return Fix(**{keyword: {role: name}})

    with keeping(**{keyword: given}):
        if bundles.is_array_file(path):
            return _of_arrays(Reading(bundles.Bundle.open(path), ROLES.values(), given, fix), needed)
        if text.suffix_of(path) not in table_files.PARQUET_SUFFIXES and not given and (lfw := _of_lfw(Head(path))):
            return lfw
        with Engine(threads) as engine:
            table, positions = _open(engine, path, needed, given, keyword)
            reading = Reading(table, ROLES.values(), given, fix, positions)
            reading.require(*needed)
            if "second" in reading.found:
                reading.require("first")
            if positions is None and "score" in needed:
                _refuse_unused_names(reading, table)
            return _of_table(table, reading)


def _open(engine: Engine, path: Path, needed: Collection[str], given: Given, keyword: str) -> tuple[Table, Any]:
    """With the place of each role, if there is no header."""
    if table := table_files.open_typed(engine, path):
        return table, None
    head = Head(path)
    if given and all(name is None or str(name).isdecimal() for name in given.values()):
        return table_files.open_by_position(engine, head), {}
    of_a_whole_header = [ROLES[role] for role in dict.fromkeys(["first", "second", *needed])]
    if table := table_files.open_with_header(
        engine, head, lambda names: table_files.has_roles(names, of_a_whole_header, given)
    ):
        return table, None
    if not given and (found := layouts.open_layout(engine, head, needed, keyword)):
        return found[0], found[1].roles
    roles = [ROLES[role] for role in needed]

    def is_header(names: list[str]) -> bool:  # a row of data may have the label "target"
        others = [role for role in ROLES.values() if role not in roles]
        has_more = len(roles) > 1 or len(names) == 1 or any(role.candidates(names) for role in others)
        return table_files.has_roles(names, roles, given) and (has_more or bool(given) or "score" in needed)

    if table := table_files.open_with_header(engine, head, is_header):
        return table, None
    lines = [f"'{each.line}'" for each in layouts.LAYOUTS if set(needed) <= each.roles.keys()]
    advice = f"Without a header, every line must be one of {', '.join(lines)}, with labels such as 1 and 0"
    error = table_files.no_header_error(head, roles, given, advice)
    raise error.offering(
        Fix("to name the columns, or give their places from 1", **{keyword: dict.fromkeys(needed, ...)})
    )


def _refuse_unused_names(reading: Reading, table: Table) -> None:
    """Scores without names pair by their position, which names that were passed over could contradict."""
    if "label" not in reading.found:
        reading.refuse_unused(
            {"first": "if it names one end of each pair"}, lambda column: not describes_the_row(table.names[column])
        )


def _of_table(table: Table, reading: Reading) -> Listed:
    engine = table.engine
    columns: dict[str, tuple[int, Kind]] = {
        f"the_{role}": (column, "number" if role == "score" else "text") for role, column in reading.found.items()
    }
    taken = table.take(columns)

    def coded(*roles: str) -> tuple[Any, Any]:
        """The distinct texts of some columns, and each cell's place among those."""
        if not (present := [f"the_{role}" for role in roles if role in reading.found]):
            return None, None
        distinct = " UNION ".join(f"SELECT DISTINCT {column} FROM {taken.rows}" for column in present)
        kind = engine.create("TYPE", f"ENUM (FROM ({distinct}) ORDER BY 1)")
        (texts,) = engine.arrays(f"SELECT unnest(enum_range(NULL::{kind}))")
        codes = ", ".join(f"enum_code({column}::{kind})::INTEGER AS {column}" for column in present)
        return texts.astype(str), np.column_stack(engine.arrays(f"SELECT {codes} FROM {taken.rows}"))

    words, labels = coded("label")
    _, folds = coded("fold")
    scores = engine.arrays(f"SELECT the_score FROM {taken.rows}")[0] if "score" in reading.found else None
    reading.report(counted(taken.size, "pair"))
    listed = Listed(
        table.source, *coded("first", "second"), scores=scores, folds=None if folds is None else folds[:, 0]
    )
    return listed if words is None else listed._replace(words=words.tolist(), labels=labels[:, 0])


def _of_arrays(reading: Reading, needed: Collection[str]) -> Listed:
    reading.require(*needed)
    found = {role: np.asarray(bundles.bundle_of(reading)[field]).squeeze() for role, field in reading.found.items()}
    shapes = {array.shape for array in found.values()}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
        described = some([f"{role} {array.shape}" for role, array in found.items()])
        raise InputError(f"each array of {reading.fields.source} must have one value a pair, but it has: {described}")
    listed = Listed(reading.fields.source, scores=found.get("score"), folds=found.get("fold"))
    if "label" in found:
        words, labels = np.unique(found["label"], return_inverse=True)
        listed = listed._replace(words=words.astype(str).tolist(), labels=labels)
    if "first" in found:
        ends = np.column_stack([found[role] for role in ("first", "second") if role in found])
        names, codes = np.unique(ends, return_inverse=True)
        listed = listed._replace(names=names.astype(str), ends=codes.astype(np.int32))
    reading.report(counted(shape[0], "pair"))
    return listed


def _of_lfw(head: Head) -> Listed | None:
    """None unless it starts as LFW's lists do: with the number of folds and of pairs, and then a pair of images."""
    start = [_spaced(" ".join(row.cells)) for row in head.rows(text.BLANKS)]
    start = [line for line in start if line]
    if len(start) < 2 or not (counts := _LFW_COUNTS.fullmatch(start[0].lower())) or not _LFW_PAIR.fullmatch(start[1]):
        return None
    lines = [(number, _spaced(line)) for number, line in text.read_lines(head.path)]
    images, labels = [], []
    for number, line in [each for each in lines if each[1]][1:]:
        if not (pair := _LFW_PAIR.fullmatch(line)):
            raise InputError(f"line {number} of {head.path} is {line[:80]!r}, and not 'name 1 4' or 'name 1 other 3'")
        images.append((f"{pair[1]}_{int(pair[2]):04}", f"{pair[3] or pair[1]}_{int(pair[4]):04}"))
        labels.append(int(pair[3] is None))
    folds = int(counts[1] or 1)
    if counts[2] and len(labels) != (promised := 2 * folds * int(counts[2])):
        raise InputError(
            f"the first line of {head.path} says that it has {promised:,} pairs, but it has {len(labels):,}"
        )
    names, ends = np.unique(images, return_inverse=True)
    report(head.path, f"LFW's layout, {counted(len(labels), 'pair')}", counted(folds, "fold") if folds > 1 else "")
    labelled = ["0", "1"], np.array(labels)
    return Listed(str(head.path), names, ends.astype(np.int32), *labelled, None, folds if folds > 1 else None, True)


def _spaced(line: str) -> str:
    return " ".join(re.sub(r'[,;|"]', " ", line).split())
