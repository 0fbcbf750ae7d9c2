"""From the ranks of each user's test items to the metrics."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import UndefinedError
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.recsys.interactions import Judgements
from fastmetrics.recsys.options import Options  # the first release's pickles look for it here
from fastmetrics.recsys.result import MEANS, RecsysResult
from fastmetrics.recsys.ties import Earned, Standings
from fastmetrics.results.states import joined_if_known


class Hits(NamedTuple):
    """Test items that were ranked, by user and then by rank. Those past the largest k may be left out."""

    entries: ItemLists
    """Their positions in the test lists."""
    ranks: Ints


class PerUser(NamedTuple):
    """Users lie along the last axis."""

    means: Floats
    """`MEANS` x cutoffs x users."""
    hits: Floats
    """cutoffs x users."""
    relevant: Ints
    auc: Floats
    tied: NDArray[np.bool_] | None = None
    keys: Ints | None = None
    """Of each user's test items."""

    @property
    def scored(self) -> NDArray[np.bool_]:
        """The users who count in the means."""
        return ~np.isnan(self.means[0, 0])

    @classmethod
    def joined(cls, parts: Iterable["PerUser"], options: Options) -> "PerUser":
        cutoffs = len(options.k)
        blank = cls(
            means=np.zeros((len(MEANS), cutoffs, 0)),
            hits=np.zeros((cutoffs, 0)),
            relevant=np.zeros(0, np.int64),
            auc=np.zeros(0),
            tied=np.zeros(0, bool),
            keys=np.zeros(0, np.int64),
        )
        return cls._make(map(joined_if_known, zip(blank, *parts, strict=True)))


def score_users(
    hits: Hits, test: Judgements, options: Options, standings: Standings | None = None, auc: Floats | None = None
) -> PerUser:
    """The `hits` are in one order of equal scores. `standings` tell of the others, for any user who may have some."""
    users = len(test.judged)
    scored = test.scored(options)
    tied = np.zeros(users, bool) if standings is None else standings.tied_users(users, options) & scored
    if standings is None or options.ties != "average" or not tied.any():
        earned = _earned(hits, test, options)
    elif tied.all():
        earned = standings.on_average(tied, options)
    else:
        earned = Earned(*np.where(tied, standings.on_average(tied, options), _earned(hits, test, options)))
    return values_of(earned, test, options, tied, auc)


def values_of(
    earned: Earned, test: Judgements, options: Options, tied: NDArray[np.bool_], auc: Floats | None
) -> PerUser:
    relevant = test.relevant(options)
    k = np.array(options.k)[:, None]
    divisor = np.maximum(relevant, 1)  # a user with nothing relevant has no hits, and so scores 0
    summed_over = np.minimum(divisor, k) if options.map_denominator == "min" else divisor
    ideal = _ideal_gains(test, options)
    ndcg = earned.gains / np.where(ideal > 0, ideal, 1)
    precision, recall = earned.hits / k, earned.hits / divisor
    means = np.array([precision, recall, ndcg, earned.precisions / summed_over, earned.reciprocal_rank, earned.has_hit])
    means[:, :, ~test.scored(options)] = np.nan
    auc = np.full(len(relevant), np.nan) if auc is None else auc
    return PerUser(means, earned.hits.copy(), relevant, auc, tied, test.keys(options))


def _earned(hits: Hits, test: Judgements, options: Options) -> Earned:
    users = len(test.judged)
    earned = Earned(*np.empty((len(Earned._fields), len(options.k), users)))
    owners = hits.entries.owners()
    gains = options.gains(test.grades[hits.entries.items]) / np.log2(hits.ranks + 1.0)
    for row, k in enumerate(options.k):
        earned.gains[row] = np.bincount(owners, gains * (hits.ranks <= k), users)

    if not (kept := options.is_relevant(test.grades[hits.entries.items])).all():
        hits = Hits(hits.entries.where(kept), hits.ranks[kept])
        owners = owners[kept]
    nth_hit = hits.entries.places() + 1
    for row, k in enumerate(options.k):
        inside = hits.ranks <= k
        earned.hits[row] = np.bincount(owners[inside], minlength=users)
        earned.precisions[row] = np.bincount(owners, nth_hit / hits.ranks * inside, users)
        earned.reciprocal_rank[row] = np.bincount(owners, (nth_hit == 1) / hits.ranks * inside, users)
    earned.has_hit[:] = earned.hits > 0
    return earned


def _ideal_gains(test: Judgements, options: Options) -> Floats:
    """cutoffs x users."""
    gains = options.gains(test.grades)
    owners = test.lists.owners()
    ranks = test.lists.places() + 1
    best_first = gains if options.gain == "binary" else gains[np.lexsort((-gains, owners))]
    discounted = best_first / np.log2(ranks + 1.0)
    return np.array([np.bincount(owners, discounted * (ranks <= k), len(test.judged)) for k in options.k])


def summarise(
    per_user: PerUser, options: Options, users: NDArray[Any] | None = None, items: int | None = None, **more: Any
) -> RecsysResult:
    scored = per_user.scored
    if not scored.any():
        least = "" if options.min_grade is None else f" with a grade of {options.min_grade:g} or more"
        raise UndefinedError(f"no user has a test item{least}, so there is nothing to score")
    by_user: dict[str, Any] = {
        name: dict(zip(options.k, values, strict=True)) for name, values in zip(MEANS, per_user.means, strict=True)
    }
    means: dict[str, Any] = {
        name: {k: float(values[scored].mean()) for k, values in by_user[name].items()} for name in MEANS
    }
    ratios = (per_user.hits.sum(axis=1) / max(per_user.relevant.sum(), 1)).tolist()
    auc = None
    if options.auc:
        by_user["auc"] = per_user.auc
        auc = float("nan") if np.isnan(per_user.auc).all() else float(np.nanmean(per_user.auc))

    # Layouts differ in their rule for users with nothing relevant. It is a setting only where there is such a user.
    settings = options.settings() | more
    settings.pop("no_match", None)
    if (scored & (per_user.relevant == 0)).any():
        settings["no_match"] = "zero"
    return RecsysResult(
        settings,
        **means,
        hit_ratio=dict(zip(options.k, ratios, strict=True)),
        auc=auc,
        per_user=by_user,
        skipped=int((~scored).sum()),
        users=np.arange(len(scored)) if users is None else users,
        tied=None if per_user.tied is None else int(per_user.tied.sum()),
        _relevant=per_user.relevant,
        _keys=per_user.keys,
        items=items,
    )
