"""Finding the ranks of test items: from top-k lists where those are enough, else by counting."""

import numpy as np

from fastmetrics import ranking
from fastmetrics.arrays import Floats, Ints
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Scores
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.formulas import Hits, Options, PerUser, score_users
from fastmetrics.recsys.interactions import Split, find

LONGEST_LIST = 1024
"""Past this k, counting the rank of every test item is faster than keeping lists."""


def score_split(backend: Backend, run: Run, scores: Scores, items: int, split: Split, options: Options) -> PerUser:
    """Each user's values among `items` items, of which `scores` may hold one shard."""
    k, users = min(options.k[-1], items), scores.shape[0]
    by_lists = isinstance(scores, Embeddings) and options.ties == "index" and not options.auc and 0 < k <= LONGEST_LIST
    parts = []
    for rows in ranking.blocks(scores, split.test.lengths + (k if by_lists else split.train.lengths), run):
        block, part, share = scores.take_rows(rows), split.take_rows(rows), run.part((rows.stop - rows.start) / users)
        tested = part.test.lengths > 0
        if isinstance(block, Embeddings) and not tested.all():
            block, ranked = block.take_rows(np.flatnonzero(tested)), part.pick_rows(np.flatnonzero(tested))
        else:  # every row of a matrix is checked for NaN
            ranked, tested = part, np.ones(len(tested), bool)
        auc = np.full(len(tested), np.nan)
        if by_lists and isinstance(block, Embeddings):
            hits = _from_top_k(backend.top_k(block, k, ranked.train, share)[0], ranked.test)
        else:
            hits, auc[tested] = _by_counting(backend, share, block, items, ranked, options)
        lengths = np.zeros(len(tested), np.int64)
        lengths[tested] = hits.entries.lengths
        hits = Hits(ItemLists.of_lengths(lengths, hits.entries.items), hits.ranks)
        parts.append(score_users(hits, part.test, part.grades, options, auc))
    return PerUser.joined(parts, options)


def hits_in_lists(ranked: ItemLists, ranks: Ints, test: ItemLists) -> Hits:
    entries = find(test, ranked)
    return Hits(ItemLists(ranked.starts, entries).where(entries >= 0), ranks[entries >= 0])


def _from_top_k(best: Ints, test: ItemLists) -> Hits:
    users, k = best.shape
    filled = best.ravel() >= 0
    ranked, ranks = ItemLists(np.arange(users + 1) * k, best.ravel()), np.tile(np.arange(1, k + 1), users)
    return (
        hits_in_lists(ranked, ranks, test) if filled.all() else hits_in_lists(ranked.where(filled), ranks[filled], test)
    )


def _by_counting(
    backend: Backend, run: Run, scores: Scores, items: int, split: Split, options: Options
) -> tuple[Hits, Floats]:
    test, skipped, tie_order = split.test, split.test_and_train(), None
    if options.ties != "index" and options.gain != "binary":
        tie_order = np.unique(split.grades * (-1 if options.ties == "optimistic" else 1), return_inverse=True)[1]
    ahead = ranking.count_ahead(backend, run, scores, test, skipped, tie_order=tie_order)
    ranks = ranking.competitors_before(ahead, options.ties) + test.places() + 1
    pairs = test.lengths * (items - skipped.lengths).astype(np.float64)
    lost = np.bincount(test.owners(), ahead.better + ahead.tied / 2, len(pairs))
    return Hits(ItemLists(test.starts, ahead.order), ranks), 1 - lost / np.where(pairs > 0, pairs, np.nan)
