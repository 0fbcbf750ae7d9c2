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
from fastmetrics.reid.matches import Matches, pair_of, require_both_cameras
from fastmetrics.reid.options import Options, labels_of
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
        more = labels_of(chosen["exclude_same"], chosen["exclude_different"])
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
        query_labels = _labels(query_ids, query_cams, more, "query", len(query))
        gallery_labels = _labels(gallery_ids, gallery_cams, more, "gallery", len(gallery))
        require_both_cameras(query_cams, gallery_cams)
        if sharded != "gallery":
            queries = Shard.of(processes, len(query), query_indices, "query_indices")
            query = query[queries.rows]
            query_labels = [labels[queries.rows] for labels in query_labels]
        is_pooled = options.rerank is not None  # every row's neighbours are among all the others
        if sharded == "both" or (is_pooled and sharded == "queries"):
            query = queries.in_input_order(arrays.to_host(query))
            query_labels = [queries.in_input_order(labels.astype(object)) for labels in query_labels]
        if sharded != "queries":
            items = Shard.of(processes, len(gallery), gallery_indices, "gallery_indices")
            gallery = gallery[items.rows]
            gallery_labels = [labels[items.rows] for labels in gallery_labels]
            if is_pooled:
                gallery = items.in_input_order(arrays.to_host(gallery))
                gallery_labels = [items.in_input_order(labels.astype(object)) for labels in gallery_labels]

        with start("Ranking", gallery, **execution) as (backend, run):
            scores = ranking.embeddings(backend, run, query, gallery, ("query", "gallery"), chosen["metric"])
            matches = _matches(query_labels, gallery_labels, options)
            if is_pooled:
                processes.agree(everything=fingerprint([scores.queries, scores.items, *query_labels, *gallery_labels]))
                return summarise(score_queries(backend, run, scores, matches, options), options, matches)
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
        more = labels_of(chosen["exclude_same"], chosen["exclude_different"])
        options = Options(None, **chosen)
        distances = embedding_rows(processes, distances, "distances", execution)
        query_labels = _labels(query_ids, query_cams, more, "query", len(distances))
        gallery_labels = _labels(gallery_ids, gallery_cams, more, "gallery", distances.shape[1])
        require_both_cameras(query_cams, gallery_cams)
        processes.agree(gallery=fingerprint(gallery_labels), **settings_of(options, execution))
        queries = Shard.of(processes, len(distances), query_indices, "query_indices")
        matches = _matches([labels[queries.rows] for labels in query_labels], gallery_labels, options)
        with start("Ranking", distances, **execution) as (backend, run):
            scores = ranking.matrix(
                backend, distances[queries.rows], "distances", "queries x gallery", lower_is_better=True
            )
            return _gathered(queries, score_queries(backend, run, scores, matches, options), options, matches)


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
    junk_count = sum(items.processes.exchange(local.junk_count))
    return replace(matches, numbers=numbers, own_junk=junk, items=items.total, junk_count=junk_count)


def _gathered(queries: Shard, own: PerQuery, options: Options, matches: Matches) -> ReidResult:
    everyones = {name: queries.in_input_order(getattr(own, name)) for name in own._fields if name != "shot_cmc"}
    shot_cmc = np.sum(queries.processes.exchange(own.shot_cmc), axis=0)
    keys = queries.in_input_order(matches.query_keys(), axis=1)
    return summarise(PerQuery(**everyones, shot_cmc=shot_cmc), options, matches, keys)
