"""Re-ID with the queries, the gallery or both spread across ranks."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import identifiers
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.dispatch.sharded_backend import ShardedBackend
from fastmetrics.dispatch.shards import Shard, embedding_rows, fingerprint
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run
from fastmetrics.reid import from_distances, from_embeddings, self_matches
from fastmetrics.reid.formulas import ReidResult, summarise
from fastmetrics.reid.matches import Matches, pair_of, require_both_cameras
from fastmetrics.reid.options import Options, labels_of
from fastmetrics.reid.per_query import PerQuery
from fastmetrics.reid.scoring import score_queries
from fastmetrics.reid.self_matches import OwnCopies

Sharded = Literal["queries", "gallery", "both"]


def reid(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    sharded: Sharded,
    query_indices: ArrayLike | None = None,
    gallery_indices: ArrayLike | None = None,
    group: Any = None,
    **keywords: Any,
) -> ReidResult:
    """`fm.reid.from_embeddings`, with its keywords. Each rank passes its own rows of what is `sharded`.

    The indices of a sharded side are its rows' numbers in the data set, or a mask of the rows to keep.
    """
    with Processes(group).together() as processes:
        checks.choice(sharded, "sharded", Sharded)
        chosen, execution = split_keywords(from_embeddings, keywords)
        more = labels_of(chosen["exclude_same"], chosen["exclude_different"])
        options = Options(**chosen)
        processes.agree(sharded=sharded, cameras=query_cams is not None, **settings_of(options, execution))
        if (sharded == "gallery" and query_indices is not None) or (
            sharded == "queries" and gallery_indices is not None
        ):
            raise InputError(f"indices go with a side that is sharded, but only the {sharded} side is")
        if options.single_gallery_shot and sharded != "queries":
            raise InputError("single_gallery_shot needs the whole gallery on every rank; use sharded='queries'")
        require_both_cameras(query_cams, gallery_cams)

        def rank(backend: Backend, run: Run) -> ReidResult:
            queries = _LabelledRows.of(processes, "query", query, query_ids, query_cams, more)
            items = _LabelledRows.of(processes, "gallery", gallery, gallery_ids, gallery_cams, more)
            is_pooled = options.rerank is not None  # every row's neighbours are among all the others
            if sharded != "gallery":
                query_shard = Shard.of(processes, len(queries.rows), query_indices, "query_indices")
                queries = queries.of_shard(query_shard, gathered=sharded == "both" or is_pooled)
            if sharded != "queries":
                item_shard = Shard.of(processes, len(items.rows), gallery_indices, "gallery_indices")
                items = items.of_shard(item_shard, gathered=is_pooled)

            scores = ranking.embeddings(backend, run, queries.rows, items.rows, ("query", "gallery"), chosen["metric"])
            matches = _matches(queries.labels, items.labels, options)
            if options.self_matches == "error" and self_matches.could_occur(matches.labels):
                splits = sharded == "queries" and not is_pooled, sharded != "queries" and not is_pooled
                _require_no_self_matches(processes, scores, matches, *splits)
            if is_pooled:
                processes.agree(everything=fingerprint([scores.queries, scores.items, *queries.labels, *items.labels]))
                return summarise(score_queries(backend, run, scores, matches, options), options, matches)
            if sharded == "queries":
                processes.agree(gallery=fingerprint([scores.items, *items.labels]))
                return _gathered(query_shard, score_queries(backend, run, scores, matches, options), options, matches)
            processes.agree(queries=fingerprint([scores.queries, *queries.labels]))
            matches = _global_matches(item_shard, matches, queries.labels, items.labels, options)
            spread = cast(Backend, ShardedBackend(backend, item_shard))
            return summarise(score_queries(spread, run, scores, matches, options), options, matches)

        return dispatch.call("Ranking", gallery, rank, execution, processes)


def reid_distances(
    distances: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    query_indices: ArrayLike | None = None,
    group: Any = None,
    **keywords: Any,
) -> ReidResult:
    """`fm.reid.from_distances`, where each rank passes the rows and labels of its own queries."""
    with Processes(group).together() as processes:
        chosen, execution = split_keywords(from_distances, keywords)
        more = labels_of(chosen["exclude_same"], chosen["exclude_different"])
        options = Options(None, **chosen)
        require_both_cameras(query_cams, gallery_cams)

        def rank(backend: Backend, run: Run) -> ReidResult:
            queries = _LabelledRows.of(processes, "query", distances, query_ids, query_cams, more, "distances")
            gallery_labels = _labels(gallery_ids, gallery_cams, more, "gallery", queries.rows.shape[1])
            processes.agree(gallery=fingerprint(gallery_labels), **settings_of(options, execution))
            shard = Shard.of(processes, len(queries.rows), query_indices, "query_indices")
            queries = queries.of_shard(shard, gathered=False)
            matches = _matches(queries.labels, gallery_labels, options)
            scores = ranking.matrix(queries.rows, "distances", "queries x gallery", lower_is_better=True)
            return _gathered(shard, score_queries(backend, run, scores, matches, options), options, matches)

        return dispatch.call("Ranking", distances, rank, execution, processes)


def _require_no_self_matches(
    processes: Processes, scores: Embeddings, matches: Matches, splits_queries: bool, splits_gallery: bool
) -> None:
    """As one process would, from the copies that each rank finds among its own rows."""
    totals = np.sum(processes.exchange(scores.shape), axis=0).tolist()
    queries = totals[0] if splits_queries else scores.shape[0]
    items = totals[1] if splits_gallery else scores.shape[1]
    if len(set(processes.exchange((queries, items)))) > 1 or queries != items:
        return
    labels = matches.labels
    if splits_gallery:
        labels = labels._replace(same_label=np.sum(processes.exchange(labels.same_label), axis=0))
    of_ranks = processes.exchange(list(self_matches.copies_in(scores, labels, self_matches.looked_at(labels))))
    copies = [each for own in of_ranks for each in own]
    if splits_gallery:
        copies = [
            OwnCopies(sum(each.equal for each in parts), sum(each.others for each in parts), False)
            for parts in zip(*of_ranks, strict=True)
        ]
    self_matches.refuse_if_found(copies, scores, (queries, items), self_matches.one_set_hint())


class _LabelledRows(NamedTuple):
    rows: Array
    labels: list[Any]
    """As `_labels` gives them."""

    @classmethod
    def of(
        cls,
        processes: Processes,
        side: str,
        given: ArrayLike,
        ids: ArrayLike,
        cams: ArrayLike | None,
        more: dict[str, Any],
        name: str | None = None,
    ) -> "_LabelledRows":
        rows = embedding_rows(processes, given, name or side)
        return cls(rows, _labels(ids, cams, more, side, len(rows)))

    def of_shard(self, shard: Shard, gathered: bool) -> "_LabelledRows":
        """The rows that count: this rank's, or those of all ranks if they are `gathered`."""
        rows = self.rows[shard.rows]
        labels = [each[shard.rows] for each in self.labels]
        if gathered:
            rows = shard.in_input_order(arrays.to_host(rows))
            labels = [shard.in_input_order(each.astype(object)) for each in labels]
        return _LabelledRows(rows, labels)


