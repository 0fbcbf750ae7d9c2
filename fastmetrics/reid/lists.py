"""Each query's nearest gallery items, without those that its protocol removes."""

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.item_lists import find
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Scores
from fastmetrics.primitives.run import Run, spans
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.reranking import Reranked, rerank

MAX_LIST_ENTRIES = 2**32

Lists = tuple[Ints, Floats]
"""rows x n items and their scores, best first, padded with -1 and minus infinity."""


def nearest_items(
    backend: Backend, run: Run, scores: Scores, matches: Matches, options: Options, n: int, is_one_set: bool
) -> Lists:
    count = scores.shape[0]
    n = checks.integer(n, "n", least=1, most=MAX_LIST_ENTRIES // max(count, 1))
    best, values = _blank(count, n)
    kept = np.flatnonzero(matches.labels.of_items != REMOVED)
    if not count or not len(kept):
        return best, values
    reranked = None
    if options.rerank is not None:
        reranked, run = rerank(backend, run, scores, matches, options, is_one_set)
        scores = reranked.base
    length = min(n, len(kept))
    row_bytes = ranking.BYTES_PER_TARGET * (matches.labels.same_label + length)
    for rows, block, share in ranking.blocks(backend, run, scores, row_bytes):
        removed = matches.removed(rows)
        if isinstance(block, Matrix):
            found = _of_matrix(block, length, removed, kept, share)
        else:
            found = _of_embeddings(backend, share, block, length, removed, kept)
        if reranked:
            found = _reranked(reranked, share, block, rows, found, removed)
        best[rows, :length], values[rows, :length] = found
    return best, values


def _blank(rows: int, length: int) -> Lists:
    return np.full((rows, length), -1, np.int64), np.full((rows, length), -np.inf)


def _as_lists(found: Lists) -> tuple[ItemLists, Floats]:
    is_filled = found[0] >= 0
    return ItemLists.of_lengths(is_filled.sum(axis=1), found[0][is_filled]), found[1][is_filled]


def _best_of(length: int, *parts: tuple[ItemLists, Floats]) -> Lists:
    """From lists of the same rows, which share no entry."""
    owners = np.concatenate([lists.owners() for lists, _ in parts])
    items = np.concatenate([lists.items for lists, _ in parts])
    scores = np.concatenate([scores for _, scores in parts])
    order = np.lexsort((items, -scores, owners))
    places = ItemLists(np.sum([lists.starts for lists, _ in parts], axis=0), order).places()
    chosen = order[places < length]
    at = owners[chosen], places[places < length]
    best, values = _blank(len(parts[0][0].lengths), length)
    best[at] = items[chosen]
    values[at] = scores[chosen]
    return best, values


def _of_embeddings(
    backend: Backend, run: Run, scores: Embeddings, length: int, removed: ItemLists, kept: Ints
) -> Lists:
    """Where there is junk, the other items are copied a slab at a time."""
    if len(kept) == scores.shape[1]:
        return backend.top_k(scores, length, removed, run)
    found = _blank(scores.shape[0], length)
    for slab in spans(len(kept), run.host_memory // (4 * 8 * scores.width)):
        items = kept[slab]
        share = run.part(len(items) / len(kept))
        places, values = backend.top_k(
            scores.take_items(items), min(length, len(items)), removed.among(items)[0], share
        )
        found = _best_of(length, _as_lists(found), _as_lists((np.where(places >= 0, items[places], -1), values)))
    return found


def _of_matrix(matrix: Matrix, length: int, removed: ItemLists, kept: Ints, run: Run) -> Lists:
    best, values = _blank(matrix.shape[0], length)
    for row in range(matrix.shape[0]):
        allowed = np.setdiff1d(kept, removed.items[removed.entries(slice(row, row + 1))], assume_unique=True)
        entries = arrays.to_host(matrix.values[row])
        scores = matrix.true_scores(entries[allowed])
        if np.isnan(scores).any():
            raise matrix.nan_error(row)
        if taken := min(length, len(allowed)):
            (reaching,) = np.nonzero(scores >= np.partition(scores, -taken)[-taken])
            falling = np.lexsort((-reaching, scores[reaching]))[::-1]
            best[row, :taken] = allowed[reaching[falling[:taken]]]
            values[row, :taken] = np.multiply(entries[best[row, :taken]], -1.0 if matrix.lower_is_better else 1.0)
        run.advance(1 / matrix.shape[0])
    return best, values


def _reranked(reranked: Reranked, run: Run, block: Scores, rows: slice, plain: Lists, removed: ItemLists) -> Lists:
    """An item that is not boosted can be among the best only if it was before."""
    best, values = _blank(*plain[0].shape)
    pivots, of_pivots = _as_lists(plain)
    for part, lists, boosted in reranked.boosts(run, block, rows, pivots, of_pivots):
        own = pivots.take_rows(part)
        is_plain = find(lists, own) < 0
        is_allowed = find(removed.take_rows(part), lists) < 0
        unboosted = own.where(is_plain), of_pivots[pivots.entries(part)][is_plain]
        best[part], values[part] = _best_of(best.shape[1], unboosted, (lists.where(is_allowed), boosted[is_allowed]))
    return best, -reranked.final_distances(rows, values)
