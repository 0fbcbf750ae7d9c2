"""Recommender metrics with the users or the catalogue spread across ranks."""

from collections.abc import Iterator
from typing import Any, Literal, cast

import numpy as np

from fastmetrics.core import checks, dispatch, ranking
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.dispatch import Backend
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.distributed.sharded_backend import ShardedBackend
from fastmetrics.distributed.shards import DIGEST_VALUES, Shard, embedding_rows, fingerprint
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import from_embeddings
from fastmetrics.recsys.exposure import Exposure, popularity_in
from fastmetrics.recsys.formulas import PerUser, RecsysResult, summarise
from fastmetrics.recsys.interactions import Interactions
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
        sources.name_rows(chosen.pop("user_ids"), chosen.pop("item_ids"))
        metric, bias = chosen.pop("metric"), chosen.pop("item_bias")
        beyond_accuracy = bool(chosen.pop("beyond_accuracy"))
        options = Options(**chosen)
        has = {"item_bias": bias is not None, "user_ids": sources.user_ids is not None}
        processes.agree(
            sharded=sharded, metric=metric, beyond_accuracy=beyond_accuracy, **has, **settings_of(options, execution)
        )

        def rank(backend: Backend, run: Run) -> RecsysResult:
            sides = embedding_rows(processes, users, "users"), embedding_rows(processes, items, "items")
            rows, own_items = map(len, sides)
            shard = Shard.of(processes, rows if sharded == "users" else own_items, indices, "indices")
            scores = ranking.embeddings(backend, run, *sides, ("users", "items"), metric, bias)
            count = own_items if sharded == "users" else shard.total
            tested, seen = sources.read({"test": test, "train": train}, rows, count, options)
            given = Interactions.of(tested, seen, (rows, count), options, run, sources.item_ids)
            user_ids = sources.user_ids
            if sharded == "users":
                per_user, exposure = _of_own_users(backend, run, shard, scores, given, options, beyond_accuracy)
                user_ids = None if user_ids is None else shard.in_input_order(user_ids[shard.rows])
            else:
                per_user, exposure = _of_own_items(backend, run, shard, scores, given, options, beyond_accuracy)
            result = summarise(per_user, options, user_ids, metric=metric)
            return exposure.added_to(result) if exposure else result

        return dispatch.call("Ranking", items, rank, execution, processes)


def _of_own_users(
    backend: Backend,
    run: Run,
    shard: Shard,
    scores: Embeddings,
    given: Interactions,
    options: Options,
    beyond_accuracy: bool,
) -> tuple[PerUser, Exposure | None]:
    processes = shard.processes
    items = scores.shape[1]
    processes.agree(items=fingerprint([scores.items, scores.bias]))
    given = given.of_users(shard.rows)
    exposure = None
    if beyond_accuracy:
        popularity = np.sum(processes.exchange(popularity_in(given.train, items)), axis=0)
        exposure = Exposure(options.k, len(shard.numbers), popularity, shard.total)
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
    beyond_accuracy: bool,
) -> tuple[PerUser, Exposure | None]:
    users = scores.shape[0]
    shard.processes.agree(users_and_interactions=fingerprint(_shared_by_all(scores.queries, given)))
    spread = cast(Backend, ShardedBackend(backend, shard))
    exposure = Exposure(options.k, users, popularity_in(given.train, shard.total), users) if beyond_accuracy else None
    return score_all(spread, run, scores.take_items(shard.rows), shard.total, given, options, exposure), exposure


def _shared_by_all(users: Array, given: Interactions) -> Iterator[Array]:
    yield from (users, *given.test.lists, given.test.grades)
    for _, train in given.train.blocks(DIGEST_VALUES):
        yield from train
