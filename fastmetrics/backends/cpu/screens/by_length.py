"""The integer screens for top-k: products are compared with each row's floor in registers, and never stored.

The addend of `centring` becomes a few more columns, so that y = U . V. Items are visited by falling length, in groups
with a scale each. So short items keep their precision beside long ones, floors rise early, and a row stops once
``|U| |V|`` is below its floor.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.best_items import BestItems
from fastmetrics.backends.cpu.collectors.shortlists import BATCH, WAITING, Shortlists, offer
from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import bits, load, lowest_bit, splat, store
from fastmetrics.backends.cpu.scores import measure_norms
from fastmetrics.backends.cpu.screens.centring import Items, padded_width, write_queries
from fastmetrics.backends.cpu.screens.codes import Int8, Int16, pack, quantise
from fastmetrics.backends.cpu.screens.integer_products import (
    HAS_DOT_PRODUCTS,
    PANEL,
    PANELS_BYTES,
    STRIP,
    Words,
)
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.centring import Centred, CentredItems
from fastmetrics.backends.screening.policy import Room, Step
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans

MAX_WIDTH = 2**15
"""Keeps products of bytes, at most 255 * 127 * width, below `NEVER`."""
GROUP = 512
NEVER = 2**30
ENCODING_BYTES = 32
"""Scratch for an element that is being encoded, doubled since the kept codes have taken over half of the memory."""
STEP_PRODUCTS = 2**32
"""The work between two looks at progress and Ctrl-C."""


class Quantisation(NamedTuple):
    """What decodes and bounds each query, or each group of items."""

    step: Floats
    length: Floats
    """For a group, the greatest from there to the last item."""
    miss: Floats


class Queries(NamedTuple):
    words: Words
    codes: Quantisation
    zero: Floats
    """The product with an item of zeros, where items are stored unsigned."""
    noise: Floats


class Active(NamedTuple):
    """The rows that have not stopped, padded to whole strips, and their terms for the group at hand."""

    rows: NDArray[np.uint64]
    lifts: NDArray[np.int32]
    """Added to a row's products, so that those that cannot reach its floor are negative."""
    slack: Floats
    products: Words
    """Scratch for one strip."""

    @classmethod
    def of(cls, rows: int) -> "Active":
        room = rows + STRIP
        products = tiles.aligned((STRIP, PANEL), np.int32)
        return cls(np.arange(room, dtype=np.uint64), np.empty(room, np.int32), np.empty(room), products)


