"""Putting a row's few targets or candidates in order."""

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.cpu.runtime.jit import helper, kernel, routine
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists, TrueScores, row_blocks
from fastmetrics.primitives.run import Run

ENTRIES_PER_TASK = 2**15
SORTED_BYTES = 24
"""Of one entry of a `Sorted`."""


class Sorted(NamedTuple):
    """Entries best first: by falling score, then by rising item, then as listed."""

    scores: TrueScores
    items: Ints
    order: Ints
    """Where each was listed."""

    @classmethod
    def empty(cls, entries: int, dtype: np.typing.DTypeLike) -> "Sorted":
        return cls(np.empty(entries, dtype), np.empty(entries, np.int64), np.empty(entries, np.int64))


@helper
def _bucket(score: float, best: float, scale: float, last: int) -> int:
    position = (best - score) * scale
    return np.uint64(np.int64(min(position, last))) if position > 0 else np.uint64(0)  # type: ignore[return-value]


@routine
def sort_entries(scores: TrueScores, items: Ints, first: int, stop: int, out: Sorted, counts: Ints) -> None:
    """Sort the entries ``first..stop`` into the same places of `out`. `counts` is scratch, twice as long.

    Dealing them into equal-width buckets leaves each near its place. A Shell sort, whose last pass is a full
    insertion sort, then makes the order right however unevenly they fell.
    """
    best = -np.inf
    worst = np.inf
    buckets = 2 * (stop - first)
    for entry in range(first, stop):
        score = np.float64(scores[np.uint64(entry)])
        if abs(score) < np.inf:
            best, worst = max(best, score), min(worst, score)
    scale = buckets / (best - worst) if best > worst else 0.0
    for bucket in range(buckets):
        counts[bucket] = 0
    for entry in range(first, stop):
        counts[_bucket(scores[np.uint64(entry)], best, scale, buckets - 1)] += 1
    place = first
    fullest = 0
    for bucket in range(buckets):
        size = counts[bucket]
        counts[bucket] = place
        place += size
        fullest = max(fullest, size)
    for entry in range(first, stop):
        score = scores[np.uint64(entry)]
        bucket = _bucket(score, best, scale, buckets - 1)
        out.order[np.uint64(counts[bucket])] = entry
        out.scores[np.uint64(counts[bucket])] = score
        counts[bucket] += 1

    gap = 1
    while gap < fullest // 9:
        gap = 3 * gap + 1
    while gap:
        for start in range(first + gap, stop):
            score = out.scores[np.uint64(start)]
            entry = out.order[np.uint64(start)]
            place = start
            while place - gap >= first:
                other_score = out.scores[np.uint64(place - gap)]
                other = out.order[np.uint64(place - gap)]
                if not other_score <= score or (other_score == score and (items[other], other) < (items[entry], entry)):
                    break
                out.scores[np.uint64(place)] = other_score
                out.order[np.uint64(place)] = other
                place -= gap
            out.scores[np.uint64(place)] = score
            out.order[np.uint64(place)] = entry
        gap //= 3
    for place in range(first, stop):
        out.items[np.uint64(place)] = items[np.uint64(out.order[np.uint64(place)])]


@kernel
def _sort_rows(starts: Ints, scores: TrueScores, items: Ints, out: Sorted, counts: Ints) -> None:
    for row in range(len(starts) - 1):
        sort_entries(scores, items, starts[row], starts[row + 1], out, counts)


def sort_lists(lists: ItemLists, scores: TrueScores, run: Run) -> Sorted:
    """Each row's entries best first, in the layout of `lists`."""
    out = Sorted.empty(len(scores), scores.dtype)
    lengths = lists.lengths

    def work(rows: slice) -> None:
        counts = np.empty(2 * lengths[rows].max(), np.int64)
        _sort_rows(lists.starts[rows.start : rows.stop + 1], scores, lists.items, out, counts)

    run_tasks(work, list(row_blocks(lengths, ENTRIES_PER_TASK)), run)
    return out
