"""The best k items of each row, by whichever way costs least."""

import numpy as np

from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.scores import score_all
from fastmetrics.backends.cpu.screens.repeats import Repeats
from fastmetrics.backends.cpu.top_k import by_shortlists, by_whole_rows
from fastmetrics.backends.screening.zero_rows import start_best
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run


def top_k(scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    if costs.is_small(*scores.shape, scores.width):
        run.advance(1)
        return _by_sorting(scores, k, skipped)
    if repeats := Repeats.find(scores, run):
        return _among_first_copies(repeats, scores, k, skipped, run)
    return _screened(scores, k, skipped, run)


def _by_sorting(scores: Embeddings, k: int, skipped: ItemLists) -> tuple[Ints, Floats]:
    true_scores = score_all(scores)
    true_scores[skipped.owners(), skipped.items] = -np.inf  # no true score is infinite
    best = np.argsort(-true_scores, axis=1, kind="stable")[:, :k]
    values = np.take_along_axis(true_scores, best, axis=1)
    return np.where(values > -np.inf, best, -1), values


def _among_first_copies(
    repeats: Repeats, scores: Embeddings, k: int, skipped: ItemLists, run: Run
) -> tuple[Ints, Floats]:
    """Identical items come in order, so one with k others before it that are not skipped is never among the best."""
    copies = ItemLists.grouping(repeats.kinds, len(repeats.distinct))
    kept = np.sort(copies.items[copies.places() < k + skipped.lengths.max(initial=0)])
    if 8 * scores.width * len(kept) > run.host_memory // 4:
        return _screened(scores, k, skipped, run)
    still_skipped, _ = skipped.among(kept)
    best, values = _screened(scores.take_items(kept), k, still_skipped, run)
    return np.where(best >= 0, kept[best], -1), values


def _screened(scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    best_items, best_scores, chosen = start_best(scores, k, skipped)
    best = best_items, best_scores
    if len(chosen) and by_whole_rows.suits(scores, k, run):
        chosen = by_whole_rows.fill(best, chosen, scores, skipped, run)
        run = run.part(0)
    if len(chosen):
        by_shortlists.fill(best, chosen, scores, skipped, run)
    return best
