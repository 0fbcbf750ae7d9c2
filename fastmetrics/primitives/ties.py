"""Expected values over all orders of equal scores, in closed form (McSherry and Najork 2008).

In such an order, a group's relevant items take a uniformly drawn set of its places. Every function works on each group
alone, so a value does not depend on which other groups are passed with it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import spans

LISTED_HARMONICS = 64
"""From here on, three terms of the series after the logarithm leave an error under 1e-17."""
MOST_RECURRED = 16
SERIES_TERMS = 64
PLACES_AT_ONCE = 2**16
NEGLIGIBLE_EXPONENT = 42
"""A chance of e to the minus this is lost in rounding."""

_HARMONICS = np.append(0, np.cumsum(1 / np.arange(1, LISTED_HARMONICS + 1)))


class Groups(NamedTuple):
    """Groups of equal scores, each with at least one relevant item."""

    ahead: Ints
    """How many items have a better score."""
    sizes: Ints
    relevant: Ints

    def take(self, chosen: slice | Ints) -> "Groups":
        return Groups(self.ahead[chosen], self.sizes[chosen], self.relevant[chosen])

    def distinct(self, *more: Ints) -> tuple[Ints, Ints]:
        """One group of each kind, and the kind of each. A collapsed model gives huge groups, but few kinds.

        Groups of one kind are also equal in the arrays of `more`.
        """
        varying = [values for values in (*self, *more) if len(values) and values.min() < values.max()]
        if not varying:
            return np.arange(min(len(self.sizes), 1)), np.zeros(len(self.sizes), np.int64)
        order = np.lexsort(varying)
        is_new = np.ones(len(order), bool)
        is_new[1:] = np.diff(np.take(varying, order, axis=1)).any(axis=0)
        kinds = np.empty(len(order), np.int64)
        kinds[order] = is_new.cumsum() - 1
        return order[is_new], kinds

    def places_within(self, k: int | Ints) -> Ints:
        """How many of each group's places have a rank of at most `k`."""
        return np.minimum(np.maximum(k - self.ahead, 0), self.sizes)

    @property
    def share(self) -> Floats:
        """The chance that a given place holds a relevant item."""
        return self.relevant / self.sizes

    @property
    def share_of_others(self) -> Floats:
        """The same, once another place is known to hold one."""
        return (self.relevant - 1) / np.maximum(self.sizes - 1, 1)

    def precision_sums(self, hits_ahead: Ints, places: Ints) -> Floats:
        """The sum of the precisions at the relevant items among the first `places` of each group."""
        return self.share * _ratio_sums(hits_ahead + 1, self.share_of_others, self.ahead, places)

    def earlier_precision_sums(self, hits_ahead: Ints) -> Floats:
        """The sum of the precisions just before each group's relevant items. Before rank 1, the precision is 1."""
        others = self.share_of_others
        sums = _ratio_sums(hits_ahead, others, np.maximum(self.ahead - 1, 0), self.sizes)
        return self.share * np.where(self.ahead > 0, sums, 1 + (self.sizes - 1) * others)

    def first_rank(self) -> Floats:
        return self.ahead + (self.sizes + 1) / (self.relevant + 1)

    def first_ranks(self, deepest: int | Ints) -> Iterator["FirstRanks"]:
        """Where the first relevant item may stand, down to the rank `deepest`, for some groups at a time."""
        others = self.sizes - self.relevant
        width = int(np.minimum(self.places_within(deepest), others + 1).max(initial=0))
        passed = np.arange(max(width, 1))
        for part in spans(len(others), PLACES_AT_ONCE // len(passed)):
            left = np.maximum(self.sizes[part, None] - passed, 1)
            later = (np.maximum(others[part, None] - passed, 0) / left).cumprod(axis=1)
            chances = self.relevant[part, None] / left
            chances[:, 1:] *= later[:, :-1]
            yield FirstRanks(part, self.ahead[part, None] + passed + 1, chances, later)

    def reciprocal_first_rank(self) -> Floats:
        """It has a closed form with one relevant item, or with nothing ahead."""
        ahead, sizes, relevant = self
        places = sizes - relevant + 1
        found = relevant / places * _reciprocal_sums(ahead + relevant - 1, places)
        (rest,) = ((ahead > 0) & (relevant > 1)).nonzero()
        widths = np.minimum(places, NEGLIGIBLE_EXPONENT * sizes // relevant)
        magnitudes = np.frexp(widths[rest])[1]
        for magnitude in np.unique(magnitudes):  # so that few groups are padded to the width of the widest
            alike = rest[magnitudes == magnitude]
            deepest = ahead[alike] + widths[alike]
            for first in self.take(alike).first_ranks(deepest):
                found[alike[first.groups]] = first.within(deepest[first.groups, None])[1]
        return found

    def average_precision_when_cut(self, hits_ahead: Ints, precisions_ahead: Floats, places: Ints) -> Floats:
        """Of a list that ends after some `places` of each group: its precisions, over the number of its hits."""
        found = np.empty(len(places))
        of_each_hit = _ratio_sums(hits_ahead + 1, np.zeros(len(places)), self.ahead, places) / places
        of_each_pair = _ratio_sums(np.zeros_like(places), 1 / np.maximum(places - 1, 1), self.ahead, places) / places
        for part, hits, chances in hypergeometric(self.sizes, self.relevant, places):
            sums = precisions_ahead[part, None] + hits * (
                of_each_hit[part, None] + (hits - 1) * of_each_pair[part, None]
            )
            found[part] = (chances * sums / np.maximum(hits_ahead[part, None] + hits, 1)).cumsum(axis=1)[:, -1]
        return found

    def reciprocal_last_rank(self) -> Floats:
        is_recurred = (self.relevant <= MOST_RECURRED) & (self.ahead + 2 * self.relevant <= self.sizes)
        found = np.empty(len(is_recurred))
        found[is_recurred] = _by_recurrence(self.take(np.flatnonzero(is_recurred)))
        rest = np.flatnonzero(~is_recurred)
        for part in spans(len(rest), PLACES_AT_ONCE // SERIES_TERMS):
            found[rest[part]] = _by_series(self.take(rest[part]))
        return found


class FirstRanks(NamedTuple):
    """The arrays are groups x places. Past the last place, the first relevant item is found or is too deep."""

    groups: slice
    ranks: Ints
    chances: Floats
    """That the first relevant item has that rank."""
    later: Floats
    """That it has a later one."""

    def within(self, k: int | Ints) -> tuple[Floats, Floats]:
        """The chance of a rank of at most `k`, and the mean of 1 / rank where that is 0 for a later one."""
        is_within = self.ranks <= k
        reciprocals = (is_within * self.chances / self.ranks).cumsum(axis=1)  # in order, whatever the number of places
        return 1 - self.later.min(axis=1, where=is_within, initial=1), reciprocals[:, -1]


def hypergeometric(sizes: Ints, marked: Ints, drawn: Ints) -> Iterator[tuple[slice, Floats, Floats]]:
    """For some urns at a time, as urns x outcomes: numbers of marked items among those drawn, and their chances.

    It leaves out the outcomes whose chance is negligible, by Bernstein's bound.
    """
    share = marked / sizes
    third = NEGLIGIBLE_EXPONENT / 3
    reach = third + np.sqrt(third**2 + 2 * NEGLIGIBLE_EXPONENT * drawn * share * (1 - share))
    least = np.maximum(np.floor(drawn * share - reach), np.maximum(drawn + marked - sizes, 0))
    most = np.minimum(np.ceil(drawn * share + reach), np.minimum(drawn, marked))
    widths = (most - least + 1).astype(np.int64)
    for part in spans(len(sizes), PLACES_AT_ONCE // int(widths.max(initial=1))):
        size, special, taken, last = (each[part, None] for each in (sizes, marked, drawn, most))
        counts = least[part, None] + np.arange(widths[part].max())
        before = np.minimum(counts[:, :-1], last - 1)
        logs = np.zeros(counts.shape)
        with np.errstate(divide="ignore", invalid="ignore"):  # only past an urn's last outcome
            steps = (special - before) * (taken - before) / ((before + 1) * (size - special - taken + 1 + before))
            np.log(steps).cumsum(axis=1, out=logs[:, 1:])
        logs[counts > last] = -np.inf
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        yield part, counts, weights / weights.cumsum(axis=1)[:, -1:]  # in order, whatever the number of outcomes


def _ratio_sums(first: Ints, step: Floats, before: Ints, count: Ints) -> Floats:
    """The sum of ``(first + step * j) / (before + 1 + j)``, for j from 0 to `count` - 1."""
    return step * count + (first - step * (before + 1)) * _reciprocal_sums(before, count)


def _reciprocal_sums(before: Ints, count: Ints) -> Floats:
    """``1 / (before + 1) + ... + 1 / (before + count)``. A difference of two harmonic numbers would lose digits."""
    last = before + count
    listed = _HARMONICS.take(last, mode="clip") - _HARMONICS.take(before, mode="clip")
    low = np.maximum(before, LISTED_HARMONICS) + 0.5
    high = np.maximum(last, LISTED_HARMONICS) + 0.5
    return listed + np.log1p((high - low) / low) + (_harmonic_excess(high) - _harmonic_excess(low))


def _harmonic_excess(middle: Floats) -> Floats:
    """What H(n) has beyond Euler's constant and the logarithm of n + 1/2, which is the `middle`."""
    small = 1 / (middle * middle)
    return small * (1 / 24 - small * (7 / 960 - small * (31 / 8064)))


def _by_recurrence(groups: Groups) -> Floats:
    """From one relevant item to as many as there are. Errors do not grow while ``ahead + 2 * relevant <= sizes``."""
    ahead, sizes, relevant = groups
    found = _reciprocal_sums(ahead, sizes) / sizes
    for count in range(2, int(relevant.max(initial=0)) + 1):
        with_one_more = count * (1 - (ahead + count - 1) * found) / ((count - 1) * np.maximum(sizes - count + 1, 1))
        found = np.where(count <= relevant, with_one_more, found)
    return found


def _by_series(groups: Groups) -> Floats:
    """The factorial series of 1 / (end - K), where K other items follow the last relevant one.

    Its terms at least halve where the recurrence would be unstable, and fall as fast with many relevant items.
    """
    ahead, sizes, relevant = (values[:, None] for values in groups)
    step = np.arange(SERIES_TERMS)
    end = ahead + sizes
    ratios = (
        np.maximum(sizes - relevant - step, 0) / np.maximum(end - 1 - step, 1) * ((step + 1) / (relevant + 1 + step))
    )
    return (1 + ratios.cumprod(axis=1).sum(axis=1)) / end[:, 0]
