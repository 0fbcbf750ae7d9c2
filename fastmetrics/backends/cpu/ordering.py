"""Pair counts of positives and negatives: split by label, sort each side, and walk the two together."""

import functools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.quicksort import sort_each, sort_rows
from fastmetrics.backends.cpu.runtime.vectors import bits, choose, convert, count_bits, largest, load, splat, store
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.ordering import Separation, refilled
from fastmetrics.primitives.run import Run, spans

CHUNK = 2**18
"""Fixed, so that sums of precisions are the same for any number of threads."""
COLUMNS_AT_ONCE = 16
"""A cache line of a row."""
BUFFERED_FOR_EACH_POSITIVE = 8
"""Each buffer costs a walk over all the positives."""
MOST_SHARES = 16
MOST_MET = 16 * LANES
FEW_SAMPLES = 2**13
"""Columns as short as this spend their time in Python, where threads only wait for each other."""


def separate(scores: Array, target: Array, run: Run) -> list[Separation]:
    samples, columns = scores.shape
    if columns == 1 and samples <= tiles.SMALL_ELEMENTS and target.ndim == 2:
        run.advance(1)
        return [_separate_few(scores[:, 0], target[:, 0] == 1)]
    found: dict[int, Separation] = {}
    if samples <= FEW_SAMPLES:
        run = replace(run, threads=1)
    by_column = columns > 1 and samples < 4 * CHUNK
    inner = replace(run, threads=1 if by_column or samples < CHUNK else run.threads).part(0)

    def work(group: slice) -> None:
        is_one = group.stop - group.start == 1
        block = scores[:, group].transpose() if is_one else np.asarray(scores[:, group]).T.copy()
        for place, number in enumerate(range(group.start, group.stop)):
            labels, positive = (target[:, number], 1) if target.ndim == 2 else (target, number)
            if samples <= tiles.SMALL_ELEMENTS:
                found[number] = _separate_few(block[place], labels == positive)
            else:
                found[number] = _separate_column(block[place], labels, positive, inner)

    width = min(COLUMNS_AT_ONCE, run.thread_memory // (8 * samples + 1), -(-columns // run.threads)) if by_column else 1
    run_tasks(work, list(spans(columns, width)), run if by_column else replace(run, threads=1))
    return [found[number] for number in range(columns)]


def count_below(positives: NDArray[Any], negatives: Iterable[NDArray[Any]], run: Run) -> Ints:
    """Each thread sorts a share of a buffer of negatives; then each walks some of the positives through every share."""
    counts = np.zeros((2, len(positives)), np.int64)
    wanted = max(BUFFERED_FOR_EACH_POSITIVE * len(positives), 4 * CHUNK)
    buffer = np.empty(max(1, min(wanted, run.host_memory // 6 // positives.itemsize)), positives.dtype)
    walks = list(spans(len(positives), CHUNK))
    for filled in refilled(negatives, buffer):
        shares = np.array_split(filled, min(run.threads, MOST_SHARES))
        run_tasks(sort_rows, shares, run.part(0))
        run_tasks(functools.partial(_add_shares, positives, shares, counts), walks, run.part(0))
    return counts


def _add_shares(positives: NDArray[Any], shares: list[NDArray[Any]], counts: Ints, span: slice) -> None:
    for share in shares:
        _add_places(
            positives[span], share, np.searchsorted(share, positives[span.start]), counts[0, span], counts[1, span]
        )


def _separate_few(column: Array, is_positive: NDArray[np.bool_]) -> Separation:
    scores = np.asarray(column, tiles.exact_type(column))
    positives, negatives = scores.compress(is_positive), scores.compress(~is_positive)
    sort_rows(positives)
    sort_rows(negatives)
    return Separation(len(positives), len(negatives), *_walk(positives, negatives, 0, len(positives), 0, 0))


def sorted_sides(scores: NDArray[Any], is_positive: NDArray[np.bool_], run: Run) -> list[NDArray[Any]]:
    return _sorted_sides(scores, is_positive, True, run.part(0) if len(scores) >= CHUNK else Run())


def _sorted_sides(scores: Array, labels: Array, positive: int, run: Run) -> list[NDArray[Any]]:
    chunks = list(spans(len(scores), CHUNK))
    is_positive = np.empty(len(scores), bool)
    counts = np.zeros(len(chunks) + 1, np.int64)
    split = np.empty(len(scores), tiles.exact_type(scores))

    def mark(number: int) -> None:
        chunk = chunks[number]
        np.equal(labels[chunk], positive, out=is_positive[chunk])
        counts[number + 1] = np.count_nonzero(is_positive[chunk])

    def deal(number: int) -> None:
        chunk = chunks[number]
        next_positive = counts[number]
        next_negative = counts[-1] + chunk.start - next_positive
        _deal(tiles.readable(scores[chunk], split.dtype), is_positive[chunk], next_positive, next_negative, split)

    run_tasks(mark, range(len(chunks)), run)
    np.cumsum(counts, out=counts)
    run_tasks(deal, range(len(chunks)), run)
    sides = np.split(split, [counts[-1]])
    sort_each(sides, run)
    return sides


def _separate_column(scores: Array, labels: Array, positive: int, run: Run) -> Separation:
    positives, negatives = _sorted_sides(scores, labels, positive, run)
    walks = list(spans(len(positives), CHUNK))
    sums = {}

    def walk(span: slice) -> None:
        first = positives[span.start]
        starts = np.searchsorted(positives, first), np.searchsorted(negatives, first)
        sums[span.start] = _walk(positives, negatives, span.start, span.stop, *starts)

    run_tasks(walk, walks, run)
    ordered, tied, *floats = ([each[field] for each in sums.values()] for field in range(5))
    return Separation(len(positives), len(negatives), sum(ordered), sum(tied), *map(math.fsum, floats))


@kernel
def _deal(scores: Array, is_positive: Array, next_positive: int, next_negative: int, out: Array) -> None:
    for at in range(len(scores)):
        positive = is_positive[at]
        out[np.uint64(choose(positive, next_positive, next_negative))] = scores[at]
        next_positive += positive
        next_negative += 1 - positive


@helper
def _pass(rising: Array, at: int, score: Any, equal_too: bool) -> int:
    """The first place from `at` whose value is not below `score`, or with `equal_too` is above it."""
    while at + LANES <= len(rising):
        values = load(rising, at, LANES)
        passed = count_bits(bits(values <= splat(score, LANES) if equal_too else values < splat(score, LANES)))
        at += passed
        if passed < LANES:
            return at
    while at < len(rising) and (rising[at] <= score if equal_too else rising[at] < score):
        at += 1
    return at


@kernel
def _walk(
    positives: Array, negatives: Array, first: int, stop: int, first_equal: int, below: int
) -> tuple[int, int, float, float, float]:
    """The `Separation` sums of ``positives[first:stop]``, given how many of each side are below the first of them.

    Both sides rise, so the negatives below one positive are below all later ones. A negative's square is a
    sum over pairs of positives, and the higher of a pair decides whether both are below it. So the positive in place i
    adds its negatives 2i + 1 times; a pair that ties with a negative adds a quarter for it, not a half.
    """
    ordered = 0
    tied = 0
    precisions = 0.0
    positive_squares = 0.0
    negative_squares = 0.0
    not_above = below
    for at in range(first, stop):
        score = positives[np.uint64(at)]
        first_equal = choose(score != positives[np.uint64(first_equal)], at, first_equal)
        below = _pass(negatives, below, score, False)
        not_above = _pass(negatives, not_above, score, True)
        true = len(positives) - first_equal
        ordered += below
        tied += not_above - below
        precisions += true / (true + len(negatives) - below)
        above = len(negatives) - (below + not_above) / 2
        positive_squares += above * above
        negative_squares += (2 * at + 1) * above - (2 * (at - first_equal) + 1) * ((not_above - below) / 4)
    return ordered, tied, precisions, positive_squares, negative_squares


@kernel
def _add_places(positives: Array, negatives: Array, passed: int, below: Ints, tied: Ints) -> None:
    """Add to each positive the negatives below it and equal to it. Both rise, and `passed` are below the first.

    A vector of positives meets only the negatives from its first to its last. A long stretch below one is skipped.
    """
    at = 0
    while at < len(positives):
        passed = _pass(negatives, passed, positives[at], False)
        is_dense = at + LANES <= len(positives) and (
            passed + MOST_MET >= len(negatives) or negatives[passed + MOST_MET] > positives[at + LANES - 1]
        )
        if not is_dense:
            equal = _pass(negatives, passed, positives[at], True) - passed
            first = at
            while at < len(positives) and positives[at] == positives[first]:
                below[at] += passed
                tied[at] += equal
                at += 1
            continue
        levels = load(positives, at, LANES)
        lower = equals = splat(np.int32(0), LANES)
        for other in range(passed, _pass(negatives, passed, positives[at + LANES - 1], True)):
            negative = splat(negatives[np.uint64(other)], LANES)
            lower += convert(negative < levels, np.int32)
            equals += convert(negative == levels, np.int32)
        store(below, at, load(below, at, LANES) + convert(lower, np.int64) + splat(passed, LANES))
        store(tied, at, load(tied, at, LANES) + convert(equals, np.int64))
        passed += largest(lower)
        at += LANES
