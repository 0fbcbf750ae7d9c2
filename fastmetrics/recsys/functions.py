"""The public functions on arrays, frames and dicts."""

from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core import checks
from fastmetrics.core.arrays import ArrayLike, Floats, Ints
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, Execution, check_execution, ranking
from fastmetrics.primitives.ranking import Metric, Ties
from fastmetrics.primitives.run import Run
from fastmetrics.recsys import interactions, listed, sparse_input
from fastmetrics.recsys.evaluation import evaluate
from fastmetrics.recsys.formulas import score_users
from fastmetrics.recsys.left_out import result_of
from fastmetrics.recsys.matrices import score_matrix
from fastmetrics.recsys.options import (
    GradeKeywords,
    Keywords,
    ListKeywords,
    MeasureOptions,
    Options,
    RunKeywords,
    ScoreKeywords,
)
from fastmetrics.recsys.reading.sources import Sources
from fastmetrics.recsys.result import RecsysResult
from fastmetrics.recsys.runs import score_run
from fastmetrics.recsys.scoring import best_items, hits_in_lists
from fastmetrics.recsys.sharing import FactorJob

MAX_LIST_ENTRIES = 2**32


@documented()
def from_embeddings(
    users: ArrayLike, items: ArrayLike, test: ArrayLike, train: ArrayLike | None = None, **keywords: Unpack[Keywords]
) -> RecsysResult:
    """Rank the whole catalogue for each user, from user and item factors.

    The ranks are those of float64 scores. The users x items matrix is never held in memory.

    Parameters
    ----------
    users, items : array
        One row of factors for each user, and for each item.
    test : sparse array, list of lists, frame, dict or path
        The relevant items of each user. Positive values are relevant, and are the grades for `gain`. Ids are row
        numbers, unless `user_ids` and `item_ids` name the rows.
    train : sparse array, list of lists, frame, dict or path, optional
        The items that are removed from each user's ranking.

    Returns
    -------
    RecsysResult

    Examples
    --------
    >>> users = [[1.0, 0.0], [0.0, 1.0]]
    >>> items = [[0.9, 0.0], [0.5, 0.4], [0.0, 0.9]]
    >>> fm.recsys.from_embeddings(users, items, test=[[1], [1]], train=[[0], []], k=[1, 2]).recall
    {1: 0.5, 2: 1.0}
    """
    return evaluate(*FactorJob.of(users, items, test, train, keywords))


@documented(from_embeddings)
def from_scores(
    scores: ArrayLike, test: ArrayLike, train: ArrayLike | None = None, **keywords: Unpack[ScoreKeywords]
) -> RecsysResult:
    """As `from_embeddings`, from the scores of any model.

    Parameters
    ----------
    scores : array
        Users x items, or one score an item for all users. Higher is better.

    Returns
    -------
    RecsysResult

    Examples
    --------
    >>> fm.recsys.from_scores([[0.9, 0.1, 0.5], [0.2, 0.8, 0.5]], test=[[0], [2]], k=2).mrr
    {2: 0.75}
    """
    sources, rest = Sources.of(keywords, takes_ids=True)
    scored = score_matrix(scores, test, train, None, sources, *Options.from_keywords(rest))
    return result_of(scored.per_user, scored.options, sources.user_ids, scored.left_out)


@documented()
def from_run(
    run: ArrayLike, test: ArrayLike, *, ties: Ties | None = None, **keywords: Unpack[RunKeywords]
) -> RecsysResult:
    """Score recommendations or search results whose ids are of any type.

    Parameters
    ----------
    run : frame, dict or path
        Each user's items, with a rank or a score: a table, ``{query: {doc: score}}``, or a TREC run.
    test : frame, dict or path
        Each user's relevant items, perhaps with grades.
    ties : {'average', 'index', 'pessimistic', 'optimistic'}, optional
        The order of equal scores. Default: trec_eval's for a run in one of its layouts, and else average.

    Returns
    -------
    RecsysResult

    Examples
    --------
    >>> run = {"q1": {"a": 0.9, "b": 0.4}, "q2": {"a": 0.8, "c": 0.3}}
    >>> fm.recsys.from_run(run, {"q1": {"a": 1}, "q2": {"c": 2}}, k=10).mrr
    {10: 0.75}
    """
    sources, rest = Sources.of(keywords)
    more, rest = MeasureOptions.from_keywords(rest)
    options, execution = Options.from_keywords(rest, GradeKeywords)
    check_execution(execution)
    if ties is not None:
        checks.choice(ties, "`ties`", Ties)
    return score_run(run, test, sources, options, ties, more.measures)


@documented(from_embeddings)
def from_lists(ranked_items: ArrayLike, test: ArrayLike, **keywords: Unpack[ListKeywords]) -> RecsysResult:
    """Score ready lists of item numbers.

    Parameters
    ----------
    ranked_items : array or list of lists
        Each user's items, best first. The lists may differ in length, and -1 pads.

    Returns
    -------
    RecsysResult

    Examples
    --------
    >>> fm.recsys.from_lists([[4, 7], [1, 3]], test=[[4], [3, 9]], k=2).recall
    {2: 0.75}
    """
    sources, rest = Sources.of(keywords)
    options, execution = Options.from_keywords(rest, GradeKeywords, ties="index")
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


@documented(from_embeddings)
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
    """List each user's best items, exactly.

    Parameters
    ----------
    k : int
        Number of items for each user.
    exclude : sparse array, list of lists, frame, dict or path, optional
        The items that are left out of each user's list.

    Returns
    -------
    items : array
        Users x k row numbers, best first. Of equal scores, the lower row comes first. -1 pads.
    scores : array
        Users x k, as float64. A Euclidean score is minus the squared distance. Minus infinity pads.

    Examples
    --------
    >>> items, scores = fm.recsys.top_k([[1.0, 0.0]], [[0.9, 0.0], [0.5, 0.4], [0.0, 0.9]], 2, exclude=[[0]])
    >>> items
    array([[1, 2]])
    """

    def rank(backend: Backend, run: Run) -> tuple[Ints, Floats]:
        scores = ranking.embeddings(backend, run, users, items, ("users", "items"), metric, item_bias)
        rows, count = scores.shape
        length = checks.integer(k, "k", least=1, most=MAX_LIST_ENTRIES // max(rows, 1))
        seen = None
        if exclude is not None:
            (seen,) = Sources().read({"train": exclude}, rows, count, Options(k=length, gain="binary"))
        excluded = interactions.read_seen(seen, "exclude", rows, count)
        if not count:
            raise InputError("items is empty, so there is nothing to rank")
        return best_items(backend, run, scores, length, excluded)

    return dispatch.call("Ranking", users, rank, execution)
