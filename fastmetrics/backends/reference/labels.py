"""Label ranks, by sorting each row."""

import numpy as np

from fastmetrics.backends.reference.scores import score_rows
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.labels import HAS_NAN, IGNORED, OUTSIDE
from fastmetrics.primitives.ranking import Matrix, TieOrder
from fastmetrics.primitives.run import Run


def rank_labels(scores: Matrix, labels: Array, ignore_index: int | None, ties: TieOrder, run: Run) -> tuple[Ints, Ints]:
    found = np.empty(len(labels), np.int64)
    classes = np.arange(scores.shape[1])
    for row, (row_scores, label) in enumerate(zip(score_rows(scores), np.asarray(labels).tolist(), strict=True)):
        if label != ignore_index and not 0 <= label < len(classes):
            found[row] = OUTSIDE
        elif np.isnan(row_scores).any():
            found[row] = HAS_NAN
        elif label == ignore_index:
            found[row] = IGNORED
        else:
            among_equals = {"index": -classes, "pessimistic": classes != label, "optimistic": classes == label}[ties]
            found[row] = np.lexsort((among_equals, row_scores))[::-1].tolist().index(label)
        run.advance(1 / len(labels))
    return found, np.asarray(labels, np.int64)
