"""The families' functions, where each rank has a part of the input. Each calls the family's own steps."""

from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import fastmetrics.recsys
import fastmetrics.reid
import fastmetrics.roc
import fastmetrics.rprecision
from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch.shards import Shard, embedding_rows
from fastmetrics.distributed.helpers import team
from fastmetrics.distributed.processes import Processes
from fastmetrics.recsys import RecsysResult
from fastmetrics.recsys import evaluation as recsys_steps
from fastmetrics.recsys import options as recsys_options
from fastmetrics.recsys import sharing as recsys_sharing
from fastmetrics.reid import ReidResult
from fastmetrics.reid import evaluation as reid_steps
from fastmetrics.reid import options as reid_options
from fastmetrics.reid.sets import ItemSet, Sets
from fastmetrics.reid.sharing import Sharded, Sharding
from fastmetrics.roc import RocResult, two_passes
from fastmetrics.roc import options as roc_options
from fastmetrics.rprecision import RPrecisionResult
from fastmetrics.rprecision import evaluation as rprecision_steps
from fastmetrics.rprecision import options as rprecision_options
from fastmetrics.rprecision.pool import CaptionPool, require_pairs
from fastmetrics.verification import VerificationResult
from fastmetrics.verification import evaluation as verification_steps
from fastmetrics.verification import options as verification_options

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup


@documented(fastmetrics.reid.from_embeddings, team)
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
    group: "ProcessGroup | None" = None,
    **keywords: Unpack[reid_options.Keywords],
) -> ReidResult:
    """`fm.reid.from_embeddings`, where each rank has its own queries, its own gallery items, or both.

    Parameters
    ----------
    sharded : {'queries', 'gallery', 'both'}
        The side of which each rank passes only its own rows.
    query_indices, gallery_indices : array, optional
        For a sharded side: each row's number in the data set, or a mask of the rows to keep.

    Returns
    -------
    ReidResult

    Examples
    --------
    >>> fm.distributed.reid([[1.0, 0.0]], [[0.9, 0.1], [0.1, 0.9]], [1], [1, 2], sharded="gallery").map
    1.0
    """
    with Processes(group).together() as processes:
        sets = Sets.of(ItemSet(query, query_ids, query_cams), ItemSet(gallery, gallery_ids, gallery_cams), keywords)
        options, execution = reid_options.Options.from_keywords(keywords)
        return reid_steps.evaluate(
            sets, options, execution, Sharding(processes, sharded, query_indices, gallery_indices)
        )


@documented(reid, fastmetrics.reid.from_distances)
def reid_distances(
    distances: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    query_indices: ArrayLike | None = None,
    group: "ProcessGroup | None" = None,
    **keywords: Unpack[reid_options.DistanceKeywords],
) -> ReidResult:
    """`fm.reid.from_distances`, where each rank passes the rows and the labels of its own queries.

    Returns
    -------
    ReidResult

    Examples
    --------
    >>> fm.distributed.reid_distances([[0.9, 0.1]], [1], [1, 2]).map
    0.5
    """
    with Processes(group).together() as processes:
        sets = Sets.of(ItemSet(distances, query_ids, query_cams), ItemSet(None, gallery_ids, gallery_cams), keywords)
        options, execution = reid_options.Options.from_keywords(keywords, reid_options.DistanceKeywords, metric=None)
        return reid_steps.evaluate(sets, options, execution, Sharding(processes, "queries", query_indices))


@documented(reid)
def verification(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cams: ArrayLike | None = None,
    gallery_cams: ArrayLike | None = None,
    *,
    group: "ProcessGroup | None" = None,
    **keywords: Unpack[verification_options.Keywords],
) -> VerificationResult:
    """`fm.verification.from_embeddings`. Every rank passes all of both sides, and takes its share of the pairs.

    Returns
    -------
    VerificationResult

    Examples
    --------
    >>> fm.distributed.verification([[1.0, 0.0]], [[0.9, 0.1], [0.1, 0.9], [0.0, 1.0]], [1], [1, 2, 3], far=0.5).tar
    {0.5: 1.0}
    """
    with Processes(group).together() as processes:
        sets = Sets.of(ItemSet(query, query_ids, query_cams), ItemSet(gallery, gallery_ids, gallery_cams), {})
        return verification_steps.evaluate(sets, *verification_options.Options.from_keywords(keywords), processes)


