"""Finding the ranks of test items: from top-k lists where those are enough, else by counting."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.item_lists import TiedGroups, find
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Scores, order_for
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.exposure import Exposure
from fastmetrics.recsys.formulas import Hits, PerUser, score_users
from fastmetrics.recsys.interactions import Interactions, Split
from fastmetrics.recsys.listed_ties import standings_in_lists
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.sampled import score_sampled
from fastmetrics.recsys.seen import Seen
from fastmetrics.recsys.ties import Standings

LONGEST_LIST = 1024
"""Past this k, counting the rank of every test item is faster than keeping lists."""


class _Ranked(NamedTuple):
    hits: Hits
    standings: Standings
    auc: Floats | float = np.nan
    best: Ints | None = None


def score_all(
    backend: Backend,
    run: Run,
    scores: Scores,
    items: int,
    given: Interactions,
    options: Options,
    exposure: Exposure | None = None,
) -> PerUser:
    """Each user's values among `items` items, of which `scores` may hold one shard. Their lists go to `exposure`."""
    if options.negatives or given.candidates:
        if exposure:
            raise InputError("`beyond_accuracy` is for lists from the whole catalogue, and not for sampled negatives")
        return score_sampled(backend, run, scores, items, given, options)
    k = min(options.k[-1], items)
    by_lists = (
        isinstance(scores, Embeddings)
        and options.ties in {"average", "index"}
        and not options.auc
        and 0 < k <= LONGEST_LIST
    )
    targets = given.test.lists.lengths + (k if by_lists or exposure else 0)
    skipped = given.train.most_lengths * (1 if by_lists else 2)  # counting merges them with the test items
    row_bytes = ranking.BYTES_PER_TARGET * targets + ranking.BYTES_PER_SKIPPED * skipped
    parts = []
    for rows, block, share in ranking.blocks(backend, run, scores, row_bytes):
        part = given.split(rows)
        is_ranked = part.test.lists.items < items
        reachable = Split(part.test.where(is_ranked), part.train)
        tested = part.test.scored(options) if exposure else reachable.test.lists.lengths > 0
        users = np.flatnonzero(tested)
        if isinstance(block, Embeddings) and not tested.all():
            block = block.take_rows(users)
            wanted = reachable.pick_rows(users)
        else:  # every row of a matrix is checked for NaN
            wanted = reachable
            users = np.arange(len(tested))
        if by_lists:
            ranked = _by_top_k(backend, share, block, items, wanted, options)
        else:
            ranked = _by_counting(backend, share, block, items, wanted, options)
        if exposure and len(users):
            best = backend.top_k(block, k, wanted.train, share.part(0))[0] if ranked.best is None else ranked.best
            exposure.add(rows.start + users, best)

        lengths = np.zeros(len(tested), np.int64)
        lengths[users] = ranked.hits.entries.lengths
        entries = ranked.hits.entries.items
        auc = np.full(len(tested), np.nan)
        auc[users] = ranked.auc
        if not is_ranked.all():
            entries = np.flatnonzero(is_ranked)[entries]
            auc = _with_misses(auc, reachable.test.relevant(options), part.test.relevant(options), options)
        hits = Hits(ItemLists.of_lengths(lengths, entries), ranked.hits.ranks)
        standings = ranked.standings._replace(owners=users[ranked.standings.owners])
        parts.append(score_users(hits, part.test, options, standings, auc))
    return PerUser.joined(parts, options)


def best_items(backend: Backend, run: Run, scores: Embeddings, k: int, excluded: Seen) -> tuple[Ints, Floats]:
    """users x k items and their scores, padded with -1 and -inf."""
    users, items = scores.shape
    found = min(k, items)
    best = np.full((users, k), -1, np.int64)
    values = np.full((users, k), -np.inf)
    row_bytes = (best.itemsize + values.itemsize) * found + ranking.BYTES_PER_SKIPPED * excluded.most_lengths
    for rows, block, share in ranking.blocks(backend, run, scores, row_bytes):
        best[rows, :found], values[rows, :found] = backend.top_k(block, found, excluded.lists(rows), share)
    return best, values


def hits_in_lists(ranked: ItemLists, ranks: Ints, test: ItemLists) -> Hits:
    entries = find(test, ranked)
    return Hits(ItemLists(ranked.starts, entries).where(entries >= 0), ranks[entries >= 0])


def _by_top_k(backend: Backend, run: Run, scores: Embeddings, items: int, split: Split, options: Options) -> _Ranked:
    width = min(options.k[-1] + 1, items)  # the item past k shows whether the last place is tied
    best, values = backend.top_k(scores, width, split.train, run)
    users = len(best)
    ranked = ItemLists(np.arange(users + 1) * width, best.ravel())
    ranks = np.tile(np.arange(1, width + 1), users)
    if not (filled := best.ravel() >= 0).all():
        ranked = ranked.where(filled)
        ranks = ranks[filled]
    standings = standings_in_lists(backend, run.part(0), scores, items, split, values)
    return _Ranked(hits_in_lists(ranked, ranks, split.test.lists), standings, best=best)


def _by_counting(backend: Backend, run: Run, scores: Scores, items: int, split: Split, options: Options) -> _Ranked:
    test = split.test.lists
    grades = split.test.grades
    skipped = split.test_and_train()
    pivots = test
    if (
        options.ties in {"pessimistic", "optimistic"} and options.gain != "binary"
    ):  # tied test items then come by grade, not by item
        by_grade = np.unique(grades * (-1 if options.ties == "optimistic" else 1), return_inverse=True)[1]
        pivots = ItemLists(test.starts, by_grade)
    test_scores = backend.score_items(scores, test, run.part(0))
    ahead = backend.count_ahead(scores, pivots, test_scores, skipped, None, run)
    hits = Hits(ItemLists(test.starts, ahead.order), ahead.before(order_for(options.ties)) + test.places() + 1)

    owners = test.owners()
    grades = grades[ahead.order]
    groups = TiedGroups.of(owners, test_scores[ahead.order])
    before = ahead.better + groups.first - test.starts[owners]
    standings = Standings(owners, before, ahead.tied + groups.sizes, grades)
    if not options.auc:
        return _Ranked(hits, standings)
    return _Ranked(hits, standings, _auc(test, ahead, groups, options.is_relevant(grades), items - skipped.lengths))


def _with_misses(auc: Floats, ranked: Ints, relevant: Ints, options: Options) -> Floats:
    """A relevant item that cannot be ranked loses to every negative."""
    if not options.auc:
        return auc
    return np.where(ranked > 0, auc, 0) * ranked / np.where(relevant > 0, relevant, np.nan)


def _auc(test: ItemLists, ahead: Ahead, groups: TiedGroups, is_relevant: NDArray[np.bool_], others: Ints) -> Floats:
    """The negatives are the `others`, and the test items whose grade is too low."""
    owners = test.owners()
    low_so_far = np.append(0, np.cumsum(~is_relevant))
    low_ahead = (low_so_far[groups.first] + low_so_far[groups.stop]) / 2 - low_so_far[test.starts[owners]]
    lost = np.bincount(owners, (ahead.better + ahead.tied / 2 + low_ahead) * is_relevant, len(others))
    low = np.diff(low_so_far[test.starts])
    pairs = (test.lengths - low) * (others + low).astype(np.float64)
    return 1 - lost / np.where(pairs > 0, pairs, np.nan)
