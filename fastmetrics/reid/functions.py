"""The public functions on arrays."""

from typing import Unpack

from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.reid.evaluation import evaluate, list_nearest
from fastmetrics.reid.options import DistanceKeywords, Keywords, NearestKeywords, OneSetKeywords, Options
from fastmetrics.reid.result import ReidResult
from fastmetrics.reid.sets import ItemSet, Sets


@documented()
def from_embeddings(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    **keywords: Unpack[Keywords],
) -> ReidResult:
    """Rank the gallery for each query, and give CMC, mAP, mINP and MAP@R.

    The ranks are those of float64 scores. The queries x gallery matrix is never held in memory.

    Parameters
    ----------
    query, gallery : array
        One embedding a row. Each may also be a list of batches.
    query_ids, gallery_ids : array
        The identity of each row, as integers or strings. Or rows x labels of 0 and 1: two rows then match if they
        share a label.
    query_cams, gallery_cams : array, optional
        The camera of each row. A gallery item with the query's id and the query's camera is then removed.

    Returns
    -------
    ReidResult

    Examples
    --------
    >>> query = [[1.0, 0.0], [0.0, 1.0]]
    >>> gallery = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
    >>> result = fm.reid.from_embeddings(query, gallery, ["ann", "bob"], ["ann", "eve", "bob"])
    >>> result.map, result.flat()["rank-1"]
    (0.75, 0.5)
    """
    sets = Sets.of(ItemSet(query, query_ids, query_cams), ItemSet(gallery, gallery_ids, gallery_cams), keywords)
    return evaluate(sets, *Options.from_keywords(keywords))


@documented(from_embeddings)
def from_distances(
    distances: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    **keywords: Unpack[DistanceKeywords],
) -> ReidResult:
    """As `from_embeddings`, from a matrix of distances. A matrix cannot be re-ranked.

    Parameters
    ----------
    distances : array
        Queries x gallery. Lower is closer.

    Returns
    -------
    ReidResult

    Examples
    --------
    >>> fm.reid.from_distances([[0.1, 0.9, 0.5], [0.9, 0.1, 0.5]], [1, 2], [1, 3, 2]).ap
    array([1. , 0.5])
    """
    sets = Sets.of(ItemSet(distances, query_ids, query_cams), ItemSet(None, gallery_ids, gallery_cams), keywords)
    return evaluate(sets, *Options.from_keywords(keywords, DistanceKeywords, metric=None))


@documented()
def leave_one_out(
    embeddings: ArrayLike, ids: ArrayLike, cams: ArrayLike | None = None, **keywords: Unpack[OneSetKeywords]
) -> ReidResult:
    """As `from_embeddings`, for one set: each item is a query against all the others.

    Parameters
    ----------
    embeddings : array
        One embedding a row.
    ids : array
        The identity or class of each row, as integers or strings.
    cams : array, optional
        The camera of each row. Two rows with one id and one camera are then no match.

    Returns
    -------
    ReidResult

    Examples
    --------
    >>> embeddings = [[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]]
    >>> fm.reid.leave_one_out(embeddings, [0, 0, 1, 1]).map_at_r
    1.0
    """
    sets = Sets.of(ItemSet(embeddings, ids, cams), None, keywords)
    return evaluate(sets, *Options.from_keywords(keywords, OneSetKeywords))


@documented(from_embeddings)
def nearest(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    n: int = 10,
    **keywords: Unpack[NearestKeywords],
) -> tuple[Ints, Floats]:
    """List each query's best gallery items, without those that `from_embeddings` removes.

    Parameters
    ----------
    n : int, default 10
        Number of items for each query.

    Returns
    -------
    items : array
        Queries x n row numbers of the gallery, best first. Of equal scores, the lower row comes first. -1 pads.
    scores : array
        Queries x n. Higher is better: the cosine, the product, minus the squared distance, or minus the re-ranked
        distance. Minus infinity pads.

    Examples
    --------
    >>> items, scores = fm.reid.nearest([[1.0, 0.0]], [[0.0, 1.0], [1.0, 0.1], [1.0, 1.0]], [1], [2, 1, 3], n=2)
    >>> items
    array([[1, 2]])
    """
    sets = Sets.of(ItemSet(query, query_ids, query_cams), ItemSet(gallery, gallery_ids, gallery_cams), keywords)
    found = list_nearest(sets, n, *Options.from_keywords(keywords, NearestKeywords))
    return found.items, found.scores
