"""Overlaps of sparse codes, through an index from each column to the items that have it."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import bits, load, lowest_bit, splat, store
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.neighbourhoods import Marks, Weighted
from fastmetrics.primitives.ranking import ItemLists, row_blocks
from fastmetrics.primitives.run import Run

TASKS_PER_THREAD = 8
"""Between two counts of what has been listed."""
SLACK = 1e-9
"""A bar is lowered by this, far more than its rounding, so that no wanted item is left out."""


class Sparse(NamedTuple):
    starts: Ints
    columns: Array
    weights: Floats


class Encodings(NamedTuple):
    of_queries: Sparse
    inverted: Sparse
    """columns x items, for the columns that some query has."""
    items: int
    most: Ints
    """For each query, a limit on the items that it overlaps."""


def encode(weighted: Weighted, averaged: Ints, queries: Ints, items: Ints, run: Run) -> Encodings:
    from scipy import sparse

    count, each = averaged.shape

    def matrix(lists: ItemLists, weights: Floats) -> Any:
        narrow = np.int32 if max(count, len(weights)) < 2**31 else np.int64
        shape = len(lists.starts) - 1, count
        return sparse.csr_array((weights, lists.items.astype(narrow), lists.starts.astype(narrow)), shape)

    def sums_of(chosen: Ints) -> Any:
        lists = ItemLists.of_lengths(each * (chosen >= 0), averaged[chosen[chosen >= 0]].ravel())
        return matrix(lists, np.ones(len(lists.items)))

    rows = matrix(*weighted)
    # SciPy adds a row's terms in the order of the left side's columns, which rise in both products.
    of_queries = (sums_of(queries) @ rows).sorted_indices()
    is_used = np.bincount(of_queries.indices, minlength=count) > 0
    by_columns = rows.T.tocsr()[np.flatnonzero(is_used)]
    index = by_columns @ sums_of(items).T.tocsr()
    of_queries.data /= each
    index.data /= each
    columns = (np.cumsum(is_used) - 1)[of_queries.indices]
    reached = np.append(0, np.cumsum(np.diff(index.indptr)[columns]))
    most = np.minimum(np.diff(reached[of_queries.indptr]), len(items))
    return Encodings(
        Sparse(of_queries.indptr.astype(np.int64), columns, of_queries.data),
        Sparse(index.indptr.astype(np.int64), index.indices, index.data),
        len(items),
        most,
    )


def overlaps(codes: Encodings, queries: slice, marks: Marks | None, most: int, run: Run) -> Weighted:
    given = marks or Marks(ItemLists.empty(queries.stop - queries.start), np.zeros(0))
    limits = codes.most[queries]
    task_entries = min(most, run.host_memory // 32) // (TASKS_PER_THREAD * run.threads)
    blocks = row_blocks(limits + 1, task_entries)
    parts: dict[int, tuple[Ints, Ints, Floats]] = {}

    def work(block: slice) -> None:
        lengths = np.empty(block.stop - block.start, np.int64)
        room = int(limits[block].sum())
        own = Marks(given.lists.take_rows(block), given.gaps[given.lists.entries(block)])
        items, weights = np.empty(room, np.int64), np.empty(room)
        scratch = np.zeros(codes.items + LANES), np.zeros(codes.items, bool)
        found = _list_overlaps(
            *codes[:2], queries.start + block.start, own, marks is None, *scratch, lengths, items, weights
        )
        parts[block.start] = lengths, items[:found].copy(), weights[:found].copy()

    listed = 0
    while listed < max(most, 1) and (wave := list(islice(blocks, TASKS_PER_THREAD * run.threads))):
        run_tasks(work, wave, run.part(0))
        listed += sum(len(parts[block.start][1]) for block in wave)
    lengths, items, weights = map(np.concatenate, zip(*(parts[first] for first in sorted(parts)), strict=True))
    return Weighted(ItemLists.of_lengths(lengths, items), weights)


@helper
def _similarity(shared: float) -> float:
    return shared / (2 - shared)


@kernel
def _list_overlaps(
    of_queries: Sparse,
    index: Sparse,
    first: int,
    marks: Marks,
    wants_all: bool,
    sums: Floats,
    is_marked: Array,
    lengths: Ints,
    items: Ints,
    weights: Floats,
) -> int:
    """Fill `lengths` for the queries from `first`, and their lists; return their total. Scratch is zeros between rows.

    `sums` has a whole vector past the items. The similarity rises with the sum, so the bar is put on that.
    """
    count = 0
    zeros = splat(0.0, LANES)
    for query in range(first, first + len(lengths)):
        for entry in range(of_queries.starts[query], of_queries.starts[query + 1]):
            column = of_queries.columns[entry]
            weight = of_queries.weights[entry]
            for other in range(np.uint64(index.starts[column]), np.uint64(index.starts[column + 1])):
                sums[np.uint64(index.columns[other])] += min(weight, index.weights[other])
        marked = range(marks.lists.starts[query - first], marks.lists.starts[query - first + 1])
        least = 0.0 if wants_all else 2.0
        for entry in marked:
            is_marked[marks.lists.items[entry]] = True
            least = min(least, max(_similarity(sums[marks.lists.items[entry]]) + marks.gaps[entry], 0.0))
        bar = 2 * least / (1 + least) - SLACK
        start = count
        for at in range(0, len(is_marked), LANES):
            touched = bits(load(sums, at, LANES) > zeros)
            while touched:
                item = at + lowest_bit(touched)
                touched &= touched - 1
                if sums[np.uint64(item)] >= bar or is_marked[np.uint64(item)]:
                    items[count] = item
                    weights[count] = _similarity(sums[np.uint64(item)])
                    count += 1
            store(sums, at, zeros)
        for entry in marked:
            is_marked[marks.lists.items[entry]] = False
        lengths[query - first] = count - start
    return count
