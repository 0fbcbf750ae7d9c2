"""Taking the positives or the negatives from a batch, and checking it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.vectors import bits, load, prefetch, splat, store
from fastmetrics.core.arrays import Array
from fastmetrics.primitives.ordering import STIRRING, Picked
from fastmetrics.primitives.run import Run

STEP = 16
ALL = 2**STEP - 1


def pick(scores: NDArray[Any], is_positive: NDArray[np.bool_], positives: bool, run: Run) -> Picked:
    scores = tiles.readable(scores, scores.dtype)
    out = np.empty(len(scores), scores.dtype)
    count, has_nan = _pick(scores, tiles.readable(is_positive, bool).view(np.uint8), positives, out)
    picked = out[:count].copy() if positives else out[:count]  # positives are kept
    of_picked, of_all = (_checksum(tiles.readable(each.view(np.uint32), np.uint32)) for each in (picked, scores))
    return Picked(picked, of_picked, of_all, has_nan)


@kernel
def _pick(scores: Array, flags: Array, positives: bool, out: Array) -> tuple[int, bool]:
    """How many it has written, and whether any score is NaN. Masks are mostly runs, so most steps take all or none."""
    count = 0
    nans = 0
    whole = len(scores) & -STEP
    for at in range(0, whole, STEP):
        prefetch(scores, at + 2048 // scores.itemsize)
        values = load(scores, at, STEP)
        nans |= bits(values != values)
        wanted = bits(load(flags, at, STEP) != splat(np.uint8(0), STEP)) ^ (0 if positives else ALL)
        if wanted == ALL:
            store(out, count, values)
            count += STEP
        elif wanted:
            for lane in range(STEP):
                out[np.uint64(count)] = scores[np.uint64(at + lane)]
                count += wanted >> lane & 1
    for at in range(whole, len(scores)):
        nans |= scores[at] != scores[at]
        out[count] = scores[at]
        count += (flags[at] != 0) == positives
    return count, nans != 0


@kernel
def _checksum(words: NDArray[np.uint32]) -> int:
    checksum = np.uint32(0)
    for at in range(len(words)):
        mixed = np.uint32(words[at] ^ words[at] >> np.uint32(15))
        checksum = np.uint32(checksum + mixed * np.uint32(mixed + np.uint32(STIRRING)))
    return checksum  # type: ignore[return-value]
