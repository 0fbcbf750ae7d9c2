"""The public functions on arrays."""

from typing import Unpack

from fastmetrics import reid
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.reid.sets import ItemSet, Sets
from fastmetrics.verification.evaluation import evaluate
from fastmetrics.verification.options import Keywords, OneSetKeywords, Options
from fastmetrics.verification.result import VerificationResult


@documented(reid.from_embeddings)
def from_embeddings(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    **keywords: Unpack[Keywords],
) -> VerificationResult:
    """TAR at each FAR, over every pair of a query and a gallery item.

    A pair with one id is genuine, and any other is an impostor. Pairs with `junk_id` on either side are removed.

    Returns
    -------
    VerificationResult

    Examples
    --------
    >>> query = [[1.0, 0.0], [0.0, 1.0]]
    >>> gallery = [[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]]
    >>> fm.verification.from_embeddings(query, gallery, [1, 2], [1, 3, 2], far=0.25).tar
    {0.25: 0.5}
    """
    sets = Sets.of(ItemSet(query, query_ids, query_cams), ItemSet(gallery, gallery_ids, gallery_cams), {})
    return evaluate(sets, *Options.from_keywords(keywords))


@documented(reid.leave_one_out)
def all_pairs(
    embeddings: ArrayLike, ids: ArrayLike, cams: ArrayLike | None = None, **keywords: Unpack[OneSetKeywords]
) -> VerificationResult:
    """As `from_embeddings`, for one set. Each pair of its rows counts once.

    Returns
    -------
    VerificationResult

    Examples
    --------
    >>> embeddings = [[1.0, 0.0], [0.9, 0.1], [0.0, 1.0], [0.1, 0.9]]
    >>> result = fm.verification.all_pairs(embeddings, [0, 0, 1, 1], far=0.25)
    >>> result.tar, result.genuine, result.impostors
    ({0.25: 1.0}, 2, 4)
    """
    return evaluate(Sets.of(ItemSet(embeddings, ids, cams), None, {}), *Options.from_keywords(keywords, OneSetKeywords))
