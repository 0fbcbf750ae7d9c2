"""``fastreid.evaluation.rank.evaluate_rank`` and ``fastreid.evaluation.rerank.re_ranking``."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.dropin.reranking import re_ranking
from fastmetrics.dropin.torchreid import evaluate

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
) -> tuple[NDArray[np.float32], NDArray[np.float64], NDArray[np.float64]]:
    """The CMC, and the AP and INP of each query that has a match."""
    cmc, result = evaluate(distmat, (q_pids, g_pids, q_camids, g_camids), max_rank, use_metric_cuhk03)
    valid = ~np.isnan(result.ap)
    return cmc, result.ap[valid], result.inp[valid]
