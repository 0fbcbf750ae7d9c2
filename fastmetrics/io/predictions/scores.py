"""Class scores and their labels, from arrays or a table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import NUMBER, as_number
from fastmetrics.core.messages import counted, some
from fastmetrics.io import bundles, id_lists
from fastmetrics.io.bundles import Bundle
from fastmetrics.io.engine import Engine
from fastmetrics.io.predictions import class_columns, confidences
from fastmetrics.io.predictions.label_columns import PREDICTION, TOTAL_WORDS, TRUTH_VALUES, TableOptions, column_fix
from fastmetrics.io.predictions.side_columns import numbers_in, weight_field
from fastmetrics.io.roles import Given, Reading, Role, describes_the_row, find_name, plain_name, snake_case
from fastmetrics.io.tables import Table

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
    likely=r"(.*_)?(prob|proba|probability|logit)(_.*)?|p_(?!val)[a-z].*|p1?",
    numeric=True,
)
SOME_SCORE = Role("score", (), likely=r"(.*_)?score(_.*)?")
NEGATIVE_WORDS = {"0", "neg", "negative", "false", "no", "normal"}


class NoScoresError(InputError):
    """No column of a table is known to hold scores."""


class LabelledScores(NamedTuple):
    scores: NDArray[Any]
    target: NDArray[Any]
    names: list[str] | None = None
    """Of a table's score columns."""
    positive: str | float | None = None
    """The positive label, in the type of `target`."""
    weights: NDArray[Any] | None = None


def read_scored(path: Path, target_path: Path | None, options: TableOptions, *, binary: bool) -> LabelledScores:
    """`binary` says whether one score a sample would do."""
    if bundles.is_array_file(path):
        if len(options.score_columns) > 1:
            raise InputError(f"the scores of {path} are one array, so `score_column` takes one name")
        if "confidence" in options.given:
            raise InputError(f"`confidence_column` is for a table, but {path} holds arrays")
        of_scores = {"score": options.score_columns[0]} if options.score_columns else {}
        found = _from_arrays(path, target_path, {**options.given, **of_scores}, options)
    elif target_path is not None:
        raise InputError(f"only an array of scores takes a second file; {path} must hold its own labels")
    else:
        with Engine() as engine:
            naming = Fix("to name the columns", target_column=..., score_column=...)
            table, options = options.open(engine, path, TARGET, naming)
            found = _from_table(table, options, binary)
    if found.target.dtype.kind in "USO":
        options.refuse_missing(np.unique(found.target.astype(str)).tolist(), target_path or path)
    return found if options.positive is None else _with_positive(found, options.positive)


def _with_positive(found: LabelledScores, positive: str) -> LabelledScores:
    """It comes as text, whatever the labels' type."""
    label = positive.strip().lower()
    if found.target.dtype.kind in "USO":
        return found._replace(target=np.strings.lower(np.strings.strip(found.target.astype(str))), positive=label)
    label = as_number(TRUTH_VALUES.get(label, label))
    if not NUMBER.fullmatch(label):
        raise InputError(f"`positive` is {positive!r}, but the labels are numbers")
    return found._replace(positive=float(label))


def _from_arrays(path: Path, target_path: Path | None, given: Given, options: TableOptions) -> LabelledScores:
    bundle = Bundle.open(path)
    if len(bundle.names) == 1 and target_path is None:
        raise InputError(f"{path} holds no labels; give a file of labels as the second input")
    roles = [SCORE] if target_path else [SCORE, TARGET]
    reading = Reading(bundle, roles, given, column_fix, {"score": 0} if len(bundle.names) == 1 else None)
    weight = weight_field(reading, options)
    numeric = [
        field for field in reading.unused if not describes_the_row(bundle.names[field]) and bundle.is_numeric(field)
    ]
    _take_lone_score(reading, numeric, bundle.__getitem__)
    reading.require(*(role.name for role in roles))
    scores = bundle[reading.found["score"]]
    reading.report(bundles.described(scores))
    target = id_lists.read_labels(target_path, TARGET) if target_path else np.asarray(bundle[reading.found["target"]])
    if target.dtype.kind in "OU" and all(NUMBER.fullmatch(str(label)) for label in np.unique(target.astype(str))):
        target = np.strings.replace(target.astype(str), ",", ".").astype(np.float64)
    if target.ndim == 2 and len(target) == 1 and target.size in scores.shape:  # MATLAB's row vector
        target = target[0]
    scores = bundles.with_rows(scores, len(target), "the scores") if target.ndim == 1 else scores
    return LabelledScores(scores, target, weights=None if weight is None else np.ravel(bundle[weight]))


def _from_table(table: Table, options: TableOptions, binary: bool) -> LabelledScores:
    score_columns, positive = options.score_columns, options.positive
    reading = Reading(table, [TARGET], options.given, column_fix)
    reading.require("target")
    refuse_totals(table, reading.unused)
    targets = table.texts(reading.found["target"]).astype(str)
    options.refuse_a_row_of_totals(targets, table.source)
    distinct, codes = np.unique(targets, return_inverse=True)
    labels = distinct.tolist()
    weights = numbers_in(table, weight_field(reading, options, labels))
    confidence = options.given.get("confidence")
    if confidence is not None:
        if score_columns:
            raise InputError("give either `score_column` or `confidence_column`")
        classes = class_columns.ClassColumns([reading.named(confidence)])
    elif score_columns:
        columns = [column for name in score_columns for column in named_columns(table, reading, name)]
        classes = class_columns.as_listed(table, columns, labels)
    else:
        classes = find_scores(table, reading, labels, binary)
        if len(classes.columns) == 1:
            require_score_of_positive(table.names[classes.columns[0]], labels, positive)
            confidences.require_score_of_one_class(table, reading, classes.columns[0], labels, positive)
    if positive is not None and classes.of_labels and len(own := find_name(labels, positive)) == 1:
        classes = class_columns.ClassColumns([classes.columns[classes.of_labels[own[0]]]])
    assign_scores(reading, classes.columns)

    are_numbers = all(NUMBER.fullmatch(label) or label.lower() in TRUTH_VALUES for label in labels)
    if classes.of_labels is not None:
        target = np.array(classes.of_labels)[codes]
    elif are_numbers or len(classes.columns) > 1:
        target = table.numbers([reading.found["target"]])[:, 0]
    else:
        target = distinct[codes]
    scores = table.numbers(classes.columns)
    if confidence is not None:
        scores = confidences.of_the_positive_class(table, reading, scores, labels, options)
    reading.report(counted(len(scores), "row"))
    return LabelledScores(scores, target, [table.names[column] for column in classes.columns], weights=weights)


