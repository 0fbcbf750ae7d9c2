"""Rank counts, by sorting each row."""

import numpy as np

from fastmetrics.backends.reference.scores import score_rows
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import Ahead, ItemLists, Matrix, Scores, TrueScores
from fastmetrics.primitives.run import Run


def count_ahead(
    scores: Scores, targets: ItemLists, target_scores: TrueScores, skipped: ItemLists, removed: Ints | None, run: Run
) -> Ahead:
    ahead = Ahead(*np.zeros((4, len(targets.items)), np.int64))
    for row, row_scores in enumerate(score_rows(scores)):
        if isinstance(scores, Matrix) and np.isnan(row_scores).any():
            raise scores.nan_error(row)
        competes = np.ones(len(row_scores), bool)
        competes[skipped.items[skipped.starts[row] : skipped.starts[row + 1]]] = False
        if removed is not None:
            competes[removed] = False
        competitors = np.flatnonzero(competes)
        competitors = competitors[np.argsort(row_scores[competitors], kind="stable")]
        rising = row_scores[competitors]

        entries = np.arange(targets.starts[row], targets.starts[row + 1])
        order = entries[np.lexsort((-entries, -targets.items[entries], target_scores[entries]))[::-1]]
        first_equal = np.searchsorted(rising, target_scores[order], side="left")
        first_better = np.searchsorted(rising, target_scores[order], side="right")
        ahead.order[entries] = order
        ahead.better[entries] = len(rising) - first_better
        ahead.tied[entries] = first_better - first_equal
        for place in np.flatnonzero(first_better > first_equal):
            equals = competitors[first_equal[place] : first_better[place]]
            ahead.tied_before[entries[place]] = np.searchsorted(equals, targets.items[order[place]])
        run.advance(1 / scores.shape[0])
    return ahead
