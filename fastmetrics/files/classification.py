"""Class scores and their labels, from arrays or a table."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.files import bundles, class_columns, id_lists, table_files
from fastmetrics.files.bundles import Bundle
from fastmetrics.files.engine import Engine
from fastmetrics.files.tables import Table
from fastmetrics.identifiers import NUMBER
from fastmetrics.messages import counted, some, typed
from fastmetrics.roles import Given, Reading, Role, describes_the_row, find_name, plain_name

TARGET = Role(
    "target",
    (
        "target targets",
        "label labels",
        "y_true y_test",
        "true_label true_class",
        "truth ground_truth gt actual",
        "class",
        "y",
    ),
    of_labels=True,
)
SCORE = Role(
    "score",
    (
        "score scores y_score y_scores",
        "prob probs proba probability probabilities y_prob y_proba y_probs",
        "logit logits",
    ),
    likely=r"(.*_)?(score|prob|proba|probability|logit)(_.*)?|p_[a-z].*|p1?",
    numeric=True,
)
PREDICTION = Role("prediction", (), likely=r"(y_)?(pred|preds|predicted|predictions?|outputs?|hat)(_(label|class))?")


class Scored(NamedTuple):
    scores: NDArray[Any]
    target: NDArray[Any]
    names: list[str] | None = None
    """Of a table's score columns."""


def read_scored(
    path: Path, target_path: Path | None, target_column: str | None, score_columns: list[str], *, binary: bool
) -> Scored:
    """`binary` says whether one score a sample would do."""
    given = {} if target_column is None else {"target": target_column}
    if bundles.is_array_file(path):
        if len(score_columns) > 1:
            raise ValueError(f"the scores of {path} are one array, so give --score-column once")
        return _from_arrays(path, target_path, given | ({"score": score_columns[0]} if score_columns else {}))
    if target_path is not None:
        raise ValueError(f"a second file goes with an array of scores only; {path} must hold its own labels")
    with Engine() as engine:
        cure = "Name them with --target-column and --score-column"
        table = table_files.open_table(engine, path, [TARGET], given, cure)
        return _from_table(table, given, score_columns, binary)


def _cure(role: str, name: str | None) -> str:
    return f"--{role}-column {typed(name)}"


def _from_arrays(path: Path, target_path: Path | None, given: Given) -> Scored:
    bundle = Bundle.open(path)
    if len(bundle.names) == 1 and target_path is None:
        raise ValueError(f"{path} holds no labels; give their file after it")
    roles = [SCORE] if target_path else [SCORE, TARGET]
    reading = Reading(bundle, roles, given, _cure, {"score": 0} if len(bundle.names) == 1 else None)
    _take_lone_prediction(reading, [field for field in reading.unused if bundle.is_numeric(field)])
    reading.require(*(role.name for role in roles))
    scores = bundle[reading.found["score"]]
    reading.report(bundles.described(scores))
    target = id_lists.read_labels(target_path, TARGET) if target_path else np.asarray(bundle[reading.found["target"]])
    if target.dtype.kind in "OU" and all(NUMBER.fullmatch(str(label)) for label in np.unique(target.astype(str))):
        target = np.strings.replace(target.astype(str), ",", ".").astype(np.float64)
    if target.ndim == 2 and len(target) == 1 and target.size in scores.shape:  # MATLAB's row vector
        target = target[0]
    return Scored(bundles.with_rows(scores, len(target), "the scores") if target.ndim == 1 else scores, target)


def _from_table(table: Table, given: Given, score_columns: list[str], binary: bool) -> Scored:
    reading = Reading(table, [TARGET], given, _cure)
    reading.require("target")
    label_column = reading.found["target"]
    for column in reading.unused:
        if describes_the_row(table.names[column]) and table.types[column] == "VARCHAR":
            is_summary = f"lower({table.id_text(column)}) IN ('total', 'totals', 'sum', 'mean', 'average')"
            table.refuse(is_summary, "each row must be a sample; take out the one that sums up the others")
    labels, codes = np.unique(table.texts(label_column).astype(str), return_inverse=True)
    if score_columns:
        columns = [column for name in score_columns for column in _named(reading, name)]
        classes = class_columns.as_listed(table, columns, labels.tolist())
    else:
        classes = _find_scores(table, reading, labels.tolist(), binary)
    for number, column in enumerate(classes.columns):
        reading.assign(f"class {number}" if len(classes.columns) > 1 else "score", column)
    if classes.of_labels is not None:
        target = np.array(classes.of_labels)[codes]
    elif len(classes.columns) > 1 or table.is_numeric(label_column):
        target = table.numbers([label_column])[:, 0]
    else:
        target = labels[codes]
    scores = table.numbers(classes.columns)
    reading.report(counted(len(scores), "row"))
    return Scored(scores, target, [table.names[column] for column in classes.columns])


def _find_scores(table: Table, reading: Reading, labels: list[str], binary: bool) -> class_columns.Classes:
    free = [column for column in reading.unused if not PREDICTION.candidates([table.names[column]])]
    classes = class_columns.find(table, free, labels)
    if classes is not None:
        rivals = SCORE.candidates(table.names, [*classes.columns, *reading.found.values()])
        if binary and len(classes.columns) == 2 and rivals:
            raise ValueError(
                f"{table.source} has {table.names[rivals[0]]!r} as well as a column for each class; pass "
                f"{_cure('score', table.names[rivals[0]])}, or {class_columns.listing(table, classes.columns)}"
            )
        return classes
    numeric = class_columns.numeric(table, reading.unused)
    if binary:
        scored = Reading(table, [TARGET, SCORE], {"target": table.names[reading.found["target"]]}, _cure)
        _take_lone_prediction(scored, numeric)
        if "score" in scored.found:
            return class_columns.Classes([scored.found["score"]])
    if not numeric:
        raise ValueError(f"{table.source} has no column of scores; it has: {some(table.names)}")
    names = set(map(plain_name, table.names))
    strays = [label for label in labels if plain_name(label) not in names]
    if len(strays) < len(labels) and strays:
        raise ValueError(f"{table.source} has a column for other labels, but none for {strays[0]!r}")
    raise ValueError(
        f"no name in {table.source} says which columns hold the scores; its columns of numbers are "
        f"{some([table.names[column] for column in numeric])}. Name {'the one, or ' * binary}one for each class in "
        f"order, with --score-column; for all of those, pass {class_columns.listing(table, numeric)}"
    )


def _take_lone_prediction(reading: Reading, numeric: list[int]) -> None:
    """A name such as y_pred may be of scores or of predicted labels, so it counts only if nothing else could."""
    if reading.is_open("score") and len(numeric) == 1 and PREDICTION.candidates([reading.fields.names[numeric[0]]]):
        reading.assign("score", numeric[0])


def _named(reading: Reading, name: str) -> list[int]:
    """One column, or all from FIRST..LAST."""
    first, dots, last = name.partition("..")
    if not dots or name in reading.fields.names or not find_name(reading.fields.names, last):
        return [reading.named(name)]
    if not (columns := list(range(reading.named(first), reading.named(last) + 1))):
        raise ValueError(f"{last!r} comes before {first!r} in {reading.fields.source}")
    return columns
