"""Collecting, for a block of rows, how many of their listed items beat or tie with their true one."""

import numpy as np

from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run


class CandidateCounts:
    def __init__(self, scores: Embeddings, true: Ints, wrong: Ints, counts: Ints, run: Run) -> None:
        """`counts` is rows x (better, tied), and changes in place."""
        self.scores = scores
        self.wrong = wrong
        self.counts = counts
        self._scorer = PairScorer(scores, run)
        self.true_scores = self._scorer(np.arange(len(true)), true)

    @staticmethod
    def bytes_per_row(width: int, listed: int) -> int:
        """A row may be held as float64 and as a unit vector, and each of its pairs may be open."""
        return 16 * width + (32 + PairScorer.BYTES_PER_PAIR) * listed

    def settle_all(self) -> None:
        owners = np.arange(len(self.wrong)).repeat(self.wrong.shape[1])
        settled = self._scorer(owners, self.wrong.reshape(-1)).reshape(self.wrong.shape)
        to_beat = self.true_scores[:, None]
        self.counts[:, 0] += np.count_nonzero(settled > to_beat, axis=1)
        self.counts[:, 1] += np.count_nonzero(settled == to_beat, axis=1)

    def settle(self, listed: Ints, pairs: Ints) -> None:
        """Count the `pairs`, which are flat positions in the rows x n `listed`."""
        owners = pairs // listed.shape[1]
        settled = self._scorer(owners, listed.reshape(-1)[pairs])
        to_beat = self.true_scores[owners]
        self.counts[:, 0] += np.bincount(owners[settled > to_beat], minlength=len(listed))
        self.counts[:, 1] += np.bincount(owners[settled == to_beat], minlength=len(listed))
