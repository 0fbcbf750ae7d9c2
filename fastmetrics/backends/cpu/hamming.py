"""Items at each Hamming distance: vectors find the cells of a tile of items, which are then counted."""

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import count_bits
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.hamming import Tagged
from fastmetrics.primitives.run import Run, spans

TILE = 2**10
"""Its words stay in the first cache for all the queries of a task."""
COPIES = 4
"""Of a query's counts. Neighbouring items add to different ones, so they do not wait for each other."""
MOST_ROWS = 16


def count_distances(queries: Tagged, items: Tagged, run: Run) -> Ints:
    rows, distances = queries.codes.shape[1], 64 * len(queries.codes) + 1
    counts = np.empty((rows, distances, 2), np.int64)
    sides = [tiles.readable(words, np.int64) for words in items]

    def work(block: slice) -> None:
        copies = np.zeros((block.stop - block.start, COPIES, 2 * distances), np.int64)
        _count(*queries.take_rows(block), *sides, np.empty(TILE, np.uint32), copies)
        counts[block] = copies.sum(axis=1).reshape(-1, distances, 2)

    run_tasks(work, list(spans(rows, min(MOST_ROWS, -(-rows // run.threads)))), run)
    return counts


@kernel
def _count(own_codes: Ints, own_tags: Ints, codes: Ints, tags: Ints, cells: Array, counts: Ints) -> None:
    """words x queries, and words x items -> queries x `COPIES` x cells.

    A pair's cell is twice the number of bits in which the codes differ, plus 1 if the tags share a bit.
    """
    for first in range(0, codes.shape[1], TILE):
        size = min(TILE, codes.shape[1] - first)
        for row in range(len(counts)):
            code, of_codes = own_codes[0, row], codes[0, first : first + size]
            tag, of_tags = own_tags[0, row], tags[0, first : first + size]
            for at in range(size):
                cells[at] = 2 * count_bits(code ^ of_codes[at]) + (tag & of_tags[at] != 0)
            for word in range(1, len(codes)):
                code, of_codes = own_codes[word, row], codes[word, first : first + size]
                for at in range(size):
                    cells[at] += 2 * count_bits(code ^ of_codes[at])
            for word in range(1, len(tags)):
                tag, of_tags = own_tags[word, row], tags[word, first : first + size]
                for at in range(size):
                    cells[at] |= tag & of_tags[at] != 0
            own = counts[row]
            whole = size - size % COPIES
            for at in range(0, whole, COPIES):
                for copy in range(COPIES):
                    own[copy, cells[np.uint64(at + copy)]] += 1
            for at in range(whole, size):
                own[0, cells[at]] += 1
