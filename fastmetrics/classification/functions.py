"""The public functions on arrays."""

from typing import Unpack

import numpy as np

from fastmetrics import confusion
from fastmetrics.classification import evaluation
from fastmetrics.classification.options import Keywords, LabelKeywords, Options
from fastmetrics.classification.result import ClassificationResult
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError


@documented()
def from_scores(scores: ArrayLike, target: ArrayLike, **keywords: Unpack[Keywords]) -> ClassificationResult:
    """The report of a classifier, from its scores. The prediction is the class with the highest score.

    Parameters
    ----------
    scores : array or frame
        Samples x classes. For two classes, it may be one score a sample, for the second class.
    target : array
        The true label of each sample.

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
    if len(shape := np.shape(scores)) not in {1, 2}:
        raise InputError(f"scores must be samples x classes, but have the shape {shape}; for masks, use fm.confusion")
    counted = confusion.from_scores(scores, target, threshold=options.threshold, **options.of_labels, **execution)
    return evaluation.with_scores(counted, scores, target, options, execution).indexed_like(target, scores)


@documented()
def from_labels(*, target: ArrayLike, pred: ArrayLike, **keywords: Unpack[LabelKeywords]) -> ClassificationResult:
    """The report of a classifier, from its predicted labels. It has no top-k accuracy and no AUC.

    Parameters
    ----------
    target, pred : array
        The true and the predicted label of each sample.

    Returns
    -------
    ClassificationResult

    Examples
    --------
    >>> report = fm.classification.from_labels(target=["cat", "cat", "dog"], pred=["cat", "dog", "dog"])
    >>> report.class_names, report.confusion.precision
    (['cat', 'dog'], array([1. , 0.5]))
    """
    return evaluation.of_labels(confusion.from_labels(target=target, pred=pred, **keywords)).indexed_like(target, pred)
