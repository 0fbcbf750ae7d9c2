"""Recommender metrics over the whole catalogue: precision, recall, NDCG, MAP, MRR, hit rate, hit ratio and AUC."""

from collections.abc import Iterable
from typing import Self, Unpack

import numpy as np

from fastmetrics import arrays, checks, ranking
from fastmetrics.accumulators import BaseAccumulator, kept_samples
from fastmetrics.arrays import ArrayLike, Floats, Ints
from fastmetrics.dispatch import Execution, check_execution, start
from fastmetrics.primitives.ranking import ItemLists, Matrix, Metric
from fastmetrics.ranking import Ties
from fastmetrics.recsys import interactions
from fastmetrics.recsys.formulas import Gain, MapDenominator, Options, PerUser, RecsysResult, score_users, summarise
from fastmetrics.recsys.interactions import Overlap, Split
from fastmetrics.recsys.scoring import hits_in_lists, score_split

__all__ = ["Accumulator", "RecsysResult", "from_embeddings", "from_lists", "from_scores", "top_k"]

MAX_LIST_ENTRIES = 2**32


def from_embeddings(
    users: ArrayLike,
    items: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    k: int | Iterable[int] = 10,
    item_bias: ArrayLike | None = None,
    metric: Metric = "dot",
    auc: bool = False,
    gain: Gain = "binary",
    overlap: Overlap = "error",
    ties: Ties = "index",
    map_denominator: MapDenominator = "relevant",
    **execution: Unpack[Execution],
) -> RecsysResult:
    """Rank all items (items x width) for each user (users x width), by float64-exact scores.

    `test` and `train` are users x items SciPy sparse arrays, or one list of item indices for each user. Positive test
    values are relevant, and are the grades of a `gain`. Train items are removed from the ranking; `overlap` says
    what becomes of an item that is in both.
    """
    options = Options(k, gain, map_denominator, auc, overlap, ties)
    with start("Ranking", users, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, users, items, ("users", "items"), metric, item_bias)
        split = Split.of(test, train, *scores.shape, overlap)
        return summarise(score_split(backend, run, scores, scores.shape[1], split, options), options, metric=metric)


def from_scores(
    scores: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    k: int | Iterable[int] = 10,
    auc: bool = False,
    gain: Gain = "binary",
    overlap: Overlap = "error",
    ties: Ties = "index",
    map_denominator: MapDenominator = "relevant",
    **execution: Unpack[Execution],
) -> RecsysResult:
    """As `from_embeddings`, from any model's users x items scores, in which higher is better."""
    accumulator = Accumulator(
        k=k, auc=auc, gain=gain, overlap=overlap, ties=ties, map_denominator=map_denominator, **execution
    )
    accumulator.update(scores, test, train)
    return accumulator.compute()


def from_lists(
    ranked_items: ArrayLike,
    test: ArrayLike,
    *,
    k: int | Iterable[int] = 10,
    gain: Gain = "binary",
    map_denominator: MapDenominator = "relevant",
    **execution: Unpack[Execution],
) -> RecsysResult:
    """Score ready recommendations: users x n item indices, best first, where -1 pads. Lists may differ in length."""
    options = Options(k, gain, map_denominator)
    check_execution(execution)
    ranked, ranks = interactions.read_ranked(ranked_items, test.shape[-1] if arrays.is_sparse(test) else None)
    relevant, grades = interactions.read(test, "test", len(ranked.lengths), None)
    return summarise(score_users(hits_in_lists(ranked, ranks, relevant), relevant, grades, options), options)


def top_k(
    users: ArrayLike,
    items: ArrayLike,
    k: int,
    *,
    exclude: ArrayLike | None = None,
    item_bias: ArrayLike | None = None,
    metric: Metric = "dot",
    **execution: Unpack[Execution],
) -> tuple[Ints, Floats]:
    """Each user's best `k` items and their float64 scores, both users x k, padded with -1 and -inf.

    `exclude` is like ``train``. Equal scores put the lower index first. Euclidean scores are minus the squared
    distance.
    """
    with start("Ranking", users, **execution) as (backend, run):
        scores = ranking.embeddings(backend, run, users, items, ("users", "items"), metric, item_bias)
        rows, count = scores.shape
        k = checks.integer(k, "k", least=1, most=MAX_LIST_ENTRIES // max(rows, 1))
        skipped = ItemLists.empty(rows)
        if exclude is not None:
            skipped = interactions.read(exclude, "exclude", rows, count, negatives=True)[0]
        if not count:
            raise ValueError("items is empty, so there is nothing to rank")
        indices, values = backend.top_k(scores, min(k, count), skipped, run)
    if k <= count:
        return indices, values
    padding = ((0, 0), (0, k - count))
    return np.pad(indices, padding, constant_values=-1), np.pad(values, padding, constant_values=-np.inf)


class Accumulator(BaseAccumulator):
    """`from_scores` for batches of users. It keeps each user's values, never their scores."""

    def __init__(
        self,
        *,
        k: int | Iterable[int] = 10,
        auc: bool = False,
        gain: Gain = "binary",
        overlap: Overlap = "error",
        ties: Ties = "index",
        map_denominator: MapDenominator = "relevant",
        **execution: Unpack[Execution],
    ) -> None:
        self._options = Options(k, gain, map_denominator, auc, overlap, ties)
        super().__init__(self._options.settings(), execution)

    def reset(self) -> None:
        self._batches: list[PerUser] = []

    def update(
        self, scores: ArrayLike, test: ArrayLike, train: ArrayLike | None = None, *, mask: ArrayLike | None = None
    ) -> None:
        """Add a batch: its users x items `scores`, and the same users' rows of `test` and `train`."""
        with start("Ranking", scores, **self._execution) as (backend, run):
            matrix = ranking.matrix(backend, scores, "scores", "users x items")
            split = Split.of(test, train, *matrix.shape, self._options.overlap)
            if (kept := kept_samples(mask, matrix.shape[0])) is not None:
                matrix, split = Matrix(matrix.values[kept], matrix.name), split.pick_rows(kept)
            self._batches.append(score_split(backend, run, matrix, matrix.shape[1], split, self._options))

    def compute(self) -> RecsysResult:
        return summarise(PerUser.joined(self._batches, self._options), self._options)

    def _absorb(self, other: Self) -> None:
        self._batches.extend(other._batches[:])