class ByLength:
    """It holds the codes of one *slab* of the items at a time: all of them, if there is room."""

    kind: Any
    _scan: Any

    def __init__(self, items: Items, room: Room, run: Run) -> None:
        centred = items.centred
        self._run = run
        self._has_addends = bool(items.typical_mix)
        self._columns = tiles.round_up(items.width + self._has_addends, 4)
        self.bytes_per_row = (4 + 2 + 2) * padded_width(self._columns)  # the row, its codes and its words
        self._balance = _balance(centred, items.typical_mix) if self._has_addends else 1.0
        lengths = np.hypot(centred.lengths, centred.addends / self._balance) if self._has_addends else centred.lengths
        self.order = _by_falling(lengths)
        self.items = items._replace(order=self.order)

        longest = np.maximum.reduceat(lengths[self.order], np.arange(0, len(lengths), GROUP))
        longest_from_here = np.maximum.accumulate(longest[::-1])[::-1]
        self.groups = Quantisation(
            np.empty(len(longest)), bounds.padded_length(longest_from_here), np.empty(len(longest))
        )
        group_bytes = GROUP * self._columns * self.kind.BYTES
        slab_groups = int(np.clip(room.free // group_bytes, 1, len(longest)))
        room.claim(slab_groups * group_bytes)
        self.panels = tiles.aligned(
            (slab_groups * GROUP // PANEL, self._columns * self.kind.BYTES // 4, PANEL), np.int32
        )
        self._slab = slice(0, 0)

    @classmethod
    def suits(cls, items: Items, run: Run) -> bool:
        fits = items.width <= MAX_WIDTH and GROUP * items.width * cls.kind.BYTES <= run.host_memory // 2
        return HAS_DOT_PRODUCTS and fits and not items.has_products

    def slabs(self) -> Iterator[slice]:
        """Encode each slab in turn, and give its positions. Only those may be scanned until the next."""
        for slab in spans(len(self.order), len(self.panels) * PANEL):
            if slab != self._slab:
                self._slab = slab
                self._encode_slab()
            yield slab

    def scan(self, collector: BestItems, items: slice) -> Iterator[Step]:
        assert items == self._slab
        queries = self.encode_queries(collector.scores)
        rows = len(queries.zero)
        active = Active.of(rows)
        order = self.order[items]
        groups = self._slab_groups()
        step = max(1, STEP_PRODUCTS // (rows * GROUP * max(self._columns, 256)))
        group = 0
        while group < len(groups.step):
            stop = min(group + step, len(groups.step))
            reached, rows = type(self)._scan(
                (queries, self.panels, groups, order, group, stop, active, rows, collector.lists)
            )
            if not rows:
                reached = len(groups.step)
            yield Step(len(order[group * GROUP : reached * GROUP]), collector.settle())
            group = reached

    def encode_queries(self, scores: Embeddings) -> Queries:
        queries = Centred.of(scores).queries
        rows = write_queries(scores, np.zeros((len(scores.queries), padded_width(self._columns)), np.float32))
        if self._has_addends:
            rows *= queries.gain[:, None]
            self._spread(queries.mix * self._balance, rows)
        scales = self.kind.query_scales(rows, self._columns)
        codes = np.empty(rows.shape, self.kind.DTYPE)
        misses = np.empty(len(rows))
        quantise(rows, scales, 0, codes, misses)
        measured = np.empty(len(rows))
        measure_norms(tiles.stored(rows), measured)
        length = bounds.padded_length(measured)
        terms = Quantisation(1 / scales.astype(np.float64), length, bounds.padded_miss(misses / scales, length))
        words, zero = self.kind.query_words(codes, self._columns)
        # 1e-20 is above all that underflow can lose, in lengths and in float32.
        return Queries(words, terms, zero, queries.noise + 1e-20)

    def _slab_groups(self) -> Quantisation:
        return Quantisation(*(term[self._slab.start // GROUP : -(-self._slab.stop // GROUP)] for term in self.groups))

    def _encode_slab(self) -> None:
        group_elements = GROUP * padded_width(self._columns)
        run = self._run.with_threads_of(ENCODING_BYTES * group_elements)
        task_groups = max(1, min(tiles.MAX_COPY_ELEMENTS, run.thread_memory // ENCODING_BYTES) // group_elements)
        run_tasks(self._encode, list(spans(self._slab.stop, task_groups * GROUP, self._slab.start)), run)

    def _encode(self, positions: slice) -> None:
        groups = slice(positions.start // GROUP, -(-positions.stop // GROUP))
        count = groups.stop - groups.start
        rows = np.zeros((count * GROUP, padded_width(self._columns)), np.float32)
        filled = self.items.write(positions, rows)
        if self._has_addends:
            self._spread(self.items.centred.addends[self.order[positions]] / self._balance, filled)
        scales = self.kind.item_scales(rows, self._columns).reshape(count, GROUP).min(axis=1)
        codes = np.empty(rows.shape, self.kind.DTYPE)
        misses = np.empty((count, GROUP))
        quantise(rows, np.repeat(scales, GROUP), self.kind.ITEM_ZERO, codes, misses.reshape(-1))
        pack(codes.view(np.int32), self.panels[(positions.start - self._slab.start) // PANEL :])
        self.groups.step[groups] = 1 / scales.astype(np.float64)
        self.groups.miss[groups] = bounds.padded_miss(misses.max(axis=1) / scales, self.groups.length[groups])

    def _spread(self, values: Floats, rows: NDArray[np.float32]) -> None:
        """Share each value among the spare columns, so that it stretches the scale less."""
        spare = self._columns - self.items.width
        rows[:, self.items.width : self._columns] = (values / np.sqrt(spare))[:, None]


def _by_falling(lengths: Floats) -> Ints:
    """The top 16 bits of a length order the items well enough, and NumPy sorts those by radix."""
    top_bits = (lengths.astype(np.float32).view(np.uint32) >> 15).astype(np.uint16)
    return np.argsort(~top_bits, kind="stable")


def _balance(items: CentredItems, typical_mix: float) -> float:
    """The factor that makes the addend the same share of a typical query and of a typical item."""
    sample = slice(None, None, -(-len(items.lengths) // 1024))
    of_items = (np.abs(items.addends[sample]).mean() + 1e-30) / (items.lengths[sample].mean() + 1e-30)
    of_queries = typical_mix / max(1 - typical_mix, 1e-30)
    return float(np.clip(np.sqrt(of_items / of_queries), 1e-6, 1e6))


_bound = helper(bounds.of_codes)


@helper
def _lift(floor: float, slack: float, step: float, zero: float) -> np.int32:
    return np.int32(min(max((slack - floor) / step - zero + 1, -NEVER), NEVER))


@helper
def _begin_group(
    queries: Queries, groups: Quantisation, group: int, active: Active, count: int, lists: Shortlists
) -> int:
    """Drop the rows that no later item can change, set the lifts of the rest, and return their number."""
    codes = queries.codes
    kept = np.uint64(0)
    step = groups.step[group]
    length = groups.length[group]
    miss = groups.miss[group]
    for place in range(count):
        row = active.rows[place]
        floor = np.float64(lists.lowers[row, 0])
        slack = _bound(codes.length[row], codes.miss[row], length, miss) + queries.noise[row]
        active.rows[kept] = row
        active.slack[kept] = slack
        active.lifts[kept] = _lift(floor, slack, codes.step[row] * step, queries.zero[row])
        kept += np.uint64(codes.length[row] * length + queries.noise[row] >= floor)
    for place in range(np.int64(kept), np.int64(kept) + STRIP - 1):
        active.rows[place] = 0
        active.lifts[place] = -NEVER
    return np.int64(kept)  # type: ignore[return-value]


@helper
def _offer_strip(
    queries: Queries, step: float, order: Ints, first_item: int, active: Active, first: int, lists: Shortlists
) -> None:
    for member in range(STRIP):
        place = np.uint64(first + member)
        reached = bits(load(active.products, member * PANEL, PANEL) >= splat(np.int32(0), PANEL))
        if reached:
            row = np.int64(active.rows[place])
            slack = active.slack[place]
            unit = queries.codes.step[row] * step
            zero = queries.zero[row]
            lifted_zero = zero + active.lifts[place]
            while reached:
                lane = lowest_bit(reached)
                reached &= reached - 1
                score = (active.products[member, np.uint64(lane)] - lifted_zero) * unit
                upper = np.float32(score + slack)
                if upper >= lists.lowers[row, 0] and first_item + lane < len(order):
                    offer(lists, row, order[np.uint64(first_item + lane)], np.float32(score - slack), upper)
            active.lifts[place] = _lift(np.float64(lists.lowers[row, 0]), slack, unit, zero)


def _scanner(strip: Any) -> Any:
    @helper
    def screen_panels(
        queries: Queries,
        panels: Words,
        span: tuple[int, int],
        step: float,
        order: Ints,
        active: Active,
        count: int,
        lists: Shortlists,
    ) -> None:
        rows = active.rows
        lifts = active.lifts
        for at in range(0, count, STRIP):
            six = (rows[at], rows[at + 1], rows[at + 2], rows[at + 3], rows[at + 4], rows[at + 5])
            for panel in range(span[0], span[1]):
                starts = (lifts[at], lifts[at + 1], lifts[at + 2], lifts[at + 3], lifts[at + 4], lifts[at + 5])
                a, b, c, d, e, f = strip(queries.words, six, starts, panels, panel)
                if bits(a & b & c & d & e & f >= splat(np.int32(0), PANEL)):  # one test for all their sign bits
                    store(active.products, 0, a)
                    store(active.products, PANEL, b)
                    store(active.products, 2 * PANEL, c)
                    store(active.products, 3 * PANEL, d)
                    store(active.products, 4 * PANEL, e)
                    store(active.products, 5 * PANEL, f)
                    _offer_strip(queries, step, order, panel * PANEL, active, at, lists)

    def scan(
        queries: Queries,
        panels: Words,
        groups: Quantisation,
        order: Ints,
        first_group: int,
        stop_group: int,
        active: Active,
        count: int,
        lists: Shortlists,
    ) -> tuple[int, int]:
        """Screen groups of items until a batch is pending; return the next group and the number of active rows."""
        at_once = max(1, PANELS_BYTES // (4 * panels.shape[1] * PANEL))
        for group in range(first_group, stop_group):
            count = _begin_group(queries, groups, group, active, count, lists)
            stop_panel = min((group + 1) * (GROUP // PANEL), (len(order) + PANEL - 1) // PANEL)
            for first in range(group * (GROUP // PANEL), stop_panel, at_once):
                span = first, min(first + at_once, stop_panel)
                screen_panels(queries, panels, span, groups.step[group], order, active, count, lists)
            if lists.meter[WAITING] > BATCH * len(lists.lengths) or not count:
                return group + 1, count
        return stop_group, count

    return helper(scan)


_scan_int8 = _scanner(Int8.strip)
_scan_int16 = _scanner(Int16.strip)


@kernel
def _with_int8(arguments: Any) -> tuple[int, int]:
    return _scan_int8(*arguments)


@kernel
def _with_int16(arguments: Any) -> tuple[int, int]:
    return _scan_int16(*arguments)


class Int8ByLength(ByLength):
    kind = Int8
    _scan = _with_int8


class Int16ByLength(ByLength):
    kind = Int16
    _scan = _with_int16