def assign_scores(reading: Reading, columns: list[int]) -> None:
    for number, column in enumerate(columns):
        reading.assign(f"class {number}" if len(columns) > 1 else "score", column)


def refuse_totals(table: Table, columns: list[int]) -> None:
    for column in columns:
        if describes_the_row(table.names[column]) and table.types[column] == "VARCHAR":
            is_summary = f"lower({table.id_text(column)}) IN {TOTAL_WORDS}"
            table.refuse(is_summary, "each row must be a sample; take out the one that sums up the others")


def find_scores(table: Table, reading: Reading, labels: list[str], binary: bool) -> class_columns.ClassColumns:
    free = [column for column in reading.unused if not PREDICTION.candidates([table.names[column]])]
    classes = class_columns.find(table, free, labels)
    if classes is None and all(label.lower() in TRUTH_VALUES for label in labels):
        classes = class_columns.find(table, free, [TRUTH_VALUES[label.lower()] for label in labels])
    if classes is not None:
        rivals = SCORE.candidates(table.names, [*classes.columns, *reading.found.values()])
        if binary and len(classes.columns) == 2 and rivals:
            raise InputError(
                f"{table.source} has {table.names[rivals[0]]!r} as well as a column for each class",
                Fix("for that one", score_column=table.names[rivals[0]]),
                class_columns.listing(table, classes.columns, "for those of the classes"),
            )
        return classes
    numeric = class_columns.numeric(table, reading.unused)
    if binary:
        scored = Reading(table, [TARGET, SCORE], {"target": table.names[reading.found["target"]]}, column_fix)
        if scored.found.get("score") in {field for role, field in reading.found.items() if role != "pred"}:
            del scored.found["score"]  # the user has named it as a confidence or a weight
        _take_lone_score(scored, numeric, lambda column: table.numbers([column]))
        if "score" in scored.found:
            return class_columns.ClassColumns([scored.found["score"]])
    raise _no_scores_error(table, labels, numeric, binary)


def _take_lone_score(reading: Reading, numeric: list[int], values: Callable[[int], Any]) -> None:
    """y_pred may hold labels, and credit_score an input. Such a name counts only if nothing else could be the score."""
    if not reading.is_open("score"):
        return
    names = reading.fields.names
    predictions = [field for field in numeric if PREDICTION.candidates([names[field]])]
    labels = [field for field in predictions if not (np.asarray(values(field)) % 1).any()]
    left = [field for field in numeric if field not in labels] or labels
    if len(left) == 1 and (left[0] in predictions or SOME_SCORE.candidates([names[left[0]]])):
        reading.assign("score", left[0])


def require_score_of_positive(name: str, labels: list[str], positive: str | None) -> None:
    """A lone prob_0 or p_benign rises with the wrong class."""
    negatives = NEGATIVE_WORDS if positive is None else set(map(plain_name, labels)) - {plain_name(positive)}
    if negatives & set(snake_case(name).split("_")):
        raise InputError(
            f"the name {name!r} says that it scores a negative class",
            Fix("to make that class the positive one", positive=...),
            Fix("if higher does mean positive", score_column=name),
        )


def _no_scores_error(table: Table, labels: list[str], numeric: list[int], binary: bool) -> InputError:
    if not numeric:
        return NoScoresError(f"{table.source} has no column of scores; it has: {some(table.names)}")
    names = set(map(plain_name, table.names))
    strays = [label for label in labels if plain_name(label) not in names]
    if 0 < len(strays) < len(labels):
        return InputError(f"{table.source} has a column for other labels, but none for {strays[0]!r}")
    confident = [table.names[column] for column in numeric if plain_name(table.names[column]).startswith("conf")]
    if binary and confident and PREDICTION.candidates(table.names):
        return NoScoresError(
            f"{table.source} has no column of scores",
            Fix("if that is the confidence in each predicted label", confidence_column=confident[0]),
            Fix("if it scores the positive class", score_column=confident[0]),
        )
    in_order = class_columns.in_order_of_names(table, numeric)
    wanted = "one column, or one for each class" if binary else "one for each class"
    return NoScoresError(
        f"no name in {table.source} says which columns hold the scores, or in which order; its columns of numbers are "
        f"{some([table.names[column] for column in numeric])}",
        class_columns.listing(table, in_order, "to use them all"),
        Fix(f"to name {wanted}, in order", score_column=...),
    )


def named_columns(table: Table, reading: Reading, name: str) -> list[int]:
    """One column, or all from FIRST..LAST."""
    first, dots, last = name.partition("..")
    if not dots or name in reading.fields.names or not find_name(reading.fields.names, last):
        return [reading.named(name)]
    if not (columns := list(range(reading.named(first), reading.named(last) + 1))):
        raise InputError(f"{last!r} comes before {first!r} in {reading.fields.source}")
    return class_columns.in_order_of_names(table, columns)
