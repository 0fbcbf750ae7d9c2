"""Refusing a result whose two sides use different codes, with the likely cause and its fix."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import NUMBER
from fastmetrics.core.messages import some
from fastmetrics.core.options import Option
from fastmetrics.io import codes

MOST_CLASSES = 4096
"""With more, the matrix that a check of scores needs would cost more than the job."""
AS_GIVEN = Fix("to score the files as they are", as_given=True)


class AsGivenKeyword(TypedDict, total=False):
    as_given: Annotated[
        bool, Option(False, "Score the files even if the labels seem swapped, or the scores seem to run backwards.")
    ]


def of_labels(matrix: Ints, names: Sequence[str]) -> None:
    """Of a table's predicted labels."""
    targets, preds = ([names[at] for at in matrix.sum(axis=axis).nonzero()[0]] for axis in (1, 0))
    pairing = codes.suspected_pairing(matrix, _shift(matrix, names)) or codes.best_pairing(matrix)
    if pairing is not None:
        renamed = {names[pred]: names[target] for pred, target in pairing.classes.items()}
        cause = f"of the predicted labels, {pairing.evidence} under other names"
        raise InputError(cause, Fix("to rename them", pred_labels=renamed), AS_GIVEN)
    if sorted([sorted(targets), sorted(preds)]) == [["-1", "1"], ["0", "1"]]:
        low, other = min(preds), min(targets)
        alike = Fix("if 1 means the same in both", pred_labels={low: other, "1": "1"})
        opposite = Fix("if 1 means the opposite", pred_labels={low: "1", "1": other})
        counts = matrix[np.ix_([names.index(other), names.index("1")], [names.index(low), names.index("1")])]
        fixes = (alike, opposite) if 2 * counts.trace() >= counts.sum() else (opposite, alike)
        raise InputError(f"the true labels are {other} and 1, but the predicted ones are {low} and 1", *fixes, AS_GIVEN)


def of_class_scores(scores: Any, target: Any) -> None:
    """Of samples x classes scores that have been scored."""
    if scores is None or scores.ndim != 2 or not 2 <= scores.shape[1] <= MOST_CLASSES or target.size != len(scores):
        return
    scores, labels = np.asarray(scores), target.reshape(-1)
    classes = scores.shape[1]
    is_class = (labels >= 0) & (labels < classes)

    def matrix_of(pred: Ints) -> Ints:
        cells = labels[is_class].astype(np.int64) * classes + pred[is_class]
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    highest = scores.argmax(axis=1)
    if 2 * np.count_nonzero(highest == labels) > np.count_nonzero(is_class):
        return
    if pairing := codes.best_pairing(matrix_of(highest)):
        moved = some([f"{pred} as {target}" for pred, target in pairing.classes.items() if pred != target])
        raise InputError(
            f"of the highest scores, {pairing.evidence} with the columns in another order (counting from 0, {moved}). "
            "An array must be saved in the order of the classes",
            Fix("to list a table's columns in that order", score_column=...),
            AS_GIVEN,
        )
    if codes.is_good(matrix_of(scores.argmin(axis=1))):
        negate = Fix("if these are distances or losses", negate=True)
        raise InputError("the true class mostly has the lowest score", negate, AS_GIVEN)


def of_binary_scores(auc: float, positives: Ints, negatives: Ints, images: int | None = None) -> None:
    if codes.runs_backwards(auc, int(positives[0]), int(negatives[0]), images):
        raise InputError(
            f"the scores run backwards: the AUC is {auc:.3f}",
            Fix("if lower scores mean positive", negate=True),
            Fix("if the other label is the positive one", positive=...),
            AS_GIVEN,
        )


def of_masks(matrix: Ints, labels: Sequence[int], images: int, are_scores: bool) -> None:
    if (pairing := codes.best_pairing(matrix, images)) is None:
        return
    if are_scores:
        cause = f"of the pixels, {pairing.evidence} if low scores meant foreground. Save them the other way round"
        raise InputError(cause, AS_GIVEN)
    lines = some([f"'{labels[pred]} {labels[target]}'" for pred, target in pairing.classes.items()], 40)
    raise InputError(
        f"of the pixels, {pairing.evidence} if the predictions had other labels",
        Fix(f"with a file of each stored label and its class, which seem to be {lines}", pred_label_map=...),
        AS_GIVEN,
    )


def negated(scores: Any) -> Any:
    """Integers are inverted, which reverses their order and cannot overflow."""
    scores = np.asarray(scores)
    return -scores if scores.dtype.kind == "f" else ~scores


def _shift(matrix: Ints, names: Sequence[str]) -> dict[int, int]:
    """Where the predicted numbers are the true ones plus a constant, as when one side counts from 1."""
    targets, preds = (matrix.sum(axis=axis).nonzero()[0].tolist() for axis in (1, 0))
    if len(targets) != len(preds) or not all(map(NUMBER.fullmatch, names)):
        return {}
    numbers = [float(name.replace(",", ".")) for name in names]
    gaps = {numbers[pred] - numbers[target] for pred, target in zip(preds, targets, strict=True)}
    return dict(zip(preds, targets, strict=True)) if len(gaps) == 1 else {}
