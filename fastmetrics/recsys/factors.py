"""Scoring user and item factors."""

from dataclasses import dataclass, replace
from typing import Any

from fastmetrics import dispatch
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.primitives.ranking import Metric
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import interactions
from fastmetrics.recsys.exposure import Exposure, popularity_in
from fastmetrics.recsys.formulas import RecsysResult
from fastmetrics.recsys.interactions import Interactions
from fastmetrics.recsys.left_out import result_of
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.scoring import score_all
from fastmetrics.recsys.sources import Sources


@dataclass
class FactorJob:
    users: ArrayLike
    items: ArrayLike
    test: Any
    train: Any
    metric: Metric
    item_bias: ArrayLike | None
    beyond_accuracy: bool
    sources: Sources
    options: Options

    def score(self, execution: Execution) -> RecsysResult:
        def rank(backend: Backend, run: Run) -> RecsysResult:
            names = "users", "items"
            scores = ranking.embeddings(backend, run, self.users, self.items, names, self.metric, self.item_bias)
            users, items = scores.shape
            given, options = self.sources.interactions(self.test, self.train, scores.shape, self.options, run)
            exposure = self.exposure(given, users, items)
            per_user = score_all(backend, run, scores, items, given, options, exposure)
            left_out = self.sources.left_out(items)
            result = result_of(per_user, options, self.sources.user_ids, left_out, metric=self.metric)
            return exposure.added_to(result) if exposure else result

        return dispatch.call("Ranking", self.users, rank, execution)

    def exposure(self, given: Interactions, users: int, items: int) -> Exposure | None:
        if not self.beyond_accuracy:
            return None
        return Exposure(self.options.k, users, popularity_in(given.train, items), users, given.train.excluded.for_all)

    def of_users(self, own: slice, with_unserved: bool) -> "FactorJob":
        """One process's share. The inputs are read whole, since they may name any user."""
        shape = len(self.users), len(self.items)
        test, train = self.sources.read({"test": self.test, "train": self.train}, *shape, self.options)
        return replace(
            self,
            users=self.users[own],
            test=interactions.read_test(test, *shape).take_rows(own),
            train=interactions.read_seen(train, "train", *shape).of_users(own),
            sources=self.sources.of_users(own, with_unserved),
        )
