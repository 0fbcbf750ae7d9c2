"""The public functions on arrays."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from fastmetrics import calibration, confusion
from fastmetrics.classification import evaluation
from fastmetrics.classification.options import Keywords, LabelKeywords, Options
from fastmetrics.classification.result import ClassificationResult
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import check_execution


@documented()
def from_scores(
    scores: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None, **keywords: Unpack[Keywords]
) -> ClassificationResult:
    """The report of a classifier, from its scores. The prediction is the class with the highest score.

    Parameters
    ----------
    scores : array or frame
        Samples x classes. For two classes, it may be one score a sample, for the second class.
    target : array
        The true label of each sample.
    sample_weight : array, optional
        How much each sample counts.

    Returns
    -------
    ClassificationResult

    Examples
    --------
    >>> scores = [[0.8, 0.2], [0.4, 0.6], [0.1, 0.9]]
    >>> report = fm.classification.from_scores(scores, ["cat", "cat", "dog"], classes=["cat", "dog"])
    >>> report.flat(per_class=True)["recall/cat"], report.roc.auc
    (0.5, 1.0)
    """
    options, execution = Options.from_keywords(keywords)
    check_execution(execution)  # or a keyword that only one part takes would cost the report its other parts
    if len(shape := np.shape(scores)) not in {1, 2}:
        raise InputError(f"scores must be samples x classes, but have the shape {shape}; for masks, use fm.confusion")
    counted = confusion.from_scores(
        scores, target, threshold=options.threshold, sample_weight=sample_weight, **options.of_labels, **execution
    )
    return evaluation.with_scores(counted, scores, target, sample_weight, options, execution).indexed_like(
        target, scores
    )


@documented(from_scores)
def from_labels(
    *,
    target: ArrayLike,
    pred: ArrayLike,
    confidence: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    **keywords: Unpack[LabelKeywords],
) -> ClassificationResult:
    """The report of a classifier, from its predicted labels. It has no top-k accuracy and no AUC.

    Parameters
    ----------
    target, pred : array
        The true and the predicted label of each sample.
    confidence : array, optional
        The probability of each predicted label. It adds ECE and MCE.

    Returns
    -------
    ClassificationResult

    Examples
    --------
    >>> report = fm.classification.from_labels(target=["cat", "cat", "dog"], pred=["cat", "dog", "dog"])
    >>> report.class_names, report.confusion.precision
    (['cat', 'dog'], array([1. , 0.5]))
    """
    options, execution = Options.from_keywords(keywords, LabelKeywords)
    check_execution(execution)
    given: Any = {"target": target, "pred": pred, "sample_weight": sample_weight, **execution}
    report = evaluation.of_labels(confusion.from_labels(**given, **options.of_labels))
    if confidence is not None:
        found = calibration.from_labels(
            **given, confidence=confidence, bins=options.bins, ignore_index=options.ignore_index
        )
        report = replace(report, calibration=found)
    return report.indexed_like(target, pred)
