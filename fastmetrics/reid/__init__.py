"""Re-identification and retrieval: CMC, mAP and mINP.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from typing import Unpack

from fastmetrics.core import arrays, ranking
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.dispatch import Backend, Execution, start
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.reid.formulas import ReidResult, summarise
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import AveragePrecision, Options
from fastmetrics.reid.scoring import score_queries

__all__ = ["ReidResult", "from_distances", "from_embeddings", "leave_one_out"]


def from_embeddings(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    metric: Metric = "cosine",
    max_rank: int = 50,
    ap: AveragePrecision = "step",
    junk_id: int | str | None = -1,
    no_match: NoMatch = "skip",
    ties: Ties = "index",
    single_gallery_shot: bool = False,
    compare_ids: CompareIds = "auto",
    **execution: Unpack[Execution],
) -> ReidResult:
    """Rank a gallery (items x width) for each query (queries x width), by float64-exact scores.

    Ids and cameras are integers or strings, one a row. Gallery items with the query's id and camera are removed, as
    are those with `junk_id`. `no_match` skips a query without matches, or scores it as 0. `single_gallery_shot` makes
    the CMC the exact expectation of CUHK03's protocol, which keeps one random image of each identity. Any array
    may be a list of batches. `compare_ids` says whether "3" and "3.0" are one id, where the two sides spell it so.
    """
    options = Options(metric, max_rank, ap, junk_id, no_match, ties, single_gallery_shot, compare_ids)
    with start("Ranking", query, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, query, gallery, ("query", "gallery"), metric)
        matches = _matches(backend, scores.shape, (query_ids, gallery_ids, query_cams, gallery_cams), options)
        return summarise(score_queries(backend, run, scores, matches, options), options, matches)


def from_distances(
    distances: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    max_rank: int = 50,
    ap: AveragePrecision = "step",
    junk_id: int | str | None = -1,
    no_match: NoMatch = "skip",
    ties: Ties = "index",
    single_gallery_shot: bool = False,
    compare_ids: CompareIds = "auto",
    **execution: Unpack[Execution],
) -> ReidResult:
    """As `from_embeddings`, from a queries x gallery matrix in which lower is closer."""
    options = Options(None, max_rank, ap, junk_id, no_match, ties, single_gallery_shot, compare_ids)
    with start("Ranking", distances, **execution) as (backend, run):
        scores = ranking.matrix(backend, distances, "distances", "queries x gallery", lower_is_better=True)
        matches = _matches(backend, scores.shape, (query_ids, gallery_ids, query_cams, gallery_cams), options)
        return summarise(score_queries(backend, run, scores, matches, options), options, matches)


def leave_one_out(
    embeddings: ArrayLike,
    ids: ArrayLike,
    cams: ArrayLike | None = None,
    *,
    metric: Metric = "cosine",
    max_rank: int = 50,
    ap: AveragePrecision = "step",
    junk_id: int | str | None = -1,
    no_match: NoMatch = "skip",
    ties: Ties = "index",
    single_gallery_shot: bool = False,
    compare_ids: CompareIds = "auto",
    **execution: Unpack[Execution],
) -> ReidResult:
    """As `from_embeddings`, with every item (items x width) querying all the others."""
    options = Options(metric, max_rank, ap, junk_id, no_match, ties, single_gallery_shot, compare_ids)
    with start("Ranking", embeddings, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, embeddings, embeddings, ("embeddings", "embeddings"), metric)
        matches = Matches.among(scores.shape[0], ids, cams, options)
        return summarise(score_queries(backend, run, scores, matches, options), options, matches)


def _matches(backend: Backend, shape: tuple[int, int], labels: tuple[ArrayLike, ...], options: Options) -> Matches:
    query_ids, gallery_ids, query_cams, gallery_cams = arrays.fetched_labels(*labels, host=backend.ON_HOST)
    return Matches.of(shape, query_ids, gallery_ids, query_cams, gallery_cams, options)
