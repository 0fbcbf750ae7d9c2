"""The int8 screen for top-k: products are compared with each row's floor in registers, and never stored.

The addend of `centring` becomes a few more columns, so that y = U . V. With U' and V' the decoded vectors,
Cauchy-Schwarz gives ``|U.V - U'.V'| <= |U| |V - V'| + |U - U'| |V'|``, and all four lengths are measured. Items are
visited by falling length, in groups with a scale each. So short items keep their precision beside long ones, floors
rise early, and a row stops once ``|U| |V|`` is below its floor.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.shortlists import WAITING, Shortlists, offer
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import bits, load, lowest_bit, splat, store
from fastmetrics.backends.cpu.screens.centring import Centred, CentredQueries
from fastmetrics.backends.cpu.screens.integer_products import (
    PANEL,
    QUERY_INT8_PEAK,
    STRIP,
    Words,
    int8_strip,
    pack,
    peaks,
    quantise,
)
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import Run, spans

MAX_WIDTH = 2**15
"""Keeps products, at most 255 * 127 * width, below `NEVER`."""
GROUP = 512
ITEM_PEAK, ITEM_ZERO = 127, 128
ROUNDING = 1e-5
"""Covers, relative to a vector's length, every float32 rounding between the true score and the floor."""
NEVER = 2**30
STEP_PRODUCTS = 2**32


class Codes(NamedTuple):
    """What decodes and bounds each query, or each group of items."""

    step: Floats
    length: Floats
    """For a group, the greatest from there to the last item."""
    miss: Floats


class Queries(NamedTuple):
    words: Words
    codes: Codes
    zero: Floats
    """The product with an item of zeros, since items are stored unsigned."""
    noise: Floats


class Active(NamedTuple):
    """The rows that have not stopped, padded to whole strips, and their terms for the group at hand."""

    rows: NDArray[np.uint64]
    lifts: NDArray[np.int32]
    """Added to a row's products, so that those that cannot reach its floor are negative."""
    slack: Floats
    products: Words
    """Scratch for one strip."""


