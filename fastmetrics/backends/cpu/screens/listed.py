"""The int8 screen for listed candidates. Gathering is bound by memory, so it reads a quarter of the bytes."""

from collections.abc import Iterator

import numpy as np

from fastmetrics.backends.cpu.collectors.candidate_counts import CandidateCounts
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import convert, load, multiply_add, prefetch, splat, total
from fastmetrics.backends.cpu.scores import LOOK_AHEAD, prefetch_row
from fastmetrics.backends.cpu.screens.centring import unit_rows
from fastmetrics.backends.cpu.screens.codes import peaks, quantise
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.bounds import BIAS_ROUNDING
from fastmetrics.backends.screening.centring import LEAST_RADIUS
from fastmetrics.backends.screening.policy import Step
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

STEP = 2 * LANES
TERMS = 3


class ListedScreen:
    """For cosines and dot products. The items that it scans are places in the collector's lists."""

    def __init__(self, scores: Embeddings, run: Run) -> None:
        items, width = scores.items.shape
        self.codes = tiles.aligned((items, tiles.round_up(width, STEP)), np.int8)
        self.terms = np.empty((items, TERMS))
        """For each item: the step between its codes, the bound on its score with a unit query, and its bias."""
        self.terms[:, 2] = 0 if scores.bias is None else scores.bias

        def encode(span: slice) -> None:
            rows = unit_rows(scores.items[span], scores.item_norms[span], STEP)
            scales = 127 / peaks(rows)
            misses = np.empty(len(rows))
            quantise(rows, scales, 0, self.codes[span], misses)
            lengths = _lengths(scores, scores.item_norms[span])
            self.terms[span, 0] = lengths / scales
            self.terms[span, 1] = lengths * bounds.of_listed(width, misses / scales)

        run_tasks(encode, tiles.streaming_spans((items, width), run, copied=True), run)

    @staticmethod
    def kept_bytes(scores: Embeddings) -> int:
        return scores.shape[1] * (tiles.round_up(scores.width, STEP) + 8 * TERMS)

    def scan(self, collector: CandidateCounts, items: slice) -> Iterator[Step]:
        queries = unit_rows(collector.scores.queries, collector.scores.query_norms, STEP)
        listed = tiles.readable(collector.wrong[:, items], np.int64)
        pending = np.empty(listed.size, np.int64)
        lengths = _lengths(collector.scores, collector.scores.query_norms)
        true, counts = collector.true_scores, collector.counts
        waiting = _screen(queries, lengths, true, self.codes, self.terms, listed, counts, pending)
        collector.settle(listed, pending[:waiting])
        yield Step(listed.shape[1], waiting)


def _lengths(scores: Embeddings, norms: Floats) -> Floats:
    """What `unit_rows` takes out of a score."""
    return np.ones(len(norms)) if scores.metric == "cosine" else np.maximum(norms, LEAST_RADIUS)


@kernel
def _screen(
    queries: Array, lengths: Floats, true: Floats, codes: Array, terms: Floats, wrong: Ints, counts: Ints, pending: Ints
) -> int:
    """Count the `wrong` items (rows x n) that surely beat the `true` score; list the open pairs, and count them.

    The `queries` are unit rows. A dot product is their cosine times both lengths, and so is its bound.
    """
    count = wrong.shape[1]
    width = codes.shape[1]
    waiting = 0
    listed = wrong.flat
    for row in range(len(wrong)):
        length = lengths[row]
        to_beat = true[row]
        better = 0
        for pair in range(row * count, (row + 1) * count):
            item = listed[pair]
            coming = listed[min(pair + 6 * LOOK_AHEAD, wrong.size - 1)]
            prefetch_row(codes, coming)
            prefetch(terms, TERMS * coming)
            sums = splat(np.float32(0), STEP)
            for column in range(0, width, STEP):
                decoded = convert(load(codes, item * width + column, STEP), np.float32)
                sums = multiply_add(load(queries, row * width + column, STEP), decoded, sums)
            bias = terms[np.uint64(item), 2]
            gap = total(sums) * terms[np.uint64(item), 0] * length + bias - to_beat
            bound = terms[np.uint64(item), 1] * length + BIAS_ROUNDING * abs(bias)
            better += gap > bound
            pending[np.uint64(waiting)] = pair
            waiting += abs(gap) <= bound
        counts[row, 0] += better
    return waiting
