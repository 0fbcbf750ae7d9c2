"""A lone score beside predicted labels: that of the positive class, or the confidence in each prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.io.predictions.label_columns import PREDICTED, PREDICTION, TableOptions, column_fix, spelled_label
from fastmetrics.io.roles import Reading, disagreement
from fastmetrics.io.tables import Table

LEAST_AGREEMENT = 0.9
"""Of the pairs of predictions that differ. A support vector machine's labels and scores part near the boundary."""


def follows(scores: Floats, is_positive: NDArray[np.bool_]) -> bool:
    """Whether the scores could be those of the positive class. A confidence is a half or more for both predictions."""
    of_negatives = np.sort(scores[~is_positive])
    in_order = of_negatives.searchsorted(scores[is_positive], "right").sum()
    could_be_confidence = len(of_negatives) > 0 and 0.5 <= scores.min() < scores.max() <= 1
    return not could_be_confidence and in_order >= LEAST_AGREEMENT * len(of_negatives) * is_positive.sum()


def _predicts_positive(table: Table, column: int, labels: list[str], positive: str | None) -> NDArray[np.bool_] | None:
    """None unless the column holds the target's labels."""
    distinct, codes = np.unique(table.texts(column).astype(str), return_inverse=True)
    spelled = [spelled_label(label).casefold() for label in distinct.tolist()]
    if not set(spelled) <= {spelled_label(label).casefold() for label in labels}:
        return None
    return (np.array(spelled) == spelled_label(positive or "1").casefold())[codes]


def require_score_of_one_class(
    table: Table, reading: Reading, column: int, labels: list[str], positive: str | None
) -> None:
    for other in PREDICTION.candidates(table.names, [column, *reading.found.values()]):
        is_positive = _predicts_positive(table, other, labels, positive)
        if is_positive is not None and not follows(table.numbers([column])[:, 0], is_positive):
            name = table.names[column]
            readings = {
                f"the predicted labels in {table.names[other]!r}": column_fix("confidence", name),
                f"the scores in {name!r}": column_fix("score", name),
            }
            raise disagreement(
                f"which rows of {table.source} are positive, unless that is the confidence in each label", readings
            )


def of_the_positive_class(
    table: Table, reading: Reading, confidence: NDArray[Any], labels: list[str], options: TableOptions
) -> NDArray[Any]:
    predicted = Reading(table, [PREDICTED], options.given, column_fix)
    predicted.require("pred")
    is_positive = _predicts_positive(table, predicted.found["pred"], labels, options.positive)
    if is_positive is None or len(labels) != 2 or not 0 <= confidence.min() <= confidence.max() <= 1:
        raise InputError("`confidence_column` needs numbers from 0 to 1, and predictions of the target's two labels")
    reading.assign("pred", predicted.found["pred"])
    return np.where(is_positive[:, None], confidence, np.round(1 - confidence, 15))  # so that 1 - 0.7 ties with 0.3
