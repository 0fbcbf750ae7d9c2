"""Scoring a users x items matrix, or one score an item for all users."""

import numpy as np

from fastmetrics.core import arrays, dispatch, ranking
from fastmetrics.core.accumulators import kept_parts
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Backend, Execution
from fastmetrics.primitives.ranking import Matrix
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.formulas import PerUser
from fastmetrics.recsys.interactions import Interactions
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.scoring import score_all
from fastmetrics.recsys.sources import Sources, count_users


def score_matrix(
    scores: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None,
    mask: ArrayLike | None,
    sources: Sources,
    options: Options,
    execution: Execution,
) -> PerUser:
    if arrays.is_pandas(scores):
        user_labels = scores.index if scores.ndim == 2 else None
        sources.refuse_ignored_labels([test, train], user_labels, scores.axes[-1])
    given = {"test": test, "train": train}

    def rank(backend: Backend, run: Run) -> PerUser:
        if arrays.is_flat(scores):
            shared = arrays.to_host(arrays.numbers(scores, "scores", host=True))
            tested, seen = sources.read(given, None, len(shared), options)
            matrix = Matrix(np.broadcast_to(shared, (count_users(tested), len(shared))), "scores")
        else:
            matrix = ranking.matrix(scores, "scores", "users x items")
            tested, seen = sources.read(given, *matrix.shape, options)
        everyone = Interactions.of(tested, seen, matrix.shape, options, run, sources.item_ids)
        parts = [
            score_all(backend, part, matrix.take_rows(users), matrix.shape[1], everyone.of_users(users), options)
            for users, part in kept_parts(mask, [matrix.values], run)
        ]
        return parts[0] if len(parts) == 1 else PerUser.joined(parts, options)

    return dispatch.call("Ranking", scores, rank, execution)
