"""The ranking primitives over items that are spread across ranks, so that the metrics run on it unchanged."""

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import Backend
from fastmetrics.dispatch.shards import Shard
from fastmetrics.primitives.candidates import count_by_scoring
from fastmetrics.primitives.matching import always_count
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Scores, TrueScores
from fastmetrics.primitives.run import Run


class ShardedBackend:
    """Every rank makes the same calls with the same rows. Scores hold its own items; lists use global numbers."""

    plan_matches = staticmethod(always_count)  # counts add across shards, and sorted rows do not

    def __init__(self, local: Backend, shard: Shard) -> None:
        self._local = local
        self._numbers = shard.numbers
        self._exchange = shard.team.exchange

    def prepare(self, scores: Embeddings, run: Run) -> Embeddings:
        return self._local.prepare(scores, run)

    def score_items(self, scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
        own, mine = lists.among(self._numbers)
        out = np.empty(len(lists.items))
        for entries, values in self._exchange((np.flatnonzero(mine), self._local.score_items(scores, own, run))):
            out[entries] = values
        return out

    def count_candidates(self, scores: Embeddings, true: Ints, wrong: Ints, run: Run) -> tuple[Ints, Ints]:
        return count_by_scoring(self.score_items, scores, true, wrong, run)

    def count_ahead(
        self,
        scores: Scores,
        targets: ItemLists,
        target_scores: TrueScores,
        skipped: ItemLists,
        removed: Ints | None,
        run: Run,
    ) -> Ahead:
        """Counts add. Local pivots may be equal where global ones are not, so targets are listed by the latter."""
        listed = np.lexsort((targets.items, targets.owners()))
        pivots = ItemLists(targets.starts, np.searchsorted(self._numbers, targets.items[listed]))
        if removed is not None:
            removed = ItemLists.one_each(removed).among(self._numbers)[0].items
        own_skipped, _ = skipped.among(self._numbers)
        ahead = self._local.count_ahead(scores, pivots, target_scores[listed], own_skipped, removed, run)
        return Ahead(listed[ahead.order], *np.sum(self._exchange(np.stack(ahead[1:])), axis=0))

    def top_k(self, scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
        """The best k overall are among the shards' own best k."""
        items = np.zeros((scores.shape[0], 0), np.int64)
        values = np.zeros((scores.shape[0], 0))
        if len(self._numbers):
            own_skipped, _ = skipped.among(self._numbers)
            items, values = self._local.top_k(scores, min(k, len(self._numbers)), own_skipped, run)
            items = np.where(items >= 0, self._numbers[items], -1)
        items, values = (np.concatenate(parts, axis=1) for parts in zip(*self._exchange((items, values)), strict=True))
        best = np.lexsort((items, -values), axis=1)[:, :k]
        return np.take_along_axis(items, best, axis=1), np.take_along_axis(values, best, axis=1)