def _labels(ids: ArrayLike, cams: ArrayLike | None, more: dict[str, Any], side: str, count: int) -> list[Any]:
    """A side's ids, the labels of its exclusions by the order of their names, and its cameras if it has any."""
    named = [("ids", ids), *((name, pair_of(name, more[name])[side == "gallery"]) for name in sorted(more))]
    named += [] if cams is None else [("cams", cams)]
    return [identifiers(value, f"{side}_{name}", count, f"{side} rows of this rank") for name, value in named]


def _matches(query_labels: list[Any], gallery_labels: list[Any], options: Options) -> Matches:
    ids, *pairs = zip(query_labels, gallery_labels, strict=True)
    more = dict(zip(sorted([*options.exclude_same, *options.exclude_different]), pairs, strict=False))
    query_cams, gallery_cams = pairs[-1] if len(pairs) > len(more) else (None, None)
    return Matches.of((len(ids[0]), len(ids[1])), ids[0], ids[1], query_cams, gallery_cams, options, more)


def _global_matches(
    items: Shard, local: Matches, query_labels: list[Any], gallery_labels: list[Any], options: Options
) -> Matches:
    """Only the labels of items that share a query's id travel; distractors and junk stay where they are."""
    wanted = np.flatnonzero(np.isin(local.labels.of_items, local.labels.of_rows))
    relevant = replace(items, numbers=items.numbers[wanted])
    labels = [relevant.in_input_order(each[wanted].astype(object)) for each in gallery_labels]
    matches = _matches(query_labels, labels, options)
    numbers = relevant.in_input_order(relevant.numbers)
    junk = items.numbers[local.labels.of_items == REMOVED]
    junk_count = sum(items.team.exchange(local.junk_count))
    return replace(matches, numbers=numbers, own_junk=junk, items=items.total, junk_count=junk_count)


def _gathered(queries: Shard, own: PerQuery, options: Options, matches: Matches) -> ReidResult:
    everyones = {name: queries.in_input_order(getattr(own, name)) for name in own._fields if name != "shot_cmc"}
    shot_cmc = np.sum(queries.team.exchange(own.shot_cmc), axis=0)
    keys = queries.in_input_order(matches.query_keys(), axis=1)
    return summarise(PerQuery(**everyones, shot_cmc=shot_cmc), options, matches, keys)
