"""Recommender metrics with the users or the catalogue spread across ranks."""

from typing import Any, Literal, cast

import numpy as np

from fastmetrics.core import checks, ranking
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Backend, start
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Ranks
from fastmetrics.distributed.sharded_backend import ShardedBackend
from fastmetrics.distributed.shards import Shard, embedding_rows, fingerprint
from fastmetrics.recsys import from_embeddings
from fastmetrics.recsys.formulas import PerUser, RecsysResult, summarise
from fastmetrics.recsys.interactions import Split
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.scoring import score_split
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
    with Ranks(group).together() as ranks:
        checks.choice(sharded, "sharded", Sharded)
        chosen, rest = split_keywords(from_embeddings, keywords)
        sources, execution = Sources.of(rest)
        sources.name_rows(chosen.pop("user_ids"), chosen.pop("item_ids"))
        metric, bias = chosen.pop("metric"), chosen.pop("item_bias")
        options = Options(**chosen)
        given = {"item_bias": bias is not None, "user_ids": sources.user_ids is not None}
        ranks.agree(sharded=sharded, metric=metric, **given, **settings_of(options, execution))
        users, items = (
            embedding_rows(ranks, users, "users", execution),
            embedding_rows(ranks, items, "items", execution),
        )
        shard = Shard.of(ranks, len(users if sharded == "users" else items), indices, "indices")
        with start("Ranking", items, **execution) as (backend, run):
            scores = ranking.embeddings(backend, run, users, items, ("users", "items"), metric, bias)
            count = len(items) if sharded == "users" else shard.total
            test, train = sources.read({"test": test, "train": train}, len(users), count, options)
            split, user_ids = Split.of(test, train, len(users), count, options), sources.user_ids
            if sharded == "users":
                ranks.agree(items=fingerprint(scores.items, scores.bias))
                kept = split.pick_rows(np.arange(len(users))[shard.rows])
                own = score_split(backend, run, scores.take_rows(shard.rows), count, kept, options)
                per_user = PerUser(*(shard.in_input_order(field, axis=-1) for field in cast(Any, own)))
                user_ids = None if user_ids is None else shard.in_input_order(user_ids[shard.rows])
            else:
                ranks.agree(
                    users_and_interactions=fingerprint(
                        scores.queries, *split.test.lists, split.test.grades, *split.train
                    )
                )
                spread = cast(Backend, ShardedBackend(backend, shard))
                per_user = score_split(spread, run, scores.take_items(shard.rows), count, split, options)
        return summarise(per_user, options, user_ids, metric=metric)
