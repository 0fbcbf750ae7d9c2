"""The public function on arrays."""

from collections.abc import Sequence
from typing import Unpack

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.dispatch import Execution
from fastmetrics.lanes.accumulator import USUAL_K, Accumulator
from fastmetrics.lanes.result import LanesResult


@documented(Accumulator)
def from_scores(
    scores: ArrayLike,
    target: ArrayLike,
    *,
    k: int | Sequence[int] = USUAL_K,
    background: int | None = -1,
    **execution: Unpack[Execution],
) -> LanesResult:
    """How often the cell with the highest score is near the lane's true cell.

    Parameters
    ----------
    scores : array
        Images x cells x rows x lanes, or any other axes after the cells.
    target : array
        The true cell at each position: the shape of `scores` without the cells.

    Returns
    -------
    LanesResult

    Examples
    --------
    >>> fm.lanes.from_scores([[0.1, 0.8, 0.1], [0.9, 0.1, 0.0]], [1, 1], k=[1, 2]).accuracy
    {1: 0.5, 2: 1.0}
    """
    accumulator = Accumulator(k=k, background=background, **execution)
    accumulator.update(scores, target)
    return accumulator.compute()
