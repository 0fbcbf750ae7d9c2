"""Ranking matches by sorting whole rows of 32-bit keys.

A key is a *code* of the score, lower for a better one, over a last bit that is set for a match. If a match and a wrong
item have codes more than a row's *window* apart, their order is sure. All others are open, with everything between
them: their true scores put them in order, and their last bits are written back into the places that they held. Only
the order of those bits is read, so two matches, or two wrong items, never need to be told apart.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.matches import BY_INDEX, MATCHES_FIRST, NEITHER, Ranked, Sides, kinds_of
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.tiles import Int32s
from fastmetrics.backends.cpu.runtime.vectors import (
    as_int32,
    bits,
    convert,
    load,
    load_up_to,
    lowest_bit,
    multiply_add,
    select,
    splat,
    store,
)
from fastmetrics.backends.cpu.sorting import Sorted
from fastmetrics.core.arrays import Array, Floats, Ints

LEFT_OUT = 2**31 - 2
"""The key of a removed item, and of the padding of a row: after all others, and no match."""
STEP = 32
"""Rows of keys are padded to a multiple of this, by at least one."""
LARGEST_Y = 1.04
CODES_PER_Y = 10**9
"""With `LARGEST_Y`, twice a code stays below `LEFT_OUT`."""


def blank_keys(rows: int, items: int) -> Int32s:
    keys = np.empty((rows, items + STEP + -items % STEP), np.int32)
    keys[:, items:] = LEFT_OUT
    return keys


def windows_of(bounds: Floats) -> Ints:
    """Two items may each be off by the bound, and by a code in cutting it off. A cut y is no further from another."""
    return (2 * np.minimum(bounds, 2 * LARGEST_Y) * CODES_PER_Y).astype(np.int64) + 3


class Open(NamedTuple):
    """The open items of a chunk of rows, end to end."""

    starts: Ints
    items: Ints
    """Rising in each row."""
    is_match: NDArray[np.bool_]
    places: Ints
    """Those that they hold in the sorted row, rising."""
    marks: NDArray[np.bool_]
    """Scratch, a power of two long, and false between rows."""

    @classmethod
    def blank(cls, rows: int, items: int) -> "Open":
        most = rows * items + 1
        marks = np.zeros(2 ** (2 * items).bit_length(), bool)
        return cls(
            np.zeros(rows + 1, np.int64),
            np.empty(most, np.int64),
            np.empty(most, bool),
            np.empty(most, np.int64),
            marks,
        )


@helper
def _store_keys(twice_codes: Any, sides: Sides, row: int, item: int, count: int, keys: Int32s, at: int) -> None:
    """Lanes past `count` become `LEFT_OUT`."""
    kinds = kinds_of(sides, row, item, count)
    store(
        keys,
        at,
        select(kinds == splat(np.int32(NEITHER), LANES), splat(np.int32(LEFT_OUT), LANES), twice_codes | kinds),
    )


@kernel
def keys_of_products(
    tile: Array, gain: Array, mix: Array, addends: Floats, first_row: int, first_item: int, sides: Sides, keys: Int32s
) -> None:
    """Write a screen's rows x items tile into the same rows of `keys`. Tiles must come in the items' order."""
    width = tile.shape[1]
    least, most = splat(-LARGEST_Y * CODES_PER_Y, LANES), splat(LARGEST_Y * CODES_PER_Y, LANES)
    for row in range(len(tile)):
        gains = splat(np.float64(gain[row]) * -CODES_PER_Y, LANES)
        mixes = splat(np.float64(mix[row]) * -CODES_PER_Y, LANES)
        for column in range(0, width, LANES):
            products = convert(load_up_to(tile, row * width + column, width - column, LANES), np.float64)
            scaled = multiply_add(products, gains, mixes * load_up_to(addends, column, width - column, LANES))
            scaled = select(scaled > least, scaled, least)
            codes = convert(select(scaled < most, scaled, most), np.int32)
            item = first_item + column
            _store_keys(codes + codes, sides, first_row + row, item, width - column, keys, row * keys.shape[1] + item)


@kernel
def keys_of_scores(scores: Floats, first_row: int, sides: Sides, keys: Int32s) -> None:
    """From rows x items true scores. Rounding to float32 and dropping a bit keep their order, so the window is 0."""
    width = scores.shape[1]
    zeros = splat(np.int32(0), LANES)
    for row in range(len(scores)):
        for item in range(0, width, LANES):
            words = as_int32(convert(load_up_to(scores, row * width + item, width - item, LANES), np.float32))
            sizes = words & splat(np.int32(2**31 - 2), LANES)
            twice_codes = select(words < zeros, sizes, zeros - sizes)
            _store_keys(twice_codes, sides, first_row + row, item, width - item, keys, row * keys.shape[1] + item)


@helper
def _count_kept(ordered: Int32s) -> int:
    first, stop = 0, len(ordered)
    while first < stop:
        middle = (first + stop) >> 1
        if ordered[middle] < LEFT_OUT:
            first = middle + 1
        else:
            stop = middle
    return first


@helper
def _mark_open(ordered: Int32s, kept: int, window: int, least: int, shift: int, out: Open, count: int) -> int:
    """List the open places of a sorted row, and mark their *buckets*, ``(key - least) >> shift``.

    Between a close match and wrong item, two neighbours differ in kind and are closer still, so only such neighbours
    are looked at. Whole buckets are opened, which is what lets `find_open` know their items again.
    """
    reach = 2 * window + 1
    near = splat(np.uint32(min(reach, 2**32 - 1)), STEP)
    ones = splat(np.int32(1), STEP)
    done = 0
    for at in range(0, kept - 1, STEP):
        here, after = load(ordered, at, STEP), load(ordered, at + 1, STEP)
        changes = bits((((here ^ after) & ones) == ones) & (convert(after - here, np.uint32) <= near))
        while changes:
            place = at + lowest_bit(changes)
            changes &= changes - 1
            if place + 1 >= kept:
                break
            lowest = (ordered[place + 1] - reach - least) >> shift
            highest = (ordered[place] + reach - least) >> shift
            first = max(place, done)
            while first > done and (ordered[first - 1] - least) >> shift >= lowest:
                first -= 1
            done = first
            while done < kept and (ordered[done] - least) >> shift <= highest:
                out.marks[(ordered[done] - least) >> shift] = True
                out.places[count] = done
                count += 1
                done += 1
    return count


@kernel
def find_open(keys: Int32s, ordered: Int32s, windows: Ints, out: Open) -> int:
    """Fill `out` from rows of `keys` and the same rows sorted, and return the number of open items."""
    for row in range(len(keys)):
        first = out.starts[row]
        kept = _count_kept(ordered[row])
        least = np.int64(ordered[row, 0]) & ~1
        span = np.int64(ordered[row, max(kept - 1, 0)]) - least
        shift = 1
        while span >> shift >= len(out.marks) - 1:
            shift += 1
        out.starts[row + 1] = stop = _mark_open(ordered[row], kept, windows[row], least, shift, out, first)
        found = first
        item = 0
        while found < stop:
            key = keys[row, np.uint64(item)]
            if out.marks[np.uint64(min((key - least) >> shift, len(out.marks) - 1))] and key != LEFT_OUT:
                out.items[found] = item
                out.is_match[found] = key & 1
                found += 1
            item += 1
        for entry in range(first, stop):
            out.marks[(ordered[row, out.places[entry]] - least) >> shift] = False
    return out.starts[len(keys)]


@helper
def _run_from(opened: Open, settled: Sorted, first: int, stop: int) -> tuple[int, int]:
    """Where a run of equal scores among a row's settled items ends, and how many matches it has."""
    end = first
    matches = 0
    while end < stop and settled.scores[end] == settled.scores[first]:
        matches += opened.is_match[settled.order[end]]
        end += 1
    return end, matches


