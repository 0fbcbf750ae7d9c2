"""The public function on arrays."""

from typing import Unpack

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.io.classes import classes_of_columns
from fastmetrics.topk.accumulator import Accumulator
from fastmetrics.topk.options import Keywords
from fastmetrics.topk.result import TopkResult


@documented()
def from_scores(
    scores: ArrayLike, target: ArrayLike, *, sample_weight: ArrayLike | None = None, **keywords: Unpack[Keywords]
) -> TopkResult:
    """How often each sample's true class is among its k highest scores.

    Parameters
    ----------
    scores : array or frame
        Samples x classes. Higher is better.
    target : array
        The true label of each sample, or one-hot rows.
    sample_weight : array, optional
        How much each sample counts.

    Returns
    -------
    TopkResult

    Examples
    --------
    >>> scores = [[0.7, 0.2, 0.1], [0.5, 0.4, 0.1]]
    >>> fm.topk.from_scores(scores, ["cat", "dog"], classes=["cat", "dog", "fox"], k=[1, 2]).accuracy
    {1: 0.5, 2: 1.0}
    """
    if keywords.get("classes") is None:
        keywords["classes"] = classes_of_columns(scores, target, keywords.get("ignore_index"))
    accumulator = Accumulator(**keywords)
    accumulator.update(scores, target, sample_weight=sample_weight)
    return accumulator.compute().indexed_like(target, scores)
