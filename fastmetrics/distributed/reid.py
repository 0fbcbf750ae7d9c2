"""Re-ID with the queries, the gallery or both spread across ranks."""

from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np

from fastmetrics.core import arrays, checks, ranking
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Backend, start
from fastmetrics.core.identifiers import identifiers
from fastmetrics.distributed.keywords import settings_of, split_keywords
from fastmetrics.distributed.processes import Processes
from fastmetrics.distributed.sharded_backend import ShardedBackend
from fastmetrics.distributed.shards import Shard, embedding_rows, fingerprint
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.reid import from_distances, from_embeddings
from fastmetrics.reid.formulas import PerQuery, ReidResult, summarise
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.scoring import score_queries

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
        options = Options(**chosen)
        processes.agree(sharded=sharded, cameras=query_cams is not None, **settings_of(options, execution))
        if (sharded == "gallery" and query_indices is not None) or (
            sharded == "queries" and gallery_indices is not None
        ):
            raise ValueError(f"indices go with a side that is sharded, but only the {sharded} side is")
        if options.single_gallery_shot and sharded != "queries":
            raise ValueError("single_gallery_shot needs the whole gallery on every rank; use sharded='queries'")
        query = embedding_rows(processes, query, "query", execution)
        gallery = embedding_rows(processes, gallery, "gallery", execution)
        query_labels = _labels(query_ids, query_cams, "query", len(query))
        gallery_labels = _labels(gallery_ids, gallery_cams, "gallery", len(gallery))
        if sharded != "gallery":
            queries = Shard.of(processes, len(query), query_indices, "query_indices")
            query = query[queries.rows]
            query_labels = [labels[queries.rows] for labels in query_labels]
        if sharded == "both":
            query = queries.in_input_order(arrays.to_host(query))
            query_labels = [queries.in_input_order(labels.astype(object)) for labels in query_labels]
        if sharded != "queries":
            items = Shard.of(processes, len(gallery), gallery_indices, "gallery_indices")
            gallery = gallery[items.rows]
            gallery_labels = [labels[items.rows] for labels in gallery_labels]

        with start("Ranking", gallery, **execution) as (backend, run):
            scores = ranking.embeddings(backend, run, query, gallery, ("query", "gallery"), chosen["metric"])
            matches = _matches(query_labels, gallery_labels, options)
            if sharded == "queries":
                processes.agree(gallery=fingerprint([scores.items, *gallery_labels]))
                return _gathered(queries, score_queries(backend, run, scores, matches, options), options, matches)
            processes.agree(queries=fingerprint([scores.queries, *query_labels]))
            matches = _global_matches(items, matches, query_labels, gallery_labels, options)
            per_query = score_queries(cast(Backend, ShardedBackend(backend, items)), run, scores, matches, options)
            return summarise(per_query, options, matches)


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
        options = Options(None, **chosen)
        distances = embedding_rows(processes, distances, "distances", execution)
        query_labels = _labels(query_ids, query_cams, "query", len(distances))
        gallery_labels = _labels(gallery_ids, gallery_cams, "gallery", distances.shape[1])
        processes.agree(gallery=fingerprint(gallery_labels), **settings_of(options, execution))
        queries = Shard.of(processes, len(distances), query_indices, "query_indices")
        matches = _matches([labels[queries.rows] for labels in query_labels], gallery_labels, options)
        with start("Ranking", distances, **execution) as (backend, run):
            scores = ranking.matrix(
                backend, distances[queries.rows], "distances", "queries x gallery", lower_is_better=True
            )
            return _gathered(queries, score_queries(backend, run, scores, matches, options), options, matches)


def _labels(ids: ArrayLike, cams: ArrayLike | None, side: str, count: int) -> list[Any]:
    """A side's ids, and its cameras if it has any."""
    named = {f"{side}_ids": ids} | ({} if cams is None else {f"{side}_cams": cams})
    return [identifiers(value, name, count, f"{side} rows of this rank") for name, value in named.items()]


def _matches(query_labels: list[Any], gallery_labels: list[Any], options: Options) -> Matches:
    query_cams, gallery_cams = (labels[1] if len(labels) > 1 else None for labels in (query_labels, gallery_labels))
    shape = len(query_labels[0]), len(gallery_labels[0])
    return Matches.of(shape, query_labels[0], gallery_labels[0], query_cams, gallery_cams, options)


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
    junk_count = sum(items.processes.exchange(local.junk_count))
    return replace(matches, numbers=numbers, own_junk=junk, items=items.total, junk_count=junk_count)


def _gathered(queries: Shard, own: PerQuery, options: Options, matches: Matches) -> ReidResult:
    ap, inp, first_rank, same_id_counts, tied = map(queries.in_input_order, own[:5])
    shot_cmc = np.sum(queries.processes.exchange(own.shot_cmc), axis=0)
    return summarise(PerQuery(ap, inp, first_rank, same_id_counts, tied, shot_cmc), options, matches)
