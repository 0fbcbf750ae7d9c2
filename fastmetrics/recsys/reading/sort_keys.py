"""The rows of a run as 64-bit integers with the user in the high bits, which NumPy sorts and searches quickly."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import spans

Keys: TypeAlias = NDArray[np.uint64]
Rounded: TypeAlias = NDArray[np.float32]

_ROWS_IN_CACHE = 2**15
_SLOTS_A_KEY = 16


def highest_of_each(keys: Keys, values: Floats) -> tuple[Keys, Floats]:
    """The distinct keys, rising, and the highest value of each."""
    order = np.argsort(keys)
    keys = keys[order]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    return keys[firsts], np.maximum.reduceat(values[order], firsts)


def repeated(keys: Keys) -> Keys:
    rising = np.sort(keys)
    return rising[1:][rising[1:] == rising[:-1]]


def find(keys: Keys, wanted: Keys, item_bits: int) -> tuple[Ints, Ints]:
    """The rows whose key is among the rising `wanted`, and its position there.

    A table of marks, by user and by the item's low bits, lets about one other row in `_SLOTS_A_KEY` through to the
    search. A user's marks lie together, so rows that are grouped by user read them from cache.
    """
    users = int(keys.max(initial=wanted[-1]) >> item_bits) + 1
    bits = (len(wanted) * _SLOTS_A_KEY // users).bit_length()

    def slots(some: Keys) -> Ints:
        return (some >> item_bits << bits | some & 2**bits - 1).view(np.int64)

    marks = np.zeros(users << bits, bool)
    marks[slots(wanted)] = True
    are_marked = [marks[slots(keys[part])] for part in spans(len(keys), _ROWS_IN_CACHE)]
    rows = np.flatnonzero(np.concatenate([marks[:0], *are_marked]))
    sought = keys[rows]
    positions = np.searchsorted(wanted[:-1], sought)
    is_there = wanted[positions] == sought
    return rows[is_there], positions[is_there]


def by_score(pairs: Keys, item_bits: int, scores: Rounded) -> Keys:
    """Keys in the order of (user, score)."""
    keys = np.empty(len(pairs), np.uint64)
    for part in spans(len(pairs), _ROWS_IN_CACHE):
        bits = (scores[part] + np.float32(0)).view(np.int32)  # the sum turns -0.0 into 0.0
        bits ^= bits >> 31 | np.int32(-(2**31))  # a negative float's bits run backwards
        keys[part] = pairs[part] >> item_bits << 32 | bits.view(np.uint32)
    return keys


def sorted_by_score(pairs: Keys, item_bits: int, scores: Rounded) -> Keys:
    """A run is often written user by user and best first, and then needs no sort."""
    keys = by_score(pairs, item_bits, scores)
    if (keys[1:] < keys[:-1]).any():
        keys.sort()
    return keys


def count_better(rising: Keys, sought: Keys) -> tuple[Ints, Ints]:
    """For some of the keys of `by_score`: how many of their user's come before, and how many are equal."""
    order = np.argsort(sought)  # searches in order stay in cache
    sought = sought[order]
    first = np.searchsorted(rising, sought)
    owners = (sought >> 32).astype(np.int64)
    starts = np.searchsorted(rising, np.arange(owners.max(initial=0) + 1, dtype=np.uint64) << 32)
    before, equal = np.ones((2, len(sought)), np.int64)
    before[order] = first - starts[owners]
    shared = np.flatnonzero(rising.take(first + 1, mode="clip") == sought)
    equal[order[shared]] = np.searchsorted(rising, sought[shared], side="right") - first[shared]
    return before, equal
