"""Refusing a result whose two sides use different codes, with the likely cause and its fix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics import confusion
from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import NUMBER
from fastmetrics.core.messages import some, typed
from fastmetrics.io import codes
from fastmetrics.reid import ReidResult
from fastmetrics.roc import RocResult

MOST_CLASSES = 4096
"""With more, the matrix that a check of scores needs would cost more than the job."""


def of_labels(matrix: Ints, names: Sequence[str]) -> None:
    """Of a table's predicted labels."""
    targets, preds = ([names[at] for at in matrix.sum(axis=axis).nonzero()[0]] for axis in (1, 0))
    pairing = codes.suspected_pairing(matrix, _shift(matrix, names)) or codes.best_pairing(matrix)
    if pairing is not None:
        renamed = ",".join(f"{names[pred]}={names[target]}" for pred, target in pairing.classes.items())
        cure = f"--pred-labels={typed(renamed)}"
        raise _error(f"of the predicted labels, {pairing.evidence} under other names; if so, pass {cure}")
    if sorted([sorted(targets), sorted(preds)]) == [["-1", "1"], ["0", "1"]]:
        low, other = min(preds), min(targets)
        cures = f"--pred-labels={low}={other},1=1", f"--pred-labels={low}=1,1={other}"
        counts = matrix[np.ix_([names.index(other), names.index("1")], [names.index(low), names.index("1")])]
        likely, unlikely = cures if 2 * counts.trace() >= counts.sum() else cures[::-1]
        raise _error(
            f"the true labels are {other} and 1, but the predicted ones are {low} and 1; say what those mean, with "
            f"{likely} or {unlikely}"
        )


def of_class_scores(scores: Any, target: Any) -> None:
    """Of samples x classes scores that have been scored."""
    if scores is None or scores.ndim != 2 or not 2 <= scores.shape[1] <= MOST_CLASSES or target.size != len(scores):
        return
    scores, labels = np.asarray(scores), target.reshape(-1)
    is_class = (labels >= 0) & (labels < scores.shape[1])

    def matrix_of(pred: Ints) -> Ints:
        return confusion.from_labels(target=labels[is_class], pred=pred[is_class], num_classes=scores.shape[1]).matrix

    highest = scores.argmax(axis=1)
    if 2 * np.count_nonzero(highest == labels) > np.count_nonzero(is_class):
        return
    if pairing := codes.best_pairing(matrix_of(highest)):
        moved = some([f"{pred} as {target}" for pred, target in pairing.classes.items() if pred != target])
        raise _error(
            f"of the highest scores, {pairing.evidence} with the columns in another order (counting from 0, {moved}); "
            "name the columns in the order of the classes with --score-column, or save the array in that order"
        )
    reverse = matrix_of(scores.argmin(axis=1))
    if codes.is_good(reverse):
        raise _error("the true class mostly has the lowest score; if these are distances or losses, pass --negate")


def of_binary_scores(result: RocResult, images: int | None = None) -> None:
    if codes.runs_backwards(result.auc, int(result.positives[0]), int(result.negatives[0]), images):
        raise _error(
            f"the scores run backwards: the AUC is {result.auc:.3f}. If lower scores mean positive, pass --negate; "
            "if the other label is the positive one, name it with --positive"
        )


def of_distances(result: ReidResult, query_ids: Any, gallery_ids: Any, junk_id: int | str | None) -> None:
    items = int(np.count_nonzero(gallery_ids.astype(str) != str(junk_id)))
    is_matched = result.first_rank > 0
    share_ahead = float(result.first_rank[is_matched].mean() - 1) / max(items - 1, 1)
    if codes.ranks_run_backwards(share_ahead, len(np.unique(query_ids[is_matched]))):
        raise _error("the distances run backwards: the matches come last. If these are similarities, pass --negate")


def of_masks(matrix: Ints, labels: Sequence[int], images: int, are_scores: bool) -> None:
    if pairing := codes.best_pairing(matrix, images):
        if are_scores:
            raise _error(
                f"of the pixels, {pairing.evidence} if low scores meant foreground; save them the other way round"
            )
        lines = some([f"'{labels[pred]} {labels[target]}'" for pred, target in pairing.classes.items()], 40)
        raise _error(
            f"of the pixels, {pairing.evidence} if the predictions had other labels; if so, pass --pred-label-map "
            f"with a file of each stored label and its class, which seem to be {lines}"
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


def _error(message: str) -> InputError:
    return InputError(f"{message}. To score the files as they are, pass --as-given")