@documented(fastmetrics.reid.leave_one_out, team)
def all_pairs(
    embeddings: ArrayLike,
    ids: ArrayLike,
    cams: ArrayLike | None = None,
    *,
    group: "ProcessGroup | None" = None,
    **keywords: Unpack[verification_options.OneSetKeywords],
) -> VerificationResult:
    """`fm.verification.all_pairs`. Every rank passes the whole set, and takes its share of the pairs.

    Returns
    -------
    VerificationResult

    Examples
    --------
    >>> fm.distributed.all_pairs([[1.0, 0.0], [0.9, 0.1], [0.0, 1.0]], [1, 1, 2], far=0.5).tar
    {0.5: 1.0}
    """
    with Processes(group).together() as processes:
        options, execution = verification_options.Options.from_keywords(keywords, verification_options.OneSetKeywords)
        sets = Sets.of(ItemSet(embeddings, ids, cams), None, {})
        return verification_steps.evaluate(sets, options, execution, processes)


@documented(fastmetrics.recsys.from_embeddings, team)
def recsys(
    users: ArrayLike,
    items: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    sharded: recsys_sharing.Sharded,
    indices: ArrayLike | None = None,
    group: "ProcessGroup | None" = None,
    **keywords: Unpack[recsys_options.Keywords],
) -> RecsysResult:
    """`fm.recsys.from_embeddings`, where each rank has its own users or its own items.

    `test` and `train` have a row for each of the rank's users, and number items as the whole catalogue does.
    `item_bias` goes with the rank's items, `user_ids` with its users, and `item_ids` with the catalogue.

    Parameters
    ----------
    sharded : {'users', 'items'}
        The side of which each rank passes only its own rows.
    indices : array, optional
        Each of those rows' number in the data set, or a mask of the rows to keep.

    Returns
    -------
    RecsysResult

    Examples
    --------
    >>> fm.distributed.recsys([[1.0, 0.0]], [[0.9, 0.0], [0.5, 0.4]], [[1]], sharded="users", k=2).mrr
    {2: 0.5}
    """
    with Processes(group).together() as processes:
        job, execution = recsys_sharing.FactorJob.of(users, items, test, train, keywords)
        return recsys_steps.evaluate(job, execution, recsys_sharing.Sharding(processes, sharded, indices))


@documented(fastmetrics.roc.from_batches, team)
def roc(
    batches: two_passes.Batches, *, group: "ProcessGroup | None" = None, **keywords: Unpack[roc_options.PixelKeywords]
) -> RocResult:
    """`fm.roc.from_batches`, where each rank gives its own batches, without padding. All hold all the positives.

    Returns
    -------
    RocResult

    Examples
    --------
    >>> fm.distributed.roc(lambda: [([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])]).auc
    0.75
    """
    with Processes(group).together() as processes:
        return two_passes.evaluate(
            batches, *roc_options.PixelOptions.from_keywords(keywords, roc_options.PixelKeywords), processes
        )


@documented(fastmetrics.rprecision.from_embeddings, team)
def rprecision(
    images: ArrayLike,
    texts: ArrayLike,
    *,
    true_text: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    indices: ArrayLike | None = None,
    group: "ProcessGroup | None" = None,
    **keywords: Unpack[rprecision_options.Keywords],
) -> RPrecisionResult:
    """`fm.rprecision.from_embeddings`, where each rank has its own images. ``seed=None`` gives the exact expectation.

    Each rank passes its own images and their `true_text`, and all the texts and `groups`.

    Parameters
    ----------
    indices : array, optional
        Each image's number in the data set, or a mask of the images to keep.

    Returns
    -------
    RPrecisionResult

    Examples
    --------
    >>> texts = np.random.default_rng(0).normal(size=(200, 16))
    >>> fm.distributed.rprecision(texts, texts).score
    1.0
    """
    with Processes(group).together() as processes:
        undrawn = {"seed": keywords.pop("seed")} if keywords.get("seed", 0) is None else {}
        options, execution = rprecision_options.Options.from_keywords(keywords, None, **undrawn)
        processes.agree(true_text=true_text is not None)
        images, texts = embedding_rows(processes, images, "images"), embedding_rows(processes, texts, "texts")
        shard = Shard.of(processes, len(images), indices, "indices")
        pool = CaptionPool.of(
            len(shard.numbers), len(texts), _true_texts(shard, true_text, len(images), len(texts)), groups
        )
        own = replace(pool, indices=shard.numbers)
        return rprecision_steps.evaluate(images[shard.rows], texts, own, options, execution, shard)


def _true_texts(shard: Shard, true_text: ArrayLike | None, images: int, texts: int) -> Ints:
    """Of those of this rank's `images` that count."""
    if true_text is None:
        require_pairs(shard.total, texts)
        return shard.numbers
    true = arrays.integers(true_text, "true_text")
    if true.shape != (images,):
        raise InputError(f"true_text must have one row number for each of this rank's {images:,} images")
    return true[shard.rows]
