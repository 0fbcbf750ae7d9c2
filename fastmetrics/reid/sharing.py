"""One process's part of a Re-ID job: all of it, or its own queries, its own gallery items or both."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple, cast

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import Identifiers
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Backend, Execution
from fastmetrics.dispatch.sharded_backend import ShardedBackend
from fastmetrics.dispatch.shards import Shard, agree_on, embedding_rows, fingerprint
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.ranking import Embeddings, Scores
from fastmetrics.reid import self_matches
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.per_query import PerQuery
from fastmetrics.reid.self_matches import OwnCopies
from fastmetrics.reid.sets import ItemSet, Sets

Sharded = Literal["queries", "gallery", "both"]
Queries = tuple[PerQuery, Identifiers, Callable[[], Ints]]
"""The values of all the queries, their ids, and their `Matches.query_keys`."""


class Sharding(NamedTuple):
    team: Team
    sharded: Sharded
    query_indices: ArrayLike | None = None
    gallery_indices: ArrayLike | None = None


class Share:
    """The whole job."""

    def __init__(self, sets: Sets) -> None:
        self.sets = sets

    def require_no_self_matches(self, scores: Scores, matches: Matches) -> None:
        if scores.shape[0] == scores.shape[1]:
            self_matches.require_no_self_matches(scores, matches.labels)

    def whole_gallery(self, backend: Backend, scores: Scores, matches: Matches) -> tuple[Backend, Matches]:
        """A backend that ranks among the items of every process, and the matches among those."""
        return backend, matches

    def all_queries(self, own: PerQuery, matches: Matches) -> Queries:
        return own, matches.query_ids, matches.query_keys


class TeamShare(Share):
    """At most one side stays split. Re-ranking needs every row, so then both sides are gathered."""

    def __init__(self, given: Sets, sharding: Sharding, options: Options, execution: Execution) -> None:
        team, sharded, query_indices, gallery_indices = sharding
        checks.choice(sharded, "sharded", Sharded)
        agree_on(team, options, execution, sharded=sharded, cameras=given.query.cams is not None)
        if {"gallery": query_indices, "queries": gallery_indices}.get(sharded) is not None:
            raise InputError(f"indices go with a side that is sharded, but only the {sharded} side is")
        if options.single_gallery_shot and sharded != "queries":
            raise InputError("single_gallery_shot needs the whole gallery on every rank", Fix(sharded="queries"))
        self._team = team
        self._options = options
        self._query_shard: Shard | None = None
        self._gallery_shard: Shard | None = None
        query, gallery = self._checked(given)
        is_pooled = options.rerank is not None
        if sharded != "gallery":
            shard = Shard.of(team, len(query.rows), query_indices, "query_indices")
            query, self._query_shard = _kept(query, shard, is_gathered=is_pooled or sharded == "both")
        if sharded != "queries":
            shard = Shard.of(team, len(gallery.rows), gallery_indices, "gallery_indices")
            gallery, self._gallery_shard = _kept(gallery, shard, is_gathered=is_pooled)
        super().__init__(Sets(query, gallery))

    def require_no_self_matches(self, scores: Scores, matches: Matches) -> None:
        """As one process would, from the copies that each rank finds among its own rows."""
        labels = matches.labels
        if not isinstance(scores, Embeddings) or not self_matches.could_occur(labels):
            return
        queries = self._query_shard.total if self._query_shard else scores.shape[0]
        items = self._gallery_shard.total if self._gallery_shard else scores.shape[1]
        if len(set(self._team.exchange((queries, items)))) > 1 or queries != items:
            return
        if self._gallery_shard:
            labels = labels._replace(same_label=np.sum(self._team.exchange(labels.same_label), axis=0))
        of_ranks = self._team.exchange(list(self_matches.copies_in(scores, labels, self_matches.looked_at(labels))))
        copies = [each for own in of_ranks for each in own]
        if self._gallery_shard:
            copies = [
                OwnCopies(sum(each.equal for each in parts), sum(each.others for each in parts), False)
                for parts in zip(*of_ranks, strict=True)
            ]
        self_matches.refuse_if_found(copies, scores, (queries, items))

    def whole_gallery(self, backend: Backend, scores: Scores, matches: Matches) -> tuple[Backend, Matches]:
        query, gallery = self.sets.query, self.sets.items
        if self._query_shard is None:
            self._team.agree(queries=fingerprint([query.rows, *query.all_labels()]))
        if (shard := self._gallery_shard) is None:
            self._team.agree(gallery=fingerprint([gallery.rows, *gallery.all_labels()]))
            return backend, matches
        return cast(Backend, ShardedBackend(backend, shard)), self._matches_of_all(shard, matches)

    def all_queries(self, own: PerQuery, matches: Matches) -> Queries:
        if (shard := self._query_shard) is None:
            return super().all_queries(own, matches)
        everyones = {name: shard.in_input_order(getattr(own, name)) for name in own._fields if name != "shot_cmc"}
        shot_cmc = np.sum(self._team.exchange(own.shot_cmc), axis=0)
        keys = shard.in_input_order(matches.query_keys(), axis=1)
        return PerQuery(**everyones, shot_cmc=shot_cmc), shard.in_input_order(matches.query_ids), keys.copy

    def _checked(self, given: Sets) -> tuple[ItemSet, ItemSet]:
        """A rank without rows may pass any empty arrays."""
        query, gallery = given.query, given.items
        is_matrix = gallery.rows is None
        query = query._replace(rows=embedding_rows(self._team, query.rows, "distances" if is_matrix else "query"))
        if not is_matrix:
            gallery = gallery._replace(rows=embedding_rows(self._team, gallery.rows, "gallery"))
        items = query.rows.shape[1] if is_matrix else len(gallery.rows)
        return (
            query.checked("query_", len(query.rows), "query rows of this rank"),
            gallery.checked("gallery_", items, "gallery rows of this rank"),
        )

    def _matches_of_all(self, shard: Shard, local: Matches) -> Matches:
        """Only the labels of items that share a query's id travel; distractors and junk stay where they are."""
        wanted = np.flatnonzero(np.isin(local.labels.of_items, local.labels.of_rows))
        relevant = replace(shard, numbers=shard.numbers[wanted])
        gallery = self.sets.items.with_labels(lambda values: relevant.in_input_order(values[wanted].astype(object)))
        numbers = relevant.in_input_order(relevant.numbers)
        matches = Matches.of(Sets(self.sets.query, gallery), (len(self.sets.query.ids), len(numbers)), self._options)
        junk = shard.numbers[local.labels.of_items == REMOVED]
        junk_count = sum(self._team.exchange(local.junk_count))
        return replace(matches, numbers=numbers, own_junk=junk, items=shard.total, junk_count=junk_count)


def _kept(items: ItemSet, shard: Shard, is_gathered: bool) -> tuple[ItemSet, Shard | None]:
    """The rows that count: this rank's with their shard, or those of all ranks."""
    own = items.take(shard.rows)
    if not is_gathered:
        return own, shard
    rows = shard.in_input_order(arrays.to_host(own.rows))
    return own.with_labels(lambda values: shard.in_input_order(values.astype(object)))._replace(rows=rows), None
