"""The best items of each row, by sorting it."""

import numpy as np

from fastmetrics.backends.reference.scores import score_rows
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run


def top_k(scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    rows = scores.shape[0]
    best_items = np.full((rows, k), -1, np.int64)
    best_scores = np.full((rows, k), -np.inf)
    for row, row_scores in enumerate(score_rows(scores)):
        allowed = np.delete(np.arange(len(row_scores)), skipped.items[skipped.starts[row] : skipped.starts[row + 1]])
        best = allowed[np.argsort(-row_scores[allowed], kind="stable")[:k]]
        best_items[row, : len(best)] = best
        best_scores[row, : len(best)] = row_scores[best]
        run.advance(1 / rows)
    return best_items, best_scores
