"""Scoring a users x items matrix, or one score an item for all users."""

from typing import NamedTuple

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.masking import kept_parts
from fastmetrics.primitives.ranking import Matrix
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.formulas import PerUser
from fastmetrics.recsys.left_out import LeftOut
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.reading.sources import Sources, count_users
from fastmetrics.recsys.scoring import score_all


class ScoredUsers(NamedTuple):
    per_user: PerUser
    options: Options
    """With their gain."""
    left_out: LeftOut


def score_matrix(
    scores: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None,
    mask: ArrayLike | None,
    sources: Sources,
    options: Options,
    execution: Execution,
) -> ScoredUsers:
    if arrays.is_pandas(scores):
        user_labels = scores.index if scores.ndim == 2 else None
        sources.refuse_ignored_labels([test, train], user_labels, scores.axes[-1])

    def rank(backend: Backend, run: Run) -> ScoredUsers:
        tested, seen = test, train
        if arrays.is_flat(scores):
            shared = arrays.to_host(arrays.numbers(scores, "scores", host=True))
            tested, seen = sources.read({"test": test, "train": train}, None, len(shared), options)
            matrix = Matrix(np.broadcast_to(shared, (count_users(tested), len(shared))), "scores")
        else:
            matrix = ranking.matrix(scores, "scores", "users x items")
        everyone, used = sources.interactions(tested, seen, matrix.shape, options, run)
        parts = [
            score_all(backend, part, matrix.take_rows(users), matrix.shape[1], everyone.of_users(users), used)
            for users, part in kept_parts(mask, [matrix.values], run)
        ]
        per_user = parts[0] if len(parts) == 1 else PerUser.joined(parts, used)
        return ScoredUsers(per_user, used, sources.left_out(matrix.shape[1]))

    return dispatch.call("Ranking", scores, rank, execution)
