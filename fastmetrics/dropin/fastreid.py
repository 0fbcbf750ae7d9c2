"""fast-reid's ``ReidEvaluator``, ``rank.evaluate_rank`` and ``rerank.re_ranking``."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.dropin.fastreid_evaluator import ReidEvaluator
from fastmetrics.dropin.reranking import re_ranking
from fastmetrics.dropin.torchreid import evaluate

__all__ = ["ReidEvaluator", "evaluate_rank", "re_ranking"]


def evaluate_rank(
    distmat: ArrayLike,
    q_pids: ArrayLike,
    g_pids: ArrayLike,
    q_camids: ArrayLike,
    g_camids: ArrayLike,
    max_rank: int = 50,
    use_metric_cuhk03: bool = False,
    use_cython: bool = True,
) -> tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.float64]]:
    """As fast-reid's function of this name.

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
    ap, inp : numpy.ndarray
        Of each query that has a match.

    Examples
    --------
    >>> from fastmetrics.dropin.fastreid import evaluate_rank
    >>> evaluate_rank([[0.9, 0.1]], [1], [1, 2], [0], [1, 1])
    (array([0., 1.], dtype=float32), array([0.5]), array([0.5]))
    """
    cmc, result = evaluate(distmat, (q_pids, g_pids, q_camids, g_camids), max_rank, use_metric_cuhk03)
    valid = ~np.isnan(result.ap)
    return cmc, result.ap[valid], result.inp[valid]
