"""``implicit.evaluation.ranking_metrics_at_k``, for factor models."""

from typing import Any

import numpy as np

from fastmetrics import recsys
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError, InputTypeError


def ranking_metrics_at_k(
    model: Any,
    train_user_items: ArrayLike,
    test_user_items: ArrayLike,
    K: int = 10,
    show_progress: bool = True,
    num_threads: int = 1,
) -> dict[str, float]:
    """implicit's ``precision``, ``map``, ``ndcg`` and ``auc``, by its own definitions. All cores are used.

    Every stored entry counts, whatever its value. A test item that is also in train is never recommended, and so is a
    miss.

    Parameters
    ----------
    model : object
        A fitted model, with ``user_factors`` and ``item_factors``.
    train_user_items, test_user_items : sparse array
        Users x items.
    K : int, default 10
        The cutoff.
    show_progress : bool, default True
        Show a progress bar.
    num_threads : int, optional
        It has no effect.

    Returns
    -------
    dict

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from scipy.sparse import csr_matrix
    >>> from fastmetrics.dropin.implicit import ranking_metrics_at_k
    >>> model = SimpleNamespace(user_factors=np.ones((1, 1)), item_factors=np.array([[3.0], [2.0], [1.0]]))
    >>> ranking_metrics_at_k(model, csr_matrix([[1, 0, 0]]), csr_matrix([[0, 1, 0]]), K=1)["ndcg"]
    1.0
    """
    if getattr(model, "user_factors", None) is None or getattr(model, "item_factors", None) is None:
        raise InputTypeError(
            "model must be fitted, and have user_factors and item_factors; for others, see recsys.from_lists"
        )
    users, items = (
        side.to_numpy() if hasattr(side, "to_numpy") else side for side in (model.user_factors, model.item_factors)
    )
    train, test = _stored(train_user_items), _stored(test_user_items)
    tested = np.flatnonzero(np.diff(test.indptr))
    if test.shape != train.shape or test.shape != (len(users), len(items)):
        raise InputError(
            f"train has shape {train.shape} and test {test.shape}, for {len(users):,} users and {len(items):,} items"
        )
    test = test[tested]
    best = recsys.top_k(users[tested], items, min(K, len(items)), exclude=train[tested], progress=show_progress)[0]
    result = recsys.from_lists(best, test, k=K, map_denominator="min")

    relevant = np.diff(test.indptr)
    hit = np.zeros(best.shape, bool)
    rows, places = np.nonzero(best >= 0)
    hit[rows, places] = np.asarray(test[rows, best[rows, places]]).ravel()
    hits = hit.sum(axis=1)
    negatives = len(items) - relevant
    hits_above_misses = (np.cumsum(hit, axis=1) * ~hit).sum(axis=1)
    misses = best.shape[1] - hits
    auc = (hits_above_misses + (negatives - misses) * (hits + relevant) / 2) / np.where(
        negatives, relevant * negatives.astype(float), np.nan
    )
    precision = float(hits.sum() / np.minimum(relevant, K).sum())
    return {"precision": precision, "map": result.map[K], "ndcg": result.ndcg[K], "auc": float(auc.mean())}


def _stored(matrix: Any) -> Any:
    pattern = matrix.tocsr().astype(bool)
    pattern.data[:] = True
    pattern.sum_duplicates()
    return pattern
