"""Test items among equal scores: which users' values depend on their order, and what those values are on average.

They depend on it when a group of equal scores starts within the largest k, and holds a test item together with an item
that is worth something else: one that is not in the test or, under a graded gain, has another grade.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.item_lists import TiedGroups
from fastmetrics.primitives.ties import Groups
from fastmetrics.recsys.options import Options


class Earned(NamedTuple):
    """What each user's list earns, before any division. Each is cutoffs x users."""

    hits: Floats
    precisions: Floats
    reciprocal_rank: Floats
    has_hit: Floats
    gains: Floats
    """Discounted."""


class Standings(NamedTuple):
    """Test items, each user's best first. Those with the largest k or more items ahead of them may be left out."""

    owners: Ints
    ahead: Ints
    """How many items are strictly better."""
    equal: Ints
    """How many are as good, itself included."""
    grades: Floats

    def take(self, chosen: Ints) -> "Standings":
        return Standings(self.owners[chosen], self.ahead[chosen], self.equal[chosen], self.grades[chosen])

    def tied_users(self, users: int, options: Options) -> NDArray[np.bool_]:
        near = self.take(np.flatnonzero((self.ahead < options.k[-1]) & (self.equal > 1)))
        groups = TiedGroups.of(near.owners, near.ahead)
        matters = near.equal > groups.sizes
        if options.gain != "binary":
            matters |= near.grades != near.grades[groups.first]
        return np.bincount(near.owners[matters], minlength=users) > 0

    def ranks_at_worst_or_best(self, options: Options) -> Ints:
        """Each item's rank under pessimistic or optimistic ties, where equal test items go by their grades."""
        is_optimistic = options.ties == "optimistic"
        groups = TiedGroups.of(self.owners, self.ahead)
        places = np.empty(len(self.owners), np.int64)
        places[np.lexsort((-self.grades if is_optimistic else self.grades, groups.first))] = np.arange(len(places))
        return self.ahead + 1 + places - groups.first + (0 if is_optimistic else self.equal - groups.sizes)

    def on_average(self, is_wanted: NDArray[np.bool_], options: Options) -> Earned:
        """Over all orders of equal scores, for the users that are wanted. The others get 0."""
        own = self.take(np.flatnonzero(is_wanted[self.owners] & (self.ahead < options.k[-1])))
        first_of_group = TiedGroups.of(own.owners, own.ahead).first
        if options.gain != "binary":  # so that no sum depends on the order of the items
            own = own.take(np.lexsort((own.grades, first_of_group)))
        firsts = np.flatnonzero(first_of_group == np.arange(len(first_of_group)))
        owners = own.owners[firsts]
        relevant = np.add.reduceat(options.is_relevant(own.grades), firsts, dtype=np.int64)
        groups = Groups(own.ahead[firsts], own.equal[firsts], relevant)
        mean_gains = np.add.reduceat(options.gains(own.grades), firsts) / groups.sizes
        hits_ahead = relevant.cumsum() - relevant
        hits_ahead -= hits_ahead[owners.searchsorted(owners)]

        deepest = int((groups.ahead + groups.places_within(options.k[-1])).max(initial=0))
        discounts_so_far = np.append(0, np.cumsum(1 / np.log2(np.arange(2.0, deepest + 2))))
        users = len(is_wanted)
        earned = Earned(*np.zeros((len(Earned._fields), len(options.k), users)))
        for row, k in enumerate(options.k):
            places = groups.places_within(k)
            discounts = discounts_so_far[groups.ahead + places] - discounts_so_far[groups.ahead]
            earned.hits[row] = np.bincount(owners, groups.share * places, users)
            earned.precisions[row] = np.bincount(owners, groups.precision_sums(hits_ahead, places), users)
            earned.gains[row] = np.bincount(owners, mean_gains * discounts, users)
        (leading,) = ((hits_ahead == 0) & (relevant > 0)).nonzero()
        first_hits = _first_hits(groups.take(leading), options.k)
        earned.has_hit[:, owners[leading]], earned.reciprocal_rank[:, owners[leading]] = first_hits
        return earned


def _first_hits(groups: Groups, cutoffs: tuple[int, ...]) -> Floats:
    """2 x cutoffs x groups: the chance of a hit, and the mean reciprocal rank."""
    distinct, kinds = groups.distinct()
    found = np.zeros((2, len(cutoffs), len(distinct.sizes)))
    for first in distinct.first_ranks(cutoffs[-1]):
        for row, k in enumerate(cutoffs):
            found[:, row, first.groups] = first.within(k)
    return found[..., kinds]
