"""A classifier's table: true labels, with predicted labels, scores or both."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import NUMBER
from fastmetrics.core.messages import counted, some
from fastmetrics.io.engine import Engine
from fastmetrics.io.predictions import class_columns, confidences, side_columns
from fastmetrics.io.predictions.label_columns import PREDICTED, TableOptions, column_fix, spelled_label
from fastmetrics.io.predictions.scores import (
    TARGET,
    NoScoresError,
    assign_scores,
    find_scores,
    named_columns,
    refuse_totals,
    require_score_of_positive,
)
from fastmetrics.io.roles import Given, Reading, find_name
from fastmetrics.io.tables import Table

MOST_LABELS_IN_A_FIX = 8


class Predictions(NamedTuple):
    names: list[str]
    """Of the classes."""
    target: Ints
    pred: Ints | None
    scores: Floats | None
    """samples x classes; or, of two classes, one column for the second."""
    confidence: Floats | None
    weights: Floats | None
    slices: dict[str, NDArray[Any]]


def read_predictions(
    path: Path | ArrayLike, options: TableOptions, match_case: bool | None, renamed: Mapping[str, str], by: list[str]
) -> Predictions:
    """`renamed` has the true label that some predicted ones stand for."""
    with Engine() as engine:
        table, options = options.open(engine, path, TARGET, Fix("to name the labels' column", target_column=...))
        positive = options.positive
        reading = _with_roles(table, options.given, options.score_columns)
        refuse_totals(table, reading.unused)
        sides = [table.texts(reading.found[role]).astype(str) for role in ("target", "pred") if role in reading.found]
        options.refuse_a_row_of_totals(sides[0], table.source)
        if renamed:
            reading.require("pred")
            sides[1] = _renamed(sides[1], renamed)
        labels, codes = _labels(table, sides, match_case, options)
        weights = side_columns.numbers_in(table, side_columns.weight_field(reading, options, labels))
        if named := options.given.get("confidence"):
            reading.require("pred")
            reading.assign("confidence", reading.named(named))
        slices = {name: table.texts(column) for name, column in side_columns.slice_columns(reading, by).items()}
        classes = _score_columns(table, reading, labels, codes[-1], options.score_columns, positive)
        columns = classes.columns if classes else []
        assign_scores(reading, columns)
        names, of_labels = _classes(table, labels, classes, positive)
        confidence = side_columns.numbers_in(table, reading.found.get("confidence"))
        if not columns and "confidence" not in options.given:
            confidence = side_columns.usual_confidence(table, reading, len(names))
        reading.report(counted(len(codes[0]), "row"))
        scores = table.numbers(columns) if columns else None
    target, *pred = (np.take(of_labels, side) for side in codes)
    return Predictions(names, target, pred[0] if pred else None, scores, confidence, weights, slices)


def _with_roles(table: Table, given: Given, score_columns: list[str]) -> Reading:
    """A column called y_pred holds scores if it has fractions, or is named as such."""
    reading = Reading(table, [TARGET, PREDICTED], given, column_fix)
    reading.require("target")
    column = reading.found.get("pred")
    if column is None or "pred" in given:
        return reading
    is_named = any(column in find_name(table.names, name) for name in score_columns)
    if is_named or (table.ranges([column]) and (table.numbers([column]) % 1).any()):
        return Reading(table, [TARGET, PREDICTED], {**given, "pred": None}, column_fix)
    return reading


def _renamed(pred: NDArray[np.str_], renamed: Mapping[str, str]) -> NDArray[np.str_]:
    distinct, codes = np.unique(pred, return_inverse=True)
    by_spelling = {spelled_label(old): new for old, new in renamed.items()}
    if strays := by_spelling.keys() - set(map(spelled_label, distinct.tolist())):
        raise InputError(f"`pred_labels` has {min(strays)!r}, which is not a predicted label")
    return np.array([by_spelling.get(spelled_label(label), label) for label in distinct.tolist()])[codes]


def _labels(
    table: Table, sides: list[NDArray[np.str_]], match_case: bool | None, options: TableOptions
) -> tuple[list[str], list[Ints]]:
    """The distinct labels in order, and each side as places among them. 1, 1.0 and True are one label."""
    distinct, codes = np.unique(np.concatenate(sides), return_inverse=True)
    if not len(distinct):
        raise InputError(f"{table.source} has no rows")
    options.refuse_missing(distinct.tolist(), table.source)
    spelled = list(map(spelled_label, distinct.tolist()))
    if all(map(NUMBER.fullmatch, spelled)):
        keys = spelled
        shown = dict(zip(keys, keys if len(set(keys)) < len(keys) else distinct.tolist(), strict=True))
        order = sorted(shown, key=float)
    else:
        keys = [label if match_case else label.casefold() for label in distinct.tolist()]
        shown = dict(zip(keys, distinct.tolist(), strict=True))
        order = sorted(shown)
        twins = [(label, shown[key]) for key, label in zip(keys, distinct.tolist(), strict=True) if shown[key] != label]
        if twins and match_case is None:
            raise InputError(
                f"{table.source} has the labels {twins[0][0]!r} and {twins[0][1]!r}",
                Fix("if they are one class", match_case=False),
                Fix("if not", match_case=True),
            )
    places = {key: place for place, key in enumerate(order)}
    of_sides = np.split(np.array([places[key] for key in keys])[codes], len(sides))
    labels = [shown[key] for key in order]
    if len(of_sides) == 2 and not np.isin(of_sides[0], of_sides[1]).any():
        true, predicted = ([labels[place] for place in np.unique(side)] for side in of_sides)
        found = (some(list(map(repr, side)), 3) for side in (true, predicted))
        pairs = dict.fromkeys(predicted, ...) if len(predicted) <= MOST_LABELS_IN_A_FIX else ...
        raise InputError(
            f"in {table.source}, no predicted label is a true one: {' against '.join(found)}. "
            "Write both in the same way",
            Fix("to give the true label for each predicted one", pred_labels=pairs),
        )
    return labels, of_sides


def _score_columns(
    table: Table, reading: Reading, labels: list[str], pred: Ints, given: list[str], positive: str | None
) -> class_columns.ClassColumns | None:
    """With predicted labels, scores only add to the report, so it does without those that no name tells."""
    if given:
        columns = [column for name in given for column in named_columns(table, reading, name)]
        return class_columns.as_listed(table, columns, labels)
    try:
        classes = find_scores(table, reading, labels, binary=len(labels) <= 2)
    except NoScoresError as error:
        if "pred" not in reading.found:
            error.offering(Fix("for predicted labels", pred_column=...))
            raise
        return None
    if len(classes.columns) > 1:
        return classes
    if "pred" in reading.found and not _follows_the_predictions(table, classes.columns[0], pred, labels, positive):
        return None
    require_score_of_positive(table.names[classes.columns[0]], labels, positive)
    return classes


def _follows_the_predictions(table: Table, column: int, pred: Ints, labels: list[str], positive: str | None) -> bool:
    if (chosen := _positive_place(labels, positive)) is None:
        return False
    is_positive = pred == chosen
    return (
        is_positive.any() and not is_positive.all() and confidences.follows(table.numbers([column])[:, 0], is_positive)
    )


def _positive_place(labels: list[str], positive: str | None) -> int | None:
    """Among two labels."""
    numbers = [spelled_label(label) for label in labels]
    if positive is None:
        return 1 if numbers in (["0", "1"], ["-1", "1"]) else None
    places = find_name(numbers, spelled_label(positive))
    return places[0] if len(labels) == 2 and len(places) == 1 else None


def _classes(
    table: Table, labels: list[str], classes: class_columns.ClassColumns | None, positive: str | None
) -> tuple[list[str], list[int]]:
    """Their names, and the class of each label."""
    if classes is None:
        return labels, list(range(len(labels)))
    if len(classes.columns) == 1:
        if (chosen := _positive_place(labels, positive)) is None:
            raise InputError(
                f"one column of scores needs two labels, with one known to be positive; "
                f"{table.source} has {some(list(map(repr, labels)))}",
                Fix("to name the label that the scores are for", positive=...)
                if len(labels) == 2
                else Fix("to name a column for each class", score_column=...),
            )
        return (labels, [0, 1]) if chosen == 1 else (labels[::-1], [1, 0])
    names = [table.names[column] for column in classes.columns]
    of_labels = classes.of_labels
    if of_labels is None:
        numbers = {str(number): number for number in range(len(names))}
        spelled = [spelled_label(label) for label in labels]
        if strays := [label for label in spelled if label not in numbers]:
            raise InputError(
                f"{table.source} has the label {strays[0]!r}, but scores for the classes 0 to {len(names) - 1}"
            )
        of_labels = [numbers[label] for label in spelled]
    for label, number in zip(labels, of_labels, strict=True):
        if not NUMBER.fullmatch(label):  # a column's name says more than a number does
            names[number] = label
    return names, of_labels
