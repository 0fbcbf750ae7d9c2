"""Collecting the ranks of matches for a block of rows, from a screen's products or from true scores."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors import keys, levels
from fastmetrics.backends.cpu.collectors.keys import Open
from fastmetrics.backends.cpu.collectors.levels import Levels
from fastmetrics.backends.cpu.collectors.matches import Ranked, Sides
from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime.quicksort import sort_rows
from fastmetrics.backends.cpu.runtime.tiles import Int32s
from fastmetrics.backends.cpu.scores import PairScorer
from fastmetrics.backends.cpu.sorting import sort_lists
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.matching import Collect
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix
from fastmetrics.primitives.run import Run, spans

CHUNK_PAIRS = 2**17
"""Rows are sorted, settled and collected a chunk at a time, which stays in cache."""
FEW_PAIRS = 2**12
"""So few are ranked by levels even if all differ, which takes less than setting the keys up."""
BYTES_PER_CHUNK_PAIR = 128
"""If every pair is open, or is a match. A chunk has at least one row."""


class Job(NamedTuple):
    """What all blocks of a call share."""

    sides: Sides
    same_label: Ints
    rule: int
    collect: Collect
    run: Run

    @property
    def chunk_rows(self) -> int:
        pairs = min(CHUNK_PAIRS, self.run.thread_memory // (4 * BYTES_PER_CHUNK_PAIR))
        return max(1, min(pairs // len(self.sides.item_labels), len(self.same_label)))


class TrueRows:
    """Ranks consecutive chunks of true scores: by levels until a row has too many, and by keys from then on.

    Collecting holds Python's lock for a while however few the matches are, so those of several chunks go together.
    """

    def __init__(self, job: Job, rows: slice) -> None:
        items = len(job.sides.item_labels)
        is_tiny = (rows.stop - rows.start) * items <= FEW_PAIRS and items <= levels.MAX_LEVELS
        most_levels = items if is_tiny else min(items // 4 + 1, levels.MAX_LEVELS)
        self._job = job
        self._levels: Levels | None = Levels.blank(most_levels, items)
        self._stop = rows.stop
        self._waiting = slice(rows.start, rows.start)
        self._ranked: Ranked | None = None

    def rank(self, scores: Floats, rows: slice) -> None:
        job = self._job
        if self._levels is not None:
            room = self._room_for(rows)
            if levels.rank_by_levels(
                scores, scores.view(np.int64), rows.start, job.sides, job.rule, self._levels, room
            ):
                self._waiting = slice(self._waiting.start, rows.stop)
                if rows.stop == self._stop:
                    self._hand_over()
                return
            self._hand_over()
            self._levels = None
            self._sorter = _Sorter(job, max(job.chunk_rows, len(scores)))
        unsorted = keys.blank_keys(*scores.shape)
        keys.keys_of_scores(scores, rows.start, job.sides, unsorted)
        self._sorter.sort(unsorted, np.zeros(len(scores), np.int64))
        self._sorter.settle(PairScorer(Matrix(scores, ""), job.run), 0, rows)

    def _room_for(self, rows: slice) -> Ranked:
        """After the rows that wait."""
        if self._ranked is None or rows.stop - self._waiting.start >= len(self._ranked.starts):
            self._hand_over()
            matches = self._job.same_label[rows.start : self._stop]
            if rows.stop < self._stop:
                fitting = int(matches.cumsum().searchsorted(self._job.chunk_rows * len(self._job.sides.item_labels)))
                matches = matches[: max(fitting, rows.stop - rows.start)]
            self._ranked = Ranked.blank(matches)
            return self._ranked
        return self._ranked._replace(starts=self._ranked.starts[rows.start - self._waiting.start :])

    def _hand_over(self) -> None:
        rows = self._waiting
        if self._ranked is not None and rows.stop > rows.start:
            self._ranked._replace(starts=self._ranked.starts[: rows.stop - rows.start + 1]).hand_to(
                self._job.collect, rows
            )
        self._waiting = slice(rows.stop, rows.stop)


class ScreenedRows:
    """A collector that holds a key for every pair of its rows."""

    PROBES = False
    BYTES_PER_PAIR = 4

    def __init__(self, scores: Embeddings, first_row: int, tile_shape: tuple[int, int], job: Job) -> None:
        self.scores = scores
        self.tile_shape = tile_shape
        self._first_row = first_row
        self._job = job
        self._keys = keys.blank_keys(*scores.shape)
        self._scorer = PairScorer(scores, job.run)
        self._sorter = _Sorter(job, min(job.chunk_rows, scores.shape[0]))

    def begin(self, scaling: Scaling) -> None:
        self._scaling = scaling

    def take(self, numbers: Ints, addends: Floats, products: Iterator[tuple[int, NDArray[Any]]]) -> int:
        gain, mix, _ = self._scaling
        for row, tile in products:
            place = self._first_row + row, int(numbers[0])
            keys.keys_of_products(tile, gain[row:], mix[row:], addends, *place, self._job.sides, self._keys[row:])
        return 0  # which are open shows only once a row is whole

    def finish(self, most_open: float) -> int:
        """Collect rows until a chunk has more than `most_open` open pairs a row, and return how many were collected."""
        windows = keys.windows_of(self._scaling.bound)
        for chunk in spans(len(self._keys), self._job.chunk_rows):
            if self._sorter.sort(self._keys[chunk], windows[chunk]) > most_open * (chunk.stop - chunk.start):
                return chunk.start
            rows = slice(self._first_row + chunk.start, self._first_row + chunk.stop)
            self._sorter.settle(self._scorer, chunk.start, rows)
        return len(self._keys)


class _Sorter:
    """The scratch for one chunk of keys."""

    def __init__(self, job: Job, rows: int) -> None:
        self._job = job
        self._ordered = keys.blank_keys(rows, len(job.sides.item_labels))
        self._open = Open.blank(rows, len(job.sides.item_labels))

    def sort(self, unsorted: Int32s, windows: Ints) -> int:
        """Return how many pairs are open."""
        ordered = self._ordered[: len(unsorted)]
        ordered[:] = unsorted
        sort_rows(ordered)
        return keys.find_open(unsorted, ordered, windows, self._open)

    def settle(self, scorer: PairScorer, scorers_row: int, rows: slice) -> None:
        """Collect the chunk that was sorted last: the call's `rows`, which begin at the `scorers_row`."""
        job = self._job
        starts = self._open.starts[: rows.stop - rows.start + 1]
        lists = ItemLists(starts, self._open.items[: starts[-1]])
        settled = sort_lists(lists, scorer(lists.owners() + scorers_row, lists.items), Run())
        ranked = Ranked.blank(job.same_label[rows])
        keys.read_ranks(self._ordered[: len(starts) - 1], self._open, settled, job.rule, ranked)
        ranked.hand_to(job.collect, rows)
