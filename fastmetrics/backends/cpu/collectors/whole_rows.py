"""Finding the candidates for a row's best k among all of its products at once, with no heap.

If k items have a y of at least t, an item whose y is more than twice the bound below t is not among the best, nor tied
with them. Any such t is right, and bisection finds a high one by counting, which vectors do well.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.collectors.scaling import Scaling
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel, routine
from fastmetrics.backends.cpu.runtime.vectors import (
    bits,
    convert,
    largest,
    load,
    load_up_to,
    lowest_bit,
    multiply_add,
    select,
    splat,
    store,
    total,
)
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import ItemLists

Values = NDArray[np.float32]
STEP = 2 * LANES
BELOW_ALL = -2.0
"""No y is as low. Skipped items and padding are minus infinity."""
GROUPS_PER_K = 4
"""The k-th best of so many groups' maxima lets through about a seventh more than k items."""
MOST_HALVINGS = 24


def padded_length(items: int) -> int:
    return items + -items % STEP


@routine
def _reached_by(k: int, values: Values, length: int, enough: float) -> np.float32:
    """A y that k of the first `length` values reach, within `enough` of the highest; or `BELOW_ALL`."""
    below_all = splat(np.float32(BELOW_ALL), STEP)
    highest = negated_lowest = below_all
    for at in range(0, length, STEP):
        y = load(values, at, STEP)
        negated = select(y > below_all, splat(np.float32(0), STEP) - y, below_all)
        highest = select(y > highest, y, highest)
        negated_lowest = select(negated > negated_lowest, negated, negated_lowest)
    reached = np.float32(BELOW_ALL)
    high = largest(highest)
    low = tried = -largest(negated_lowest)
    if k == 1:
        return high
    for _ in range(MOST_HALVINGS):
        counts = splat(np.int32(0), STEP)
        for at in range(0, length, STEP):
            counts += convert(load(values, at, STEP) >= splat(tried, STEP), np.int32)
        count = total(counts)
        reached = tried if count >= k else reached
        low = tried if count >= k else low
        high = high if count >= k else tried
        if count == k or high - low <= enough:
            break
        tried = (low + high) * np.float32(0.5)
    return reached


@helper
def _write_maxima(y: Values, groups: int, maxima: Values) -> None:
    """Item i is in group i mod `groups`, so that a run of good items is spread over many."""
    for group in range(0, groups, STEP):
        highest = load(y, group, STEP)
        for at in range(group + groups, len(y), groups):
            later = load(y, at, STEP)
            highest = select(later > highest, later, highest)
        store(maxima, group, highest)


@helper
def _bar(reached: np.float32, bound: float) -> Any:
    """Lowered by more than rounding it to float32 can raise it."""
    bar = np.float64(reached) - 2 * bound
    return np.float32(max(bar - abs(bar) * 2.0**-22 - 1e-37, BELOW_ALL))


@kernel
def find_candidates(
    products: Values,
    scaling: Scaling,
    addends: Values,
    skipped: ItemLists,
    k: int,
    most: int,
    scratch: Values,
    passed: NDArray[np.int32],
    pairs: Ints,
    is_left: NDArray[np.bool_],
) -> int:
    """List the rows and items of the candidates in `pairs`, and return their number.

    `products` is rows x items. `addends`, `passed` and both rows of `scratch` have the `padded_length`. `pairs` has
    room for `most` candidates a row, and one more. A row with more than that is marked as left, and gets none.
    """
    items = products.shape[1]
    y = scratch[0]
    others = scratch[1]
    groups = min(len(y), -(-GROUPS_PER_K * k // STEP) * STEP)
    count = 0
    for row in range(len(products)):
        gains, mixes = splat(scaling.gain[row], STEP), splat(scaling.mix[row], STEP)
        for at in range(0, items, STEP):
            own = load_up_to(products, row * items + at, items - at, STEP)
            store(y, at, multiply_add(own, gains, mixes * load(addends, at, STEP)))
        for item in range(items, len(y)):
            y[item] = -np.inf
        for entry in range(skipped.starts[row], skipped.starts[row + 1]):
            y[skipped.items[entry]] = -np.inf

        bound = scaling.bound[row]
        _write_maxima(y, groups, others)
        bar = _bar(_reached_by(k, others, groups, bound), bound)
        found = 0
        for at in range(0, items, STEP):
            reached = bits(load(y, at, STEP) >= splat(bar, STEP))
            while reached:
                item = at + lowest_bit(reached)
                reached &= reached - 1
                passed[np.uint64(found)] = item
                others[np.uint64(found)] = y[np.uint64(item)]
                found += 1

        if found > k + 1:
            length = -(-found // STEP) * STEP
            for place in range(found, length):
                others[place] = -np.inf
            bar = _bar(_reached_by(k, others, length, bound), bound)
        kept = count
        for place in range(found):
            pairs[0, np.uint64(kept)] = row
            pairs[1, np.uint64(kept)] = passed[place]
            kept += others[place] >= bar
            if kept - count > most:
                break
        is_left[row] = kept - count > most
        if not is_left[row]:
            count = kept
    return count
