"""Recommender metrics over the whole catalogue: precision, recall, NDCG, MAP, MRR, hit rate, hit ratio and AUC.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from collections.abc import Iterable
from typing import Any, Unpack

from fastmetrics import dispatch
from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, Execution, check_execution, ranking
from fastmetrics.dispatch.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import interactions, listed, sparse_input
from fastmetrics.recsys.accumulator import Accumulator
from fastmetrics.recsys.factors import FactorJob
from fastmetrics.recsys.formulas import RecsysResult, score_users
from fastmetrics.recsys.left_out import result_of
from fastmetrics.recsys.matrices import score_matrix
from fastmetrics.recsys.options import Gain, MapDenominator, Options, Overlap
from fastmetrics.recsys.reading.description import Columns
from fastmetrics.recsys.runs import score_run
from fastmetrics.recsys.scoring import best_items, hits_in_lists
from fastmetrics.recsys.sources import Keywords, Sources

__all__ = ["Accumulator", "RecsysResult", "from_embeddings", "from_lists", "from_run", "from_scores", "top_k"]

MAX_LIST_ENTRIES = 2**32


def from_embeddings(
    users: ArrayLike,
    items: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    user_ids: ArrayLike | None = None,
    item_ids: ArrayLike | None = None,
    exclude_items: ArrayLike | None = None,
    k: int | Iterable[int] = 10,
    item_bias: ArrayLike | None = None,
    metric: Metric = "dot",
    auc: bool = False,
    beyond_accuracy: bool = False,
    gain: Gain | None = None,
    min_grade: float | None = None,
    no_match: NoMatch | None = None,
    overlap: Overlap = "error",
    ties: Ties = "average",
    map_denominator: MapDenominator = "relevant",
    **keywords: Unpack[Keywords],
) -> RecsysResult:
    """Rank all items (items x width) for each user (users x width), by float64-exact scores.

    `test` and `train` are users x items sparse arrays, one list of item indices for each user, or what `from_run`
    takes. The ids in those are row numbers, unless `user_ids` and `item_ids` name the rows. Positive test values are
    relevant, and are the grades of a `gain`. Train items are removed from the ranking; `overlap` says what becomes of
    an item that is in both. `exclude_items` are never ranked. Without a `gain`, it is linear for qrels and dicts, and
    else binary. `beyond_accuracy` adds the coverage, novelty and Gini of the scored users' lists.
    """
    options = Options(k, gain, map_denominator, auc, overlap, ties, min_grade, no_match)
    sources, execution = Sources.of(keywords)
    sources.name_rows(user_ids, item_ids, exclude_items)
    sources.refuse_ignored_labels([test, train], getattr(users, "index", None), getattr(items, "index", None))
    job = FactorJob(users, items, test, train, metric, item_bias, beyond_accuracy, sources, options)
    return job.score(execution)


def from_scores(
    scores: ArrayLike,
    test: ArrayLike,
    train: ArrayLike | None = None,
    *,
    user_ids: ArrayLike | None = None,
    item_ids: ArrayLike | None = None,
    exclude_items: ArrayLike | None = None,
    k: int | Iterable[int] = 10,
    auc: bool = False,
    gain: Gain | None = None,
    min_grade: float | None = None,
    no_match: NoMatch | None = None,
    overlap: Overlap = "error",
    ties: Ties = "average",
    map_denominator: MapDenominator = "relevant",
    **keywords: Unpack[Keywords],
) -> RecsysResult:
    """As `from_embeddings`, from any model's users x items scores, or one score an item for all. Higher is better."""
    options = Options(k, gain, map_denominator, auc, overlap, ties, min_grade, no_match)
    sources, execution = Sources.of(keywords)
    sources.name_rows(user_ids, item_ids, exclude_items)
    scored = score_matrix(scores, test, train, None, sources, options, execution)
    return result_of(scored.per_user, scored.options, sources.user_ids, scored.left_out)


def from_run(
    run: Any,
    test: Any,
    *,
    k: int | Iterable[int] = 10,
    gain: Gain | None = None,
    min_grade: float | None = None,
    no_match: NoMatch | None = None,
    ties: Ties | None = None,
    columns: Columns | None = None,
    map_denominator: MapDenominator = "relevant",
    **keywords: Any,
) -> RecsysResult:
    """Score recommendations or search results whose ids are of any type.

    `run` and `test` are pandas, Polars or Arrow frames, ``{query: {doc: value}}`` dicts, or paths. Grades under
    `min_grade` are not relevant, though a graded NDCG still gains from them. `no_match` says whether a user with
    nothing relevant is skipped or scores 0; by default, the layout of `test` does, as it does for `gain`. Without
    `ties`, a run in a layout of trec_eval keeps that tool's order, and any other is averaged.
    For the rest, see `Keywords`.
    """
    options = Options(k, gain, map_denominator, min_grade=min_grade, no_match=no_match)
    sources, execution = Sources.of({"columns": columns, **keywords})
    check_execution(execution)
    return score_run(run, test, sources, options, ties)


def from_lists(
    ranked_items: ArrayLike,
    test: ArrayLike,
    *,
    k: int | Iterable[int] = 10,
    gain: Gain | None = None,
    min_grade: float | None = None,
    no_match: NoMatch | None = None,
    map_denominator: MapDenominator = "relevant",
    **keywords: Unpack[Keywords],
) -> RecsysResult:
    """Score ready recommendations: users x n item indices, best first, where -1 pads. Lists may differ in length."""
    options = Options(k, gain, map_denominator, min_grade=min_grade, no_match=no_match)
    sources, execution = Sources.of(keywords)
    check_execution(execution)
    if sources.identical_ids == "drop":
        raise InputError("identical_ids='drop' needs items that have ids; use from_run")
    sources.identical_ids = "keep"
    ranked, ranks = listed.read_ranked(ranked_items, test.shape[-1] if sparse_input.is_sparse(test) else None)
    users = len(ranked.lengths)
    least_items = int(ranked.items.max(initial=0)) + 1
    (test,) = sources.read({"test": test}, users, None, options)
    options = options.with_gain(interactions.gain_of(test))
    counted = interactions.read_test(test, users, None, least_items).counting(options)
    per_user = score_users(hits_in_lists(ranked, ranks, counted.lists), counted, options)
    return result_of(per_user, options, None, sources.left_out(least_items)._replace(catalogue=None))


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

    def rank(backend: Backend, run: Run) -> tuple[Ints, Floats]:
        scores = ranking.embeddings(backend, run, users, items, ("users", "items"), metric, item_bias)
        rows, count = scores.shape
        length = checks.integer(k, "k", least=1, most=MAX_LIST_ENTRIES // max(rows, 1))
        seen = None
        if exclude is not None:
            (seen,) = Sources().read({"train": exclude}, rows, count, Options(length, "binary", "relevant"))
        excluded = interactions.read_seen(seen, "exclude", rows, count)
        if not count:
            raise InputError("items is empty, so there is nothing to rank")
        return best_items(backend, run, scores, length, excluded)

    return dispatch.call("Ranking", users, rank, execution)