@helper
def _note_ties(opened: Open, settled: Sorted, row: int, ranked: Ranked) -> None:
    """A match's place in the sorted row is the number of wrong items and of matches before it."""
    first, stop = opened.starts[row], opened.starts[row + 1]
    entry = ranked.starts[row]
    while first < stop:
        end, matches = _run_from(opened, settled, first, stop)
        if 0 < matches < end - first:
            while ranked.wrong_before[entry] + entry - ranked.starts[row] < opened.places[first]:
                entry += 1
            for match in range(entry, entry + matches):
                ranked.tied[match] = end - first - matches
        first = end


@helper
def _write_back(ordered: Int32s, opened: Open, settled: Sorted, first: int, stop: int, rule: int) -> bool:
    """Put a row's settled items in its open places, a run of equal scores at a time; true if a run has both kinds."""
    is_tied = False
    while first < stop:
        end, matches = _run_from(opened, settled, first, stop)
        is_tied |= 0 < matches < end - first
        for entry in range(first, end):
            if rule == BY_INDEX:
                is_match = opened.is_match[settled.order[entry]]
            else:
                is_match = entry - first < matches if rule == MATCHES_FIRST else end - entry <= matches
            ordered[opened.places[entry]] = is_match
        first = end
    return is_tied


@kernel
def read_ranks(ordered: Int32s, opened: Open, settled: Sorted, rule: int, ranked: Ranked) -> None:
    """Fill `ranked` from sorted rows of keys, given their open items in true order, and by item among equals."""
    ones = splat(np.int32(1), STEP)
    for row in range(len(ordered)):
        is_tied = _write_back(ordered[row], opened, settled, opened.starts[row], opened.starts[row + 1], rule)
        first = entry = ranked.starts[row]
        for at in range(0, ordered.shape[1], STEP):
            matches = bits((load(ordered, row * ordered.shape[1] + at, STEP) & ones) == ones)
            while matches:
                ranked.wrong_before[np.uint64(entry)] = at + lowest_bit(matches) - (entry - first)
                matches &= matches - 1
                entry += 1
        ranked.starts[row + 1] = entry
        if is_tied:
            _note_ties(opened, settled, row, ranked)
