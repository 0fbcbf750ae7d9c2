"""The public functions on arrays."""

from typing import Unpack

from fastmetrics.calibration.accumulator import Accumulator
from fastmetrics.calibration.options import Keywords, LabelKeywords
from fastmetrics.calibration.result import CalibrationResult
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.io.classes import classes_of_columns


@documented()
def from_scores(
    scores: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None, **keywords: Unpack[Keywords]
) -> CalibrationResult:
    """ECE, MCE, the Brier score and log loss, from each class's probability.

    Parameters
    ----------
    scores : array or frame
        Samples x classes of probabilities, or of their logarithms. For two classes, it may be that of the second.
    target : array
        The true label of each sample, or one-hot rows.
    sample_weight : array, optional
        How much each sample counts.

    Returns
    -------
    CalibrationResult

    Examples
    --------
    >>> result = fm.calibration.from_scores([0.75, 0.75, 0.25, 0.25], [1, 0, 0, 1])
    >>> result.ece, result.brier
    (0.25, 0.3125)
    """
    if keywords.get("classes") is None and arrays.has_columns(scores):
        keywords["classes"] = classes_of_columns(scores, target, keywords.get("ignore_index"))
    accumulator = Accumulator(**keywords)
    accumulator.update(scores, target, sample_weight=sample_weight)
    return accumulator.compute().indexed_like(target, scores)


@documented(from_scores)
def from_labels(
    *,
    target: ArrayLike,
    pred: ArrayLike,
    confidence: ArrayLike,
    sample_weight: ArrayLike | None = None,
    **keywords: Unpack[LabelKeywords],
) -> CalibrationResult:
    """ECE and MCE, from predicted labels and their confidence.

    Parameters
    ----------
    target, pred : array
        The true and the predicted label of each sample.
    confidence : array
        The probability of each predicted label.

    Returns
    -------
    CalibrationResult

    Examples
    --------
    >>> fm.calibration.from_labels(target=["cat", "dog"], pred=["cat", "cat"], confidence=[0.75, 0.75]).ece
    0.25
    """
    accumulator = Accumulator(**keywords)
    accumulator.update(target=target, pred=pred, confidence=confidence, sample_weight=sample_weight)
    return accumulator.compute().indexed_like(target, pred)
