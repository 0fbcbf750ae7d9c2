"""The public functions on arrays."""

from dataclasses import replace
from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.team import ALONE
from fastmetrics.core.weights import checked_weights
from fastmetrics.dispatch import Backend
from fastmetrics.io.class_names import shown_names
from fastmetrics.io.classes import classes_of_columns
from fastmetrics.primitives.run import Run
from fastmetrics.roc import two_passes
from fastmetrics.roc.batches import read_batch
from fastmetrics.roc.evaluation import evaluate, evaluate_weighted
from fastmetrics.roc.options import Keywords, Options, PixelKeywords, PixelOptions
from fastmetrics.roc.result import RocResult
from fastmetrics.roc.two_passes import Batches


@documented()
def from_scores(
    scores: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None, **keywords: Unpack[Keywords]
) -> RocResult:
    """AUC and average precision: binary, or of each class against the rest. A tie counts half.

    Parameters
    ----------
    scores : array or frame
        One score a sample, or samples x classes. Two columns that add up to 1 are binary, on the second.
    target : array
        The true label of each sample, or one-hot rows, or a 0 or 1 for each score.
    sample_weight : array, optional
        How much each sample counts.

    Returns
    -------
    RocResult

    Examples
    --------
    >>> fm.roc.from_scores([0.1, 0.4, 0.35, 0.8], ["ham", "ham", "spam", "spam"], positive="spam").auc
    0.75
    """
    options, execution = Options.from_keywords(keywords)
    if options.classes is None and options.positive is None and arrays.has_columns(scores):
        options.classes = classes_of_columns(scores, target, options.ignore_index)

    def sort(backend: Backend, run: Run) -> RocResult:
        batch = read_batch(scores, target, None, options)
        precisions = frozenset([batch.precision])
        return evaluate(backend, run, batch.scores, batch.target, precisions, batch.is_pooled, options)

    if (weights := checked_weights(sample_weight, target)) is None:
        result = dispatch.call("Sorting", scores, sort, execution)
    else:
        batch = read_batch(scores, target, None, options)
        result = evaluate_weighted(batch, weights, frozenset([batch.precision]), options, execution)
    if options.classes is None and options.multilabel is not False and (names := shown_names(scores)):
        result = replace(result, class_names=names[-len(result.per_class_auc) :])
    return result.indexed_like(target, scores)


@documented()
def from_batches(batches: Batches, **keywords: Unpack[PixelKeywords]) -> RocResult:
    """Binary AUC over every pixel of many maps and their masks. It holds only the positives' scores in memory.

    Parameters
    ----------
    batches : callable
        Returns a new iterable of (scores, target). It is called twice, and must give the same data both times, in
        any order. With `regions`, the last two axes are those of a map.

    Returns
    -------
    RocResult

    Examples
    --------
    >>> maps, masks = [[[0.1, 0.9]], [[0.4, 0.3]]], [[[0, 1]], [[0, 1]]]
    >>> fm.roc.from_batches(lambda: zip(maps, masks)).auc
    0.75
    """
    return two_passes.evaluate(batches, *PixelOptions.from_keywords(keywords, PixelKeywords), ALONE)
