"""Sorting 32-bit floats where NumPy is slow at it.

NumPy's AVX-512 sort relies on an instruction that Zen 4 runs in microcode, and takes five times as long there as its
own AVX2 sort. Everywhere else it is faster than this one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.arrays import Ints
from fastmetrics.backends.cpu.features import CPU_NAME
from fastmetrics.backends.cpu.jit import helper, kernel

BEATS_NUMPY = CPU_NAME == "znver4"
LEAST_VALUES = 2**11
DIGIT_BITS, DIGITS = 11, 3
Words = NDArray[np.int32]


def suits(values: NDArray[Any]) -> bool:
    return BEATS_NUMPY and values.dtype == np.float32 and len(values) >= LEAST_VALUES


def sort_into(values: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """`values`, which have no NaN, are overwritten."""
    _sort(values.view(np.int32), out.view(np.int32), np.zeros((DIGITS, 2**DIGIT_BITS), np.int64))


@helper
def _digit(word: int, place: int) -> np.uint64:
    """Of the float's bits with the sign flipped, and for a negative one the rest too, which order as it does."""
    key = (word ^ ((word >> 31) | 2**31)) & (2**32 - 1)
    return np.uint64((key >> (place * DIGIT_BITS)) & (2**DIGIT_BITS - 1))


@helper
def _deal(source: Words, out: Words, places: Ints, place: int) -> None:
    for word in source:
        digit = _digit(word, place)
        out[np.uint64(places[digit])] = word
        places[digit] += 1


@kernel
def _sort(words: Words, out: Words, counts: Ints) -> None:
    """Three stable passes, lowest digit first, back and forth between the two arrays."""
    for word in words:
        for place in range(DIGITS):
            counts[place, _digit(word, place)] += 1
    for place in range(DIGITS):
        before = 0
        for digit in range(2**DIGIT_BITS):
            counts[place, digit], before = before, before + counts[place, digit]
    _deal(words, out, counts[0], 0)
    _deal(out, words, counts[1], 1)
    _deal(words, out, counts[2], 2)
