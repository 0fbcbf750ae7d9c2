"""One process's part of a job with factors: all of it, its own users, or its own items."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import checks
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.sharded_backend import ShardedBackend
from fastmetrics.dispatch.shards import DIGEST_VALUES, Shard, agree_on, embedding_rows, fingerprint
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import interactions
from fastmetrics.recsys.exposure import Exposure, popularity_in
from fastmetrics.recsys.formulas import PerUser
from fastmetrics.recsys.interactions import Interactions
from fastmetrics.recsys.left_out import LeftOut
from fastmetrics.recsys.options import FactorOptions, Options
from fastmetrics.recsys.reading.sources import Sources

Sharded = Literal["users", "items"]
Part = tuple[Backend, Embeddings, Interactions]
Users = tuple[PerUser, NDArray[Any] | None, LeftOut]
"""The values of all the users, their ids, and who and what was not ranked."""


@dataclass
class FactorJob:
    users: ArrayLike
    items: ArrayLike
    test: Any
    train: Any
    sources: Sources
    factors: FactorOptions
    options: Options

    @classmethod
    def of(cls, users: Any, items: Any, test: Any, train: Any, keywords: Mapping[str, Any]) -> tuple[Self, Execution]:
        sources, rest = Sources.of(keywords, takes_ids=True)
        factors, rest = FactorOptions.from_keywords(rest)
        options, execution = Options.from_keywords(rest)
        sources.refuse_ignored_labels([test, train], getattr(users, "index", None), getattr(items, "index", None))
        return cls(users, items, test, train, sources, factors, options), execution

    def of_own_users(self, team: Team) -> Self:
        """Where every process has the whole job. The inputs are read whole, since they may name any user."""
        shape = len(self.users), len(self.items)
        own = team.share(len(self.users))
        test, train = self.sources.read({"test": self.test, "train": self.train}, *shape, self.options)
        return replace(
            self,
            users=self.users[own],
            test=interactions.read_test(test, *shape).take_rows(own),
            train=interactions.read_seen(train, "train", *shape).of_users(own),
            sources=self.sources.of_users(own, with_unserved=team.is_main),
        )


class Share:
    """The whole job."""

    users: int
    items: int
    """Of all the processes, once there are `scores`."""

    def __init__(self, job: FactorJob) -> None:
        self.job = job

    def scores(self, backend: Backend, run: Run) -> Embeddings:
        job, names = self.job, ("users", "items")
        scores = ranking.embeddings(
            backend, run, job.users, job.items, names, job.factors.metric, job.factors.item_bias
        )
        self.users, self.items = self._whole_shape(*scores.shape)
        return scores

    def interactions(self, scores: Embeddings, run: Run) -> tuple[Interactions, Options]:
        job = self.job
        return job.sources.interactions(job.test, job.train, (scores.shape[0], self.items), job.options, run)

    def own_part(self, backend: Backend, scores: Embeddings, given: Interactions) -> Part:
        """Without the rows that are padding, and with a backend that ranks among the items of every process."""
        return backend, scores, given

    def exposure(self, given: Interactions) -> Exposure:
        popularity = popularity_in(given.train, self.items)
        return Exposure(self.job.options.k, self.users, popularity, self.users, given.train.excluded.for_all)

    def all_users(self, own: PerUser, exposure: Exposure | None) -> Users:
        """The `exposure` becomes that of all users too."""
        return own, self.job.sources.user_ids, self.job.sources.left_out(self.items)

    def _whole_shape(self, users: int, items: int) -> tuple[int, int]:
        return users, items


class Sharding(NamedTuple):
    team: Team
    sharded: Sharded
    indices: ArrayLike | None = None

    def share_of(self, job: FactorJob, execution: Execution) -> Share:
        team, sharded, indices = self
        checks.choice(sharded, "sharded", Sharded)
        has = {"item_bias": job.factors.item_bias is not None, "user_ids": job.sources.user_ids is not None}
        agree_on(team, job.options, execution, sharded=sharded, **vars(job.factors) | has)
        job = replace(
            job, users=embedding_rows(team, job.users, "users"), items=embedding_rows(team, job.items, "items")
        )
        if sharded == "users":
            return OwnUsers(job, Shard.of(team, len(job.users), indices, "indices"))
        return OwnItems(job, Shard.of(team, len(job.items), indices, "indices"))


class TeamShare(Share):
    def __init__(self, job: FactorJob, shard: Shard) -> None:
        super().__init__(job)
        self.shard = shard
        self.team = shard.team

    def interactions(self, scores: Embeddings, run: Run) -> tuple[Interactions, Options]:
        given, options = super().interactions(scores, run)
        if "linear" in self.team.exchange(options.gain):  # a rank without grades has no layout to go by
            options = self.job.options.with_gain("linear")
        self.team.agree(exclude_items=fingerprint([given.train.excluded.for_all]))
        return given, options


class OwnUsers(TeamShare):
    def own_part(self, backend: Backend, scores: Embeddings, given: Interactions) -> Part:
        self.team.agree(items=fingerprint([scores.items, scores.bias]))
        return backend, scores.take_rows(self.shard.rows), given.of_users(self.shard.rows)

    def exposure(self, given: Interactions) -> Exposure:
        popularity = np.sum(self.team.exchange(popularity_in(given.train, self.items)), axis=0)
        own = len(self.shard.numbers)
        return Exposure(self.job.options.k, own, popularity, self.users, given.train.excluded.for_all)

    def all_users(self, own: PerUser, exposure: Exposure | None) -> Users:
        _, user_ids, left_out = super().all_users(own, exposure)
        in_input_order = self.shard.in_input_order
        if exposure:
            exposure.shown = np.sum(self.team.exchange(exposure.shown), axis=0)
            exposure.surprise = in_input_order(exposure.surprise, axis=-1)
            exposure.listed = in_input_order(exposure.listed, axis=-1)
        per_user = PerUser(*(in_input_order(field, axis=-1) for field in cast(Any, own)))
        user_ids = None if user_ids is None else in_input_order(user_ids[self.shard.rows])
        return per_user, user_ids, LeftOut.joined(self.team.exchange(left_out), user_ids)

    def _whole_shape(self, users: int, items: int) -> tuple[int, int]:
        return self.shard.total, items


class OwnItems(TeamShare):
    def own_part(self, backend: Backend, scores: Embeddings, given: Interactions) -> Part:
        self.team.agree(users_and_interactions=fingerprint(_shared_by_all(scores.queries, given)))
        return cast(Backend, ShardedBackend(backend, self.shard)), scores.take_items(self.shard.rows), given

    def _whole_shape(self, users: int, items: int) -> tuple[int, int]:
        return users, self.shard.total


def _shared_by_all(users: Array, given: Interactions) -> Iterator[Array]:
    yield from (users, *given.test.lists, given.test.grades)
    for _, train in given.train.blocks(DIGEST_VALUES):
        yield from train
    yield from given.candidates.stored if given.candidates else ()
