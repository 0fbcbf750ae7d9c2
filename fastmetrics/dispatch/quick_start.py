"""The first small jobs of a process, in NumPy: they are done before Numba could be imported.

Each primitive runs on the reference until the work adds up to about the time that loading the kernels takes. From then
on, all run on the kernels. That may happen in the middle of a call, since the two hand each other only plain arrays.
The work is estimated from shapes and never timed, so a program takes the same path in every run.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from fastmetrics.backends import reference
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.dispatch import KERNELS, quick_costs, true_scores
from fastmetrics.primitives.candidates import count_by_scoring
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Metric, Scores, TrueScores
from fastmetrics.primitives.run import Run

ALLOWANCE = 0.3
"""Estimated seconds."""


class QuickStart:
    """A `Backend` whose counts, ranks and true scores are those of the kernels, bit for bit."""

    ON_HOST = True

    def __init__(self, allowance: float = ALLOWANCE) -> None:
        self.allowance = allowance

    def __getattr__(self, primitive: str) -> Callable[..., Any]:
        if primitive not in reference.__all__:
            raise AttributeError(primitive)

        def routed(*arguments: Any, **keywords: Any) -> Any:
            if self._affords(primitive, arguments):
                return _in_numpy(primitive)(*arguments, **keywords)
            return getattr(import_module(KERNELS), primitive)(*arguments, **keywords)

        return routed

    def _affords(self, primitive: str, arguments: tuple[Any, ...]) -> bool:
        if self.allowance <= 0:
            return False
        cost = quick_costs.of(primitive, arguments)
        if cost > self.allowance:
            self.allowance = 0
            return False
        if primitive not in quick_costs.ONLY_LOOK_AHEAD:
            self.allowance -= cost
        return True


OF_THE_PROCESS = QuickStart()


def _in_numpy(primitive: str) -> Callable[..., Any]:
    """The reference adds a score's terms in an order of its own, so it is given true scores in place of embeddings."""
    if primitive in _OWN:
        return _OWN[primitive]
    function = getattr(reference, primitive)
    if primitive in quick_costs.ONLY_LOOK_AHEAD:
        return function
    return lambda first, *others, **keywords: function(_as_matrix(first), *others, **keywords)


def _as_matrix(argument: Any) -> Any:
    return Matrix(true_scores.of_all(argument), "the scores") if isinstance(argument, Embeddings) else argument


def _norms(rows: Array, run: Run) -> Floats:
    return true_scores.norms(rows)


def _norms_and_products(items: Array, queries: Array, query_norms: Floats, metric: Metric, run: Run) -> Any:
    return true_scores.norms(items), None


def _score_items(scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
    if isinstance(scores, Matrix):
        return scores.true_scores(np.asarray(scores.values)[lists.owners(), lists.items])
    return true_scores.of_pairs(scores, lists.owners(), lists.items)


_OWN: dict[str, Callable[..., Any]] = {
    "norms": _norms,
    "norms_and_products": _norms_and_products,
    "score_items": _score_items,
    "count_candidates": partial(count_by_scoring, _score_items),
}
