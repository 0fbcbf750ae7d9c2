"""The users and items that were never ranked, and their place in the result."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import digests
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.recsys.formulas import Hits, PerUser, score_users, summarise
from fastmetrics.recsys.interactions import Judgements
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.result import RecsysResult


class Unserved(NamedTuple):
    """Users of the test who have no factors, and so score 0."""

    ids: NDArray[Any]
    test: Judgements

    def scored(self, options: Options) -> PerUser:
        test = self.test.counting(options)
        nothing = ItemLists.empty(len(self.ids))
        auc = np.where(options.auc & (test.relevant(options) > 0), 0, np.nan)
        return score_users(Hits(nothing, nothing.items), test, options, auc=auc)


class LeftOut(NamedTuple):
    items: int
    """How many were excluded for all users."""
    catalogue: int | None
    """How many that leaves."""
    has_identical_ids: bool
    users: list[Unserved]
    has_candidates: bool = False

    @staticmethod
    def joined(shares: list["LeftOut"], served: NDArray[Any] | None) -> "LeftOut":
        """Of processes that each served some users. If users have ids, each process may have read the whole test."""
        users = [each for share in shares for each in share.users]
        if served is not None:
            known = digests.keys_of(served)
            for place, each in enumerate(users):
                keys = digests.keys_of(each.ids)
                new = np.flatnonzero(~np.isin(keys, known))
                users[place] = Unserved(each.ids[new], each.test.pick_rows(new))
                known = np.append(known, keys[new])
        users = [each for each in users if len(each.ids)]
        return shares[0]._replace(has_identical_ids=any(share.has_identical_ids for share in shares), users=users)


def result_of(
    per_user: PerUser, options: Options, user_ids: NDArray[Any] | None, left_out: LeftOut, **settings: Any
) -> RecsysResult:
    """With the users who have no factors after the others, and the settings that say which items were not ranked."""
    if left_out.items:
        settings["excluded_items"] = left_out.items
    if left_out.has_identical_ids:
        settings["identical_ids"] = "drop"
    if left_out.has_candidates:
        settings["candidates"] = "given"
    if not left_out.users:
        return summarise(per_user, options, user_ids, left_out.catalogue, **settings)
    more = [each.scored(options) for each in left_out.users]
    served_ids = np.arange(len(per_user.relevant)) if user_ids is None else user_ids
    all_ids = np.concatenate([served_ids, *(each.ids for each in left_out.users)], dtype=object)
    result = summarise(PerUser.joined([per_user, *more], options), options, all_ids, left_out.catalogue, **settings)
    return replace(result, unserved=sum(int(each.scored.sum()) for each in more))
