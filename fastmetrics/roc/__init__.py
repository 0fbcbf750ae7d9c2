"""Exact ROC curves, AUC and average precision.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.team import ALONE
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.primitives.run import Run
from fastmetrics.roc import two_passes
from fastmetrics.roc.accumulator import Accumulator
from fastmetrics.roc.batches import Average, Label, Options, read_batch
from fastmetrics.roc.formulas import RocResult, evaluate
from fastmetrics.roc.places import OperatingPoint
from fastmetrics.roc.two_passes import Batches

__all__ = ["Accumulator", "OperatingPoint", "RocResult", "from_batches", "from_scores"]


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    positive: Label | None = None,
    softmax: bool | None = None,
    multilabel: bool | None = None,
    average: Average | None = None,
    ignore_index: Label | None = None,
    **execution: Unpack[Execution],
) -> RocResult:
    """Binary for N `scores` and N labels: 0 and 1, -1 and 1, or any of which one is `positive`. Ties count half.

    For N x C scores and N class numbers, or a one-hot target, each class is scored against the rest. Rows that are not
    probabilities need `softmax`: true for logits, false to take them as they are. Any other target of the scores' shape
    needs `multilabel`: true if each column is a label, false to pool every element. Elements labelled `ignore_index`
    are left out. Two columns that add up to 1 are binary, on the second, unless `average` is ``"macro"``.
    """
    options = Options(positive, softmax, multilabel, ignore_index, average)

    def sort(backend: Backend, run: Run) -> RocResult:
        batch = read_batch(scores, target, None, options)
        return evaluate(
            backend, run, batch.scores, batch.target, frozenset([batch.precision]), batch.is_pooled, options
        )

    return dispatch.call("Sorting", scores, sort, execution).indexed_like(target, scores)


def from_batches(
    batches: Batches,
    *,
    positive: Label | None = None,
    ignore_index: Label | None = None,
    **execution: Unpack[Execution],
) -> RocResult:
    """Binary, over every element of maps and their masks, holding only the positives' scores.

    `batches` is a function that returns a fresh iterable of (scores, target). It is called twice, and must give the
    same both times, in any order.
    """
    return two_passes.evaluate(batches, Options(positive, ignore_index=ignore_index), execution, ALONE)
