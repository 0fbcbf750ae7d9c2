"""The steps of a Re-ID evaluation, for one process or several."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics import dispatch
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import Backend, Execution, HostBackend
from fastmetrics.primitives.ranking import Scores
from fastmetrics.primitives.run import Run
from fastmetrics.reid.formulas import summarise
from fastmetrics.reid.lists import nearest_items
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.multi_hot import LabelSets, is_multi_hot
from fastmetrics.reid.options import Options
from fastmetrics.reid.per_query import PerQuery
from fastmetrics.reid.result import ReidResult
from fastmetrics.reid.scoring import score_queries
from fastmetrics.reid.self_matches import Rows, require_no_self_matches
from fastmetrics.reid.sets import Sets
from fastmetrics.reid.sharing import Sharding, Share, TeamShare


class Nearest(NamedTuple):
    """Each is queries x n."""

    items: Ints
    scores: Floats
    is_match: NDArray[np.bool_]


def evaluate(given: Sets, options: Options, execution: Execution, sharding: Sharding | None = None) -> ReidResult:
    def rank(backend: Backend, run: Run) -> ReidResult:
        share = Share(given) if sharding is None else TeamShare(given, sharding, options, execution)
        scores = share.sets.scores(backend, run, options)
        matches = Matches.of(share.sets, scores.shape, options)
        if options.self_matches == "error" and not given.is_one_set:
            share.require_no_self_matches(scores, matches)
        backend, matches = share.whole_gallery(backend, scores, matches)
        per_query = score_queries(backend, run, scores, matches, options, given.is_one_set)
        return summarise(*share.all_queries(per_query, matches), options, matches)

    if sharding is None and is_multi_hot(given.query.ids, given.query.rows):
        return _of_label_sets(LabelSets.of(given, options), options, execution).indexed_like(given.query.ids)
    if sharding is None:
        return dispatch.call("Ranking", given.query.rows, rank, execution).indexed_like(given.query.ids)
    main_input = given.items.rows if options.metric else given.query.rows  # a rank may have no queries
    return dispatch.call("Ranking", main_input, rank, execution, sharding.team)


def _of_label_sets(labels: LabelSets, options: Options, execution: Execution) -> ReidResult:
    sets = labels.sets
    without_junk = options.replaced(junk_id=None)

    def matches_of(scores: Scores | Rows) -> Matches:
        matches = Matches.of(sets, scores.shape, without_junk)
        if options.self_matches == "error" and not sets.is_one_set and scores.shape[0] == scores.shape[1]:
            require_no_self_matches(scores, matches.labels)
        return matches

    def rank(backend: Backend, run: Run) -> tuple[PerQuery, Matches]:
        scores = sets.scores(backend, run, options)
        matches = matches_of(scores)
        return labels.score(backend, run, scores, matches, options), matches

    def count(backend: HostBackend, run: Run) -> tuple[PerQuery, Matches]:
        bits = Rows(*sets.bits(options.packed))
        matches = matches_of(bits)
        return labels.score_codes(backend, run, bits, options), matches

    if options.metric == "hamming" and options.ties != "index":
        per_query, matches = dispatch.call_on_host("Ranking", count, execution)
    else:
        per_query, matches = dispatch.call("Ranking", sets.query.rows, rank, execution)
    return summarise(per_query, None, matches.query_keys, options, matches)


def list_nearest(given: Sets, n: int, options: Options, execution: Execution) -> Nearest:
    in_index_order = options.replaced(ties="index")

    def rank(backend: Backend, run: Run) -> Nearest:
        scores = given.scores(backend, run, options)
        matches = Matches.of(given, scores.shape, options)
        items, values = nearest_items(backend, run, scores, matches, in_index_order, n, given.is_one_set)
        labels = np.append(matches.labels.of_items, -1)  # for the padding
        return Nearest(items, values, labels[items] == matches.labels.of_rows[:, None])

    return dispatch.call("Ranking", given.query.rows, rank, execution)
