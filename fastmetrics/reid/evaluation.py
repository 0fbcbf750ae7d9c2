"""The functions that rank a gallery."""

from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.primitives.run import Run
from fastmetrics.reid.formulas import ReidResult, summarise
from fastmetrics.reid.lists import Lists, nearest_items
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import AveragePrecision, Exclusions, KReciprocal, Options, labels_of
from fastmetrics.reid.scoring import score_queries
from fastmetrics.reid.self_matches import SelfMatches, one_set_hint, require_no_self_matches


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
    ties: Ties = "average",
    single_gallery_shot: bool = False,
    compare_ids: CompareIds = "auto",
    exclude_same: Exclusions = None,
    exclude_different: Exclusions = None,
    rerank: KReciprocal | None = None,
    self_matches: SelfMatches = "error",
    **execution: Unpack[Execution],
) -> ReidResult:
    """Rank a gallery (items x width) for each query (queries x width), by float64-exact scores.

    Ids and cameras are integers or strings, one a row. Gallery items with the query's id and camera are removed, as
    are those with `junk_id`. `no_match` skips a query without matches, or scores it as 0. `single_gallery_shot` makes
    the CMC the exact expectation of CUHK03's protocol, which keeps one random image of each identity. Any array
    may be a list of batches. `compare_ids` says whether "3" and "3.0" are one id, where the two sides spell it so.

    `exclude_same` removes the items with the query's id and the same label, as cameras do, and `exclude_different`
    those with its id and another label. Each is a dict such as ``{"clothes": (of_queries, of_gallery)}``.
    A gallery that holds the queries themselves is refused, unless cameras remove those or `self_matches` is "keep".
    """
    more = labels_of(exclude_same, exclude_different)
    protocol = exclude_same or (), exclude_different or (), rerank, self_matches
    options = Options(metric, max_rank, ap, junk_id, no_match, ties, single_gallery_shot, compare_ids, *protocol)
    arrays.require_aligned(query, query_ids, "query and query_ids")
    arrays.require_aligned(gallery, gallery_ids, "gallery and gallery_ids")

    def rank(backend: Backend, run: Run) -> ReidResult:
        scores = ranking.embeddings(backend, run, query, gallery, ("query", "gallery"), metric)
        matches = Matches.of(scores.shape, query_ids, gallery_ids, query_cams, gallery_cams, options, more)
        if self_matches == "error" and scores.shape[0] == scores.shape[1]:
            require_no_self_matches(scores, matches.labels, one_set_hint())
        return summarise(score_queries(backend, run, scores, matches, options), options, matches)

    return dispatch.call("Ranking", query, rank, execution).indexed_like(query_ids)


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
    ties: Ties = "average",
    single_gallery_shot: bool = False,
    compare_ids: CompareIds = "auto",
    exclude_same: Exclusions = None,
    exclude_different: Exclusions = None,
    rerank: KReciprocal | None = None,
    self_matches: SelfMatches = "error",
    **execution: Unpack[Execution],
) -> ReidResult:
    """As `from_embeddings`, from a queries x gallery matrix in which lower is closer. It cannot be re-ranked."""
    more = labels_of(exclude_same, exclude_different)
    protocol = exclude_same or (), exclude_different or (), rerank, self_matches
    options = Options(None, max_rank, ap, junk_id, no_match, ties, single_gallery_shot, compare_ids, *protocol)

    def rank(backend: Backend, run: Run) -> ReidResult:
        scores = ranking.matrix(distances, "distances", "queries x gallery", lower_is_better=True)
        matches = Matches.of(scores.shape, query_ids, gallery_ids, query_cams, gallery_cams, options, more)
        if self_matches == "error" and scores.shape[0] == scores.shape[1]:
            require_no_self_matches(scores, matches.labels, one_set_hint())
        return summarise(score_queries(backend, run, scores, matches, options), options, matches)

    return dispatch.call("Ranking", distances, rank, execution).indexed_like(query_ids)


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
    ties: Ties = "average",
    single_gallery_shot: bool = False,
    compare_ids: CompareIds = "auto",
    exclude_same: Exclusions = None,
    exclude_different: Exclusions = None,
    rerank: KReciprocal | None = None,
    **execution: Unpack[Execution],
) -> ReidResult:
    """As `from_embeddings`, with every item (items x width) querying all the others. An exclusion has one array."""
    more = labels_of(exclude_same, exclude_different)
    protocol = exclude_same or (), exclude_different or (), rerank
    options = Options(metric, max_rank, ap, junk_id, no_match, ties, single_gallery_shot, compare_ids, *protocol)
    arrays.require_aligned(embeddings, ids, "embeddings and ids")

    def rank(backend: Backend, run: Run) -> ReidResult:
        scores = ranking.embeddings(backend, run, embeddings, embeddings, ("embeddings", "embeddings"), metric)
        matches = Matches.among(scores.shape[0], ids, cams, options, more)
        return summarise(score_queries(backend, run, scores, matches, options, is_one_set=True), options, matches)

    return dispatch.call("Ranking", embeddings, rank, execution).indexed_like(ids)


def nearest(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    n: int = 10,
    metric: Metric = "cosine",
    junk_id: int | str | None = -1,
    compare_ids: CompareIds = "auto",
    exclude_same: Exclusions = None,
    exclude_different: Exclusions = None,
    rerank: KReciprocal | None = None,
    **execution: Unpack[Execution],
) -> Lists:
    """Each query's `n` best gallery items and their scores, both queries x n, without what `from_embeddings` removes.

    Higher scores are better: the cosine, the product, minus the squared distance, or minus the re-ranked distance.
    Equal ones put the lower index first. -1 and -inf pad.
    """
    protocol = exclude_same or (), exclude_different or (), rerank
    more = labels_of(exclude_same, exclude_different)
    options = Options.of_pairs(metric, junk_id, compare_ids, *protocol)

    def rank(backend: Backend, run: Run) -> Lists:
        scores = ranking.embeddings(backend, run, query, gallery, ("query", "gallery"), metric)
        matches = Matches.of(scores.shape, query_ids, gallery_ids, query_cams, gallery_cams, options, more)
        return nearest_items(backend, run, scores, matches, options, n, is_one_set=False)

    return dispatch.call("Ranking", query, rank, execution)
