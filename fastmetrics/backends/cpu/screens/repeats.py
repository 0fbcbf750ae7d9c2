"""Items that repeat each other, as those of a collapsed model do. They tie, so no screen could tell them apart."""

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.scores import score_all
from fastmetrics.backends.screening.centring import ItemCache
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans

SAMPLED_ITEMS = 256
LEAST_REPEATS = 16
"""With fewer items for each distinct one, a screen and the settling of their ties cost less."""


class Repeats(NamedTuple):
    distinct: Ints
    """One item of each kind."""
    kinds: Ints
    """For each item, its kind's place in `distinct`."""

    @classmethod
    def find(cls, scores: Embeddings, run: Run) -> "Repeats | None":
        """None unless the items are of few kinds. For most, the norms of a sample show that they are not."""
        cache = ItemCache.of(scores)
        if not cache.has_searched_for_repeats:
            cache.repeats = cls._search(scores, run)
            cache.has_searched_for_repeats = True
        return cache.repeats

    @classmethod
    def _search(cls, scores: Embeddings, run: Run) -> "Repeats | None":
        count = scores.shape[1]
        sample = slice(None, None, -(-count // SAMPLED_ITEMS))
        if not (_has_repeats(scores.item_norms[sample]) and _has_repeats(_prints(scores.take_items(sample), run))):
            return None
        _, distinct, kinds = np.unique(_prints(scores, run), return_index=True, return_inverse=True)
        if len(distinct) * LEAST_REPEATS > count or 8 * scores.width * len(distinct) > run.thread_memory // 4:
            return None
        found = cls(distinct, kinds)
        return found if found._holds(scores, run) else None

    def table(self, scores: Embeddings) -> Floats:
        """rows x kinds true scores."""
        return score_all(scores.take_items(self.distinct))

    def _holds(self, scores: Embeddings, run: Run) -> bool:
        """Different items could have one print."""
        for span in _tiles(scores, run):
            firsts = self.distinct[self.kinds[span]]
            if not np.array_equal(tiles.stored_exactly(scores.items[span]), tiles.stored_exactly(scores.items[firsts])):
                return False
        return scores.bias is None or np.array_equal(scores.bias, scores.bias[self.distinct[self.kinds]])


def _has_repeats(values: Floats) -> bool:
    rising = np.sort(values)
    return 16 * int(np.count_nonzero(rising[1:] == rising[:-1])) >= len(values)


def _prints(scores: Embeddings, run: Run) -> Floats:
    """A number for each item that identical ones share: its true score for an arbitrary query."""
    query = np.sin(np.arange(1.0, scores.width + 1))[None]
    probe = Embeddings(query, scores.items, "dot", np.ones(1), scores.item_norms, scores.bias)
    return np.concatenate([score_all(probe.take_items(span))[0] for span in _tiles(scores, run)])


def _tiles(scores: Embeddings, run: Run) -> list[slice]:
    return list(spans(scores.shape[1], min(tiles.MAX_COPY_ELEMENTS, run.thread_memory // 32) // scores.width))
