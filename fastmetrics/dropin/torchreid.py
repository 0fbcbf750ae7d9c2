"""``torchreid.metrics.evaluate_rank`` and ``torchreid.utils.re_ranking``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics import reid
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.dropin.reranking import re_ranking

__all__ = ["evaluate_rank", "re_ranking"]


def evaluate_rank(
    distmat: ArrayLike,
    q_pids: ArrayLike,
    g_pids: ArrayLike,
    q_camids: ArrayLike,
    g_camids: ArrayLike,
    max_rank: int = 50,
    use_metric_cuhk03: bool = False,
    use_cython: bool = True,
) -> tuple[NDArray[np.float32], float]:
    """As torchreid's function of this name.

    Parameters
    ----------
    distmat : array
        Queries x gallery distances.
    q_pids, g_pids, q_camids, g_camids : array
        The ids and the cameras of the queries and of the gallery.
    max_rank : int, default 50
        Length of the CMC curve.
    use_metric_cuhk03 : bool, default False
        Give CUHK03's CMC, as the exact mean of the original's random one.
    use_cython : bool, default True
        It has no effect.

    Returns
    -------
    cmc : numpy.ndarray
        As float32.
    map : float
        The mean average precision.

    Examples
    --------
    >>> from fastmetrics.dropin.torchreid import evaluate_rank
    >>> evaluate_rank([[0.9, 0.1]], [1], [1, 2], [0], [1, 1])
    (array([0., 1.], dtype=float32), 0.5)
    """
    cmc, result = evaluate(distmat, (q_pids, g_pids, q_camids, g_camids), max_rank, use_metric_cuhk03)
    return cmc, result.map


def evaluate(
    distances: ArrayLike, labels: tuple[Any, ...], max_rank: int, single_gallery_shot: bool
) -> tuple[NDArray[np.float32], reid.ReidResult]:
    """Id -1 is an ordinary id, ties go by index, and the float32 CMC is no longer than the gallery."""
    result = reid.from_distances(
        distances, *labels, max_rank=max_rank, junk_id=None, ties="index", single_gallery_shot=single_gallery_shot
    )
    return result.cmc[: len(distances[0])].astype(np.float32), result
