"""Recommender metrics with the users or the catalogue spread across ranks."""

from collections.abc import Iterator
from typing import Any, Literal, cast

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import checks
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.sharded_backend import ShardedBackend
from fastmetrics.dispatch.shards import DIGEST_VALUES, Shard, embedding_rows, fingerprint
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import from_embeddings
from fastmetrics.recsys.exposure import Exposure, popularity_in
from fastmetrics.recsys.factors import FactorJob
from fastmetrics.recsys.formulas import PerUser, RecsysResult
from fastmetrics.recsys.interactions import Interactions
from fastmetrics.recsys.left_out import LeftOut, result_of
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.scoring import score_all
from fastmetrics.recsys.sources import Sources

Sharded = Literal["users", "items"]


def recsys(
    users: ArrayLike,
    items: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    sharded: Sharded,
    indices: ArrayLike | None = None,
    group: Any = None,
    **keywords: Any,
) -> RecsysResult:
    """`fm.recsys.from_embeddings`, with its keywords. Each rank passes its own rows of what is `sharded`.

    `test` and `train` have a row for each of the rank's users, and number items as the whole catalogue does.
    ``item_bias`` goes with the rank's items, ``user_ids`` with its users, and ``item_ids`` with the catalogue.
    `indices` are the sharded rows' numbers, or a mask of those to keep.
    """
    with Processes(group).together() as processes:
        checks.choice(sharded, "sharded", Sharded)
        chosen, rest = split_keywords(from_embeddings, keywords)
        sources, execution = Sources.of(rest)
        sources.name_rows(chosen.pop("user_ids"), chosen.pop("item_ids"), chosen.pop("exclude_items"))
        metric, bias = chosen.pop("metric"), chosen.pop("item_bias")
        beyond_accuracy = bool(chosen.pop("beyond_accuracy"))
        job = FactorJob(users, items, test, train, metric, bias, beyond_accuracy, sources, Options(**chosen))
        return _score(processes, job, sharded, indices, execution)


def score_own_users(job: FactorJob, execution: Execution) -> RecsysResult:
    """Every rank passes the whole job, and does its share."""
    with Processes().together() as processes:
        own = job.of_users(processes.share(len(job.users)), with_unserved=processes.is_main)
        return _score(processes, own, "users", None, execution)


def _score(
    processes: Processes, job: FactorJob, sharded: Sharded, indices: ArrayLike | None, execution: Execution
) -> RecsysResult:
    sources = job.sources
    has = {"item_bias": job.item_bias is not None, "user_ids": sources.user_ids is not None}
    settings = settings_of(job.options, execution)
    processes.agree(sharded=sharded, metric=job.metric, beyond_accuracy=job.beyond_accuracy, **has, **settings)

    def rank(backend: Backend, run: Run) -> RecsysResult:
        sides = embedding_rows(processes, job.users, "users"), embedding_rows(processes, job.items, "items")
        rows, own_items = map(len, sides)
        shard = Shard.of(processes, rows if sharded == "users" else own_items, indices, "indices")
        scores = ranking.embeddings(backend, run, *sides, ("users", "items"), job.metric, job.item_bias)
        items = own_items if sharded == "users" else shard.total
        given, options = sources.interactions(job.test, job.train, (rows, items), job.options, run)
        if "linear" in processes.exchange(options.gain):  # a rank without grades has no layout to go by
            options = job.options.with_gain("linear")
        processes.agree(exclude_items=fingerprint([given.train.excluded.for_all]))
        user_ids, left_out = sources.user_ids, sources.left_out(items)
        if sharded == "users":
            per_user, exposure = _of_own_users(backend, run, shard, scores, given, options, job.beyond_accuracy)
            user_ids = None if user_ids is None else shard.in_input_order(user_ids[shard.rows])
            left_out = LeftOut.joined(processes.exchange(left_out), user_ids)
        else:
            exposure = job.exposure(given, rows, items)
            per_user = _of_own_items(backend, run, shard, scores, given, options, exposure)
        result = result_of(per_user, options, user_ids, left_out, metric=job.metric)
        return exposure.added_to(result) if exposure else result

    return dispatch.call("Ranking", job.items, rank, execution, processes)


def _of_own_users(
    backend: Backend,
    run: Run,
    shard: Shard,
    scores: Embeddings,
    given: Interactions,
    options: Options,
    beyond_accuracy: bool,
) -> tuple[PerUser, Exposure | None]:
    processes = shard.team
    items = scores.shape[1]
    processes.agree(items=fingerprint([scores.items, scores.bias]))
    given = given.of_users(shard.rows)
    exposure = None
    if beyond_accuracy:
        popularity = np.sum(processes.exchange(popularity_in(given.train, items)), axis=0)
        exposure = Exposure(options.k, len(shard.numbers), popularity, shard.total, given.train.excluded.for_all)
    own = score_all(backend, run, scores.take_rows(shard.rows), items, given, options, exposure)
    if exposure:
        exposure.shown = np.sum(processes.exchange(exposure.shown), axis=0)
        exposure.surprise = shard.in_input_order(exposure.surprise, axis=-1)
        exposure.listed = shard.in_input_order(exposure.listed, axis=-1)
    return PerUser(*(shard.in_input_order(field, axis=-1) for field in cast(Any, own))), exposure


def _of_own_items(
    backend: Backend,
    run: Run,
    shard: Shard,
    scores: Embeddings,
    given: Interactions,
    options: Options,
    exposure: Exposure | None,
) -> PerUser:
    shard.team.agree(users_and_interactions=fingerprint(_shared_by_all(scores.queries, given)))
    spread = cast(Backend, ShardedBackend(backend, shard))
    return score_all(spread, run, scores.take_items(shard.rows), shard.total, given, options, exposure)


def _shared_by_all(users: Array, given: Interactions) -> Iterator[Array]:
    yield from (users, *given.test.lists, given.test.grades)
    for _, train in given.train.blocks(DIGEST_VALUES):
        yield from train
