"""Exact ROC curves, AUC and average precision.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from typing import Unpack

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Execution, start
from fastmetrics.roc.accumulator import Accumulator
from fastmetrics.roc.batches import Label, Options, read_batch
from fastmetrics.roc.formulas import RocResult, evaluate

__all__ = ["Accumulator", "RocResult", "from_scores"]


def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    positive: Label | None = None,
    softmax: bool | None = None,
    multilabel: bool | None = None,
    **execution: Unpack[Execution],
) -> RocResult:
    """Binary for N `scores` and N labels: 0 and 1, -1 and 1, or any of which one is `positive`. Ties count half.

    For N x C scores and N class numbers, or a one-hot target, each class is scored against the rest. Rows that are not
    probabilities need `softmax`: true for logits, false to take them as they are. Any other target of the scores' shape
    needs `multilabel`: true if each column is a label, false to pool every element.
    """
    options = Options(positive, softmax, multilabel)
    with start("Sorting", scores, **execution) as (backend, run):
        batch = read_batch(scores, target, None, options, backend.ON_HOST)
        return evaluate(backend, run, batch.scores, batch.target, batch.is_pooled, options)