class Int8Items:
    """One int8 copy of the items, shared by all threads."""

    def __init__(self, centred: Centred, run: Run) -> None:
        self._centred, width = centred, centred.width
        self._columns = tiles.round_up(width + (centred.reach > 0), 4)
        self._padded_width = tiles.round_up(self._columns, LANES)
        self._balance, lengths = 1.0, centred.lengths
        if centred.reach:
            self._balance = _balance(centred)
            lengths = np.hypot(lengths, centred.addends / self._balance)
        # The top 16 bits of a length order the items well enough, and NumPy sorts those by radix.
        self.order = np.argsort(~(lengths.astype(np.float32).view(np.uint32) >> 15).astype(np.uint16), kind="stable")
        groups = -(-len(lengths) // GROUP)
        self.panels = tiles.aligned((groups * GROUP // PANEL, self._columns // 4, PANEL), np.int32)
        self.groups = Codes(*np.empty((3, groups)))
        step = max(1, min(tiles.MAX_COPY_ELEMENTS, run.thread_memory // 16) // (GROUP * self._padded_width))
        run_tasks(lambda span: self._encode(span, lengths), list(spans(groups, step)), run)
        self.groups.length[:] = np.maximum.accumulate(self.groups.length[::-1])[::-1] * (1 + ROUNDING)
        self.groups.miss[:] += ROUNDING * self.groups.length

    def scan(self, queries: CentredQueries, lists: Shortlists) -> Iterator[float]:
        """Offer items to `lists`, pausing whenever pairs are pending; yields the share of the items covered."""
        encoded, rows, groups = self.encode_queries(queries), len(queries.gain), len(self.groups.step)
        room = rows + STRIP
        products = tiles.aligned((STRIP, PANEL), np.int32)
        active = Active(np.arange(room, dtype=np.uint64), np.empty(room, np.int32), np.empty(room), products)
        step, group = max(1, STEP_PRODUCTS // (rows * GROUP * max(self._columns, 256))), 0
        while rows and group < groups:
            stop = min(group + step, groups)
            reached, rows = _scan(encoded, self.panels, self.groups, self.order, group, stop, active, rows, lists)
            yield ((reached if rows else groups) - group) / groups
            group = reached

    def _encode(self, groups: slice, lengths: Floats) -> None:
        chosen, count = self.order[groups.start * GROUP : groups.stop * GROUP], groups.stop - groups.start
        rows = np.zeros((count * GROUP, self._padded_width), np.float32)
        self._centred.write_items(chosen, rows)
        if self._centred.reach:
            self._spread(self._centred.addends[chosen] / self._balance, rows[: len(chosen)])
        scales = ITEM_PEAK / peaks(rows.reshape(count, -1))
        codes, misses = np.empty(rows.shape, np.uint8), np.empty(len(rows))
        quantise(rows, np.repeat(scales, GROUP), ITEM_ZERO, codes.view(np.int8), misses)
        pack(codes.view(np.int32), self.panels[groups.start * GROUP // PANEL :])
        self.groups.step[groups] = 1 / scales.astype(np.float64)
        self.groups.length[groups] = np.maximum.reduceat(lengths[chosen], np.arange(0, len(chosen), GROUP))
        self.groups.miss[groups] = 1.01 * misses.reshape(count, GROUP).max(axis=1) / scales

    def encode_queries(self, queries: CentredQueries) -> Queries:
        rows = queries.write(np.zeros((len(queries.gain), self._padded_width), np.float32))
        if self._centred.reach:
            rows *= queries.gain[:, None]
            self._spread(queries.mix * self._balance, rows)
        scales, codes, misses = QUERY_INT8_PEAK / peaks(rows), np.empty(rows.shape, np.int8), np.empty(len(rows))
        quantise(rows, scales, 0, codes, misses)
        length = np.sqrt(np.vecdot(rows, rows, dtype=np.float64)) * (1 + ROUNDING)
        terms = Codes(1 / scales.astype(np.float64), length, 1.01 * misses / scales + ROUNDING * length)
        # 1e-20 is above all that underflow can lose, in lengths and in float32.
        return Queries(codes.view(np.int32), terms, ITEM_ZERO * codes.sum(axis=1, dtype=float), queries.noise + 1e-20)

    def _spread(self, values: Floats, rows: NDArray[np.float32]) -> None:
        """Share each value among the spare columns, so that it stretches the scale less."""
        spare = self._columns - self._centred.width
        rows[:, self._centred.width : self._columns] = (values / np.sqrt(spare))[:, None]


def _balance(centred: Centred) -> float:
    """The factor that makes the addend the same share of a typical query and of a typical item."""
    rows, items = centred.scores.shape
    typical, sample = centred.queries(slice(0, rows, -(-rows // 64))), slice(0, items, -(-items // 1024))
    of_items = (np.abs(centred.addends[sample]).mean() + 1e-30) / (centred.lengths[sample].mean() + 1e-30)
    return float(np.clip(np.sqrt(of_items * (typical.gain.mean() + 1e-30) / (typical.mix.mean() + 1e-30)), 1e-6, 1e6))


@helper
def _lift(floor: float, slack: float, step: float, zero: float) -> np.int32:
    return np.int32(min(max((slack - floor) / step - zero + 1, -NEVER), NEVER))


@helper
def _begin_group(queries: Queries, groups: Codes, group: int, active: Active, count: int, lists: Shortlists) -> int:
    """Drop the rows that no later item can change, set the lifts of the rest, and return their number."""
    codes, kept = queries.codes, np.uint64(0)
    step, length, miss = groups.step[group], groups.length[group], groups.miss[group]
    for place in range(count):
        row = active.rows[place]
        floor = np.float64(lists.lowers[row, 0])
        slack = codes.length[row] * miss + codes.miss[row] * (length + miss) + queries.noise[row]
        active.rows[kept], active.slack[kept] = row, slack
        active.lifts[kept] = _lift(floor, slack, codes.step[row] * step, queries.zero[row])
        kept += np.uint64(codes.length[row] * length + queries.noise[row] >= floor)
    for place in range(np.int64(kept), np.int64(kept) + STRIP - 1):
        active.rows[place], active.lifts[place] = 0, -NEVER
    return np.int64(kept)  # type: ignore[return-value]


@helper
def _offer_strip(
    queries: Queries, step: float, order: Ints, first_item: int, active: Active, first: int, lists: Shortlists
) -> None:
    for member in range(STRIP):
        place = np.uint64(first + member)
        reached = bits(load(active.products, member * PANEL, PANEL) >= splat(np.int32(0), PANEL))
        if reached:
            row, slack = np.int64(active.rows[place]), active.slack[place]
            unit, zero = queries.codes.step[row] * step, queries.zero[row]
            lifted_zero = zero + active.lifts[place]
            while reached:
                lane = lowest_bit(reached)
                reached &= reached - 1
                score = (active.products[member, np.uint64(lane)] - lifted_zero) * unit
                upper = np.float32(score + slack)
                if upper >= lists.lowers[row, 0] and first_item + lane < len(order):
                    offer(lists, row, order[np.uint64(first_item + lane)], np.float32(score - slack), upper)
            active.lifts[place] = _lift(np.float64(lists.lowers[row, 0]), slack, unit, zero)


@kernel
def _scan(
    queries: Queries,
    panels: Words,
    groups: Codes,
    order: Ints,
    first_group: int,
    stop_group: int,
    active: Active,
    count: int,
    lists: Shortlists,
) -> tuple[int, int]:
    """Screen groups of items until pairs are pending; return the next group and the number of active rows."""
    rows, lifts = active.rows, active.lifts
    for group in range(first_group, stop_group):
        count = _begin_group(queries, groups, group, active, count, lists)
        stop_panel = min((group + 1) * (GROUP // PANEL), (len(order) + PANEL - 1) // PANEL)
        for first in range(0, count, STRIP):
            six = (rows[first], rows[first + 1], rows[first + 2], rows[first + 3], rows[first + 4], rows[first + 5])
            for panel in range(group * (GROUP // PANEL), stop_panel):
                starts = (
                    lifts[first],
                    lifts[first + 1],
                    lifts[first + 2],
                    lifts[first + 3],
                    lifts[first + 4],
                    lifts[first + 5],
                )
                a, b, c, d, e, f = int8_strip(queries.words, six, starts, panels, panel)
                if bits(a & b & c & d & e & f >= splat(np.int32(0), PANEL)):  # one test for all their sign bits
                    store(active.products, 0, a)
                    store(active.products, PANEL, b)
                    store(active.products, 2 * PANEL, c)
                    store(active.products, 3 * PANEL, d)
                    store(active.products, 4 * PANEL, e)
                    store(active.products, 5 * PANEL, f)
                    _offer_strip(queries, groups.step[group], order, panel * PANEL, active, first, lists)
        if lists.meter[WAITING] or not count:
            return group + 1, count
    return stop_group, count
