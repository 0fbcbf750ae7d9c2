"""Ranking matches in rows of true scores that have few distinct values, or *levels*, as hash codes give.

One pass in the items' order counts each level's wrong items and matches. For ties by index, it also notes
for each match how many wrong items its level has had so far. Only the levels are then sorted.
"""

from typing import NamedTuple

import numpy as np

from fastmetrics.backends.cpu.collectors.matches import BY_INDEX, WRONG_FIRST, Ranked, Sides, kinds_of
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.tiles import Int32s
from fastmetrics.backends.cpu.runtime.vectors import choose, store
from fastmetrics.backends.cpu.sorting import Sorted, sort_entries
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives import sifting

MAX_LEVELS = 2**13
EMPTY = -1
"""The bits of a NaN, which no score is."""
NEGATIVE_ZERO = -(2**63)
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Levels(NamedTuple):
    """Scratch for one row. A level has a *slot* in a hash table of the scores' bits, which is empty between rows."""

    bits: Ints
    shift: np.uint64
    tallies: Int32s
    """4 x slots: the level's items of each kind, and the place of its next match among those of the row."""
    slots: Ints
    scores: Floats
    """These two list the levels as they were met."""
    ordered: Sorted
    buckets: Ints
    matches: Int32s
    """2 x matches: each one's slot, and the wrong items that the level had had by then."""
    kinds: Int32s
    """Of the row's items."""

    @classmethod
    def blank(cls, most_levels: int, items: int) -> "Levels":
        table_bits = (8 * most_levels - 1).bit_length()  # so sparse that a look-up seldom meets another level
        return cls(
            np.full(2**table_bits, EMPTY),
            np.uint64(64 - table_bits),
            np.empty((4, 2**table_bits), np.int32),
            np.empty(most_levels, np.int64),
            np.empty(most_levels),
            Sorted.empty(most_levels, np.float64),
            np.empty(2 * most_levels, np.int64),
            np.empty((2, items + 1), np.int32),
            np.empty(items + LANES, np.int32),
        )


WRONG, MATCHES, LEFT_OUT, NEXT_MATCH = range(4)
"""The first three are the kinds of item."""


@helper
def _count_row(scores: Floats, bits: Ints, levels: Levels, notes_places: bool) -> tuple[int, int]:
    """Return the number of levels, and that of the noted matches or, if the levels are too many, -1."""
    table = levels.bits
    tallies = levels.tallies
    count = matches = 0
    for item in range(len(bits)):
        level = choose(bits[item] == NEGATIVE_ZERO, 0, bits[item])
        slot = np.uint64(level) * HASH_FACTOR >> levels.shift
        while table[slot] != level:
            if table[slot] != EMPTY:
                slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
            elif count == len(levels.slots):
                return count, -1
            else:
                table[slot] = level
                tallies[WRONG, slot] = tallies[MATCHES, slot] = 0
                levels.slots[count] = slot
                levels.scores[count] = scores[item]
                count += 1
        kind = np.uint32(levels.kinds[item])
        if notes_places:
            levels.matches[0, np.uint64(matches)] = slot  # the next item writes over these, unless this is a match
            levels.matches[1, np.uint64(matches)] = tallies[WRONG, slot]
            matches += kind == sifting.MATCH
        tallies[kind, slot] += 1
    return count, matches


@helper
def _place_matches(levels: Levels, count: int, noted: int, rule: int, ranked: Ranked, row: int) -> None:
    tallies = levels.tallies
    sort_entries(levels.scores, levels.slots, np.int64(0), count, levels.ordered, levels.buckets)
    wrong = 0
    first = ranked.starts[row]
    for place in range(count):
        slot = np.uint64(levels.ordered.items[place])
        stop = first + tallies[MATCHES, slot]
        ranked.wrong_before[first:stop] = wrong + (tallies[WRONG, slot] if rule == WRONG_FIRST else 0)
        ranked.tied[first:stop] = tallies[WRONG, slot]
        tallies[NEXT_MATCH, slot] = first - ranked.starts[row]
        wrong += tallies[WRONG, slot]
        first = stop
    ranked.starts[row + 1] = first
    for match in range(noted):
        own = np.uint32(levels.matches[0, match])
        ranked.wrong_before[np.uint64(ranked.starts[row] + tallies[NEXT_MATCH, own])] += levels.matches[1, match]
        tallies[NEXT_MATCH, own] += 1


@kernel
def rank_by_levels(
    scores: Floats, bits: Ints, first_row: int, sides: Sides, rule: int, levels: Levels, ranked: Ranked
) -> bool:
    """Fill `ranked` from rows x items `scores` without NaN, and their `bits`; false if a row has too many levels."""
    for row in range(len(scores)):
        for item in range(0, scores.shape[1], LANES):
            store(levels.kinds, item, kinds_of(sides, first_row + row, item, scores.shape[1] - item))
        count, matches = _count_row(scores[row], bits[row], levels, rule == BY_INDEX)
        for level in range(count):
            levels.bits[np.uint64(levels.slots[level])] = EMPTY
        if matches < 0:
            return False
        _place_matches(levels, count, matches, rule, ranked, row)
    return True
