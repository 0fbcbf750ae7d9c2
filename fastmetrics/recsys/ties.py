"""Test items among equal scores: which users' values depend on their order, and what those values are on average.

They depend on it when a group of equal scores starts within the largest k, and holds a test item together with an item
that is worth something else: one that is not in the test or, under a graded gain, has another grade.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.item_lists import TiedGroups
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

    def where(self, is_kept: NDArray[np.bool_]) -> "Standings":
        return self if is_kept.all() else self.take(np.flatnonzero(is_kept))

    def take(self, chosen: Ints) -> "Standings":
        return Standings(self.owners[chosen], self.ahead[chosen], self.equal[chosen], self.grades[chosen])

    @property
    def has_one_a_user(self) -> bool:
        """As a leave-one-out test has. No two then share a group."""
        return bool((self.owners[1:] != self.owners[:-1]).all())

    def tied_users(self, users: int, options: Options) -> NDArray[np.bool_]:
        is_tied = np.zeros(users, bool)
        is_near = (self.ahead < options.k[-1]) & (self.equal > 1)
        if not np.count_nonzero(is_near):
            return is_tied
        near = self.where(is_near)
        if not near.has_one_a_user:
            groups = TiedGroups.of(near.owners, near.ahead)
            matters = near.equal > groups.sizes
            if options.gain != "binary":
                matters |= near.grades != near.grades[groups.first]
            near = near.where(matters)
        is_tied[near.owners] = True
        return is_tied

    def ranks_at_worst_or_best(self, options: Options) -> Ints:
        """Each item's rank under pessimistic or optimistic ties, where equal test items go by their grades."""
        is_optimistic = options.ties == "optimistic"
        groups = TiedGroups.of(self.owners, self.ahead)
        places = np.empty(len(self.owners), np.int64)
        places[np.lexsort((-self.grades if is_optimistic else self.grades, groups.first))] = np.arange(len(places))
        return self.ahead + 1 + places - groups.first + (0 if is_optimistic else self.equal - groups.sizes)

    def on_average(self, is_wanted: NDArray[np.bool_], options: Options) -> Earned:
        """Over all orders of equal scores, for the users that are wanted. The others get 0."""
        own = self.where(is_wanted[self.owners] & (self.ahead < options.k[-1]))
        users = len(is_wanted)
        if len(own.owners) == users and own.has_one_a_user:
            groups = Groups(own.ahead, own.equal, options.is_relevant(own.grades).astype(np.int64))
            return Earned(*_earned_by(groups, np.zeros(users, np.int64), options.gains(own.grades), options.k))

        first_of_group = TiedGroups.of(own.owners, own.ahead).first
        if options.gain != "binary":  # so that no sum depends on the order of the items
            own = own.take(np.lexsort((own.grades, first_of_group)))
        firsts = np.flatnonzero(first_of_group == np.arange(len(first_of_group)))
        owners = own.owners[firsts]
        relevant = np.add.reduceat(options.is_relevant(own.grades), firsts, dtype=np.int64)
        hits_ahead = relevant.cumsum() - relevant
        hits_ahead -= hits_ahead[owners.searchsorted(owners)]
        groups = Groups(own.ahead[firsts], own.equal[firsts], relevant)
        earned = _earned_by(groups, hits_ahead, np.add.reduceat(options.gains(own.grades), firsts), options.k)
        return Earned(*np.array([[np.bincount(owners, at_k, users) for at_k in field] for field in earned], np.float64))


def _earned_by(every: Groups, all_hits_ahead: Ints, gains: Floats, cutoffs: tuple[int, ...]) -> Floats:
    """The fields of `Earned` x cutoffs x groups. `gains` has the sum of each group's."""
    one_of_each, kinds = every.distinct(all_hits_ahead)
    groups, hits_ahead = every.take(one_of_each), all_hits_ahead[one_of_each]
    deepest = int((groups.ahead + groups.places_within(cutoffs[-1])).max(initial=0))
    discounts_so_far = np.append(0, np.cumsum(1 / np.log2(np.arange(2.0, deepest + 2))))
    of_kinds = np.zeros((len(Earned._fields), len(cutoffs), len(one_of_each)))
    earned = Earned(*of_kinds)
    for row, k in enumerate(cutoffs):
        places = groups.places_within(k)
        earned.hits[row] = groups.share * places
        earned.precisions[row] = groups.precision_sums(hits_ahead, places)
        earned.gains[row] = (discounts_so_far[groups.ahead + places] - discounts_so_far[groups.ahead]) / groups.sizes
    (leading,) = ((hits_ahead == 0) & (groups.relevant > 0)).nonzero()
    for first in groups.take(leading).first_ranks(cutoffs[-1]):
        for row, k in enumerate(cutoffs):
            earned.has_hit[row, leading[first.groups]], earned.reciprocal_rank[row, leading[first.groups]] = (
                first.within(k)
            )
    of_groups = of_kinds.take(kinds, axis=2)
    Earned(*of_groups).gains[...] *= gains
    return of_groups
