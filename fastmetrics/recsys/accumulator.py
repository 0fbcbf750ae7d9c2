"""Recommender metrics for batches of users."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self, Unpack

import numpy as np

from fastmetrics.core.accumulators import BaseAccumulator
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Execution
from fastmetrics.core.ranking import NoMatch
from fastmetrics.core.states import State, saved_array, saved_if_known
from fastmetrics.files.description import Columns
from fastmetrics.primitives.ranking import Ties
from fastmetrics.recsys.formulas import MEANS, PerUser, RecsysResult, summarise
from fastmetrics.recsys.matrices import score_matrix
from fastmetrics.recsys.options import Gain, MapDenominator, Options, Overlap
from fastmetrics.recsys.sources import Sources


class Accumulator(BaseAccumulator):
    """`from_scores` for batches of users. It keeps each user's values, never their scores."""

    def __init__(
        self,
        *,
        k: int | Iterable[int] = 10,
        auc: bool = False,
        gain: Gain = "binary",
        min_grade: float | None = None,
        no_match: NoMatch | None = None,
        overlap: Overlap = "error",
        ties: Ties = "index",
        map_denominator: MapDenominator = "relevant",
        **execution: Unpack[Execution],
    ) -> None:
        self._options = Options(k, gain, map_denominator, auc, overlap, ties, min_grade, no_match)
        super().__init__(asdict(self._options), self._options.settings(), execution)

    def reset(self) -> None:
        self._batches: list[PerUser] = []

    def update(
        self,
        scores: ArrayLike,
        test: ArrayLike,
        train: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        columns: Columns | None = None,
    ) -> None:
        """Add a batch: its users x items `scores`, and the same users' rows of `test` and `train`."""
        sources, _ = Sources.of({"columns": columns})
        self._batches.append(score_matrix(scores, test, train, mask, sources, self._options, self._execution))

    def compute(self) -> RecsysResult:
        return summarise(PerUser.joined(self._batches, self._options), self._options)

    def headline_names(self) -> list[str]:
        at_k = [f"{metric}@{k}" for metric in (*MEANS, "hit_ratio") for k in self._options.k]
        return [*at_k, "auc"] if self._options.auc else at_k

    def _absorb(self, other: Self) -> None:
        self._batches.extend(other._batches[:])

    def _state(self) -> State:
        return PerUser.joined(self._batches, self._options)._asdict()

    def _restore(self, state: State) -> None:
        cutoffs = len(self._options.k)
        relevant = saved_array(state, "relevant", np.int64, (None,))
        users = len(relevant)
        per_user = PerUser(
            means=saved_array(state, "means", np.float64, (len(MEANS), cutoffs, users)),
            hits=saved_array(state, "hits", np.int64, (cutoffs, users)),
            relevant=relevant,
            auc=saved_array(state, "auc", np.float64, (users,)),
            tied=saved_if_known(state, "tied", np.bool_, (users,)),
            keys=saved_if_known(state, "keys", np.int64, (users,)),
        )
        self._batches = [per_user]

    @staticmethod
    def _from_attributes(old: dict[str, Any]) -> tuple[dict[str, Any], State]:
        return asdict(old["_options"]), PerUser.joined(old["_batches"], old["_options"])._asdict()
