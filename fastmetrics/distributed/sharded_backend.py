"""The ranking primitives over items that are spread across ranks, so that the metrics run on it unchanged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.dispatch import Backend
from fastmetrics.distributed.shards import Shard
from fastmetrics.primitives.matching import leave_to_counting
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Scores, TrueScores
from fastmetrics.primitives.run import Run


class ShardedBackend:
    """Every rank makes the same calls with the same rows. Scores hold its own items; lists use global numbers."""

    rank_matches = staticmethod(leave_to_counting)  # counts add across shards, and sorted rows do not

    def __init__(self, local: Backend, shard: Shard) -> None:
        self._local = local
        self._numbers = shard.numbers
        self._exchange = shard.processes.exchange

    def prepare(self, scores: Embeddings, run: Run) -> Embeddings:
        return self._local.prepare(scores, run)

    def score_items(self, scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
        own, mine = self._own(lists)
        out = np.empty(len(lists.items))
        for entries, values in self._exchange((np.flatnonzero(mine), self._local.score_items(scores, own, run))):
            out[entries] = values
        return out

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
            removed = self._own(ItemLists.one_each(removed))[0].items
        ahead = self._local.count_ahead(scores, pivots, target_scores[listed], self._own(skipped)[0], removed, run)
        return Ahead(listed[ahead.order], *np.sum(self._exchange(np.stack(ahead[1:])), axis=0))

    def top_k(self, scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
        """The best k overall are among the shards' own best k."""
        items = np.zeros((scores.shape[0], 0), np.int64)
        values = np.zeros((scores.shape[0], 0))
        if len(self._numbers):
            items, values = self._local.top_k(scores, min(k, len(self._numbers)), self._own(skipped)[0], run)
            items = np.where(items >= 0, self._numbers[items], -1)
        items, values = (np.concatenate(parts, axis=1) for parts in zip(*self._exchange((items, values)), strict=True))
        best = np.lexsort((items, -values), axis=1)[:, :k]
        return np.take_along_axis(items, best, axis=1), np.take_along_axis(values, best, axis=1)

    def _own(self, lists: ItemLists) -> tuple[ItemLists, NDArray[Any]]:
        """The entries that this rank holds, in its local numbers, and which they are."""
        numbers = self._numbers
        if len(numbers) and numbers[-1] - numbers[0] == len(numbers) - 1:  # as most shards are, so nothing is searched
            places = lists.items - numbers[0]
            mine = (places >= 0) & (places < len(numbers))
        else:
            places = np.searchsorted(numbers, lists.items)
            mine = np.append(numbers, -1)[places] == lists.items
        return ItemLists(lists.starts, places).where(mine), mine
