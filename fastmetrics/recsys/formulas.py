"""From the ranks of each user's test items to the metrics."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics import checks
from fastmetrics.arrays import Floats, Ints
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.ranking import Ties
from fastmetrics.recsys.interactions import Overlap
from fastmetrics.results import Result

Gain = Literal["binary", "linear", "exponential"]
MapDenominator = Literal["relevant", "min"]
MEANS = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate")
MAX_GRADE = {"linear": 1e100, "exponential": 900}


@dataclass(frozen=True, repr=False, eq=False)
class RecsysResult(Result):
    """Values by k. All but `hit_ratio` are means over the users with test items."""

    precision: dict[int, float]
    recall: dict[int, float]
    ndcg: dict[int, float]
    map: dict[int, float]
    mrr: dict[int, float]
    hit_rate: dict[int, float]
    hit_ratio: dict[int, float]
    auc: float | None
    """None unless it was asked for."""
    per_user: dict[str, Any]
    """``per_user["ndcg"][k]`` and ``per_user["auc"]`` line up with the users, with NaN where one was skipped."""
    skipped: int


@dataclass
class Options:
    k: Any
    gain: Gain
    map_denominator: MapDenominator
    auc: bool = False
    overlap: Overlap = "error"
    ties: Ties = "index"

    def __post_init__(self) -> None:
        self.k, self.auc = checks.cutoffs(self.k), bool(self.auc)
        checks.choice(self.gain, "gain", Gain)
        checks.choice(self.map_denominator, "map_denominator", MapDenominator)
        checks.choice(self.overlap, "overlap", Overlap)
        checks.choice(self.ties, "ties", Ties)

    def settings(self, **more: Any) -> dict[str, Any]:
        return {"family": "recsys", **asdict(self), **more}


class Hits(NamedTuple):
    """Test items that were ranked, by user and then by rank. Those past the largest k may be left out."""

    entries: ItemLists
    """Their positions in the test lists."""
    ranks: Ints


class PerUser(NamedTuple):
    """Users lie along the last axis."""

    means: Floats
    """`MEANS` x cutoffs x users."""
    hits: Ints
    """cutoffs x users."""
    relevant: Ints
    auc: Floats

    @classmethod
    def joined(cls, parts: Iterable["PerUser"], options: Options) -> "PerUser":
        cutoffs = len(options.k)
        blank = cls(
            np.zeros((len(MEANS), cutoffs, 0)), np.zeros((cutoffs, 0), np.int64), np.zeros(0, np.int64), np.zeros(0)
        )
        return cls(*(np.concatenate(field, axis=-1) for field in zip(blank, *parts, strict=True)))


def score_users(hits: Hits, test: ItemLists, grades: Floats, options: Options, auc: Floats | None = None) -> PerUser:
    relevant, owners, ranks = test.lengths, hits.entries.owners(), hits.ranks
    users, gains = len(relevant), _gains(grades, options.gain)
    earned, nth_hit = gains[hits.entries.items] / np.log2(ranks + 1.0), hits.entries.places() + 1
    test_owners, ideal_ranks = test.owners(), test.places() + 1
    best_first = gains if options.gain == "binary" else gains[np.lexsort((-gains, test_owners))]
    ideal = best_first / np.log2(ideal_ranks + 1.0)

    means, counts = np.empty((len(MEANS), len(options.k), users)), np.empty((len(options.k), users), np.int64)
    divisor = np.where(relevant > 0, relevant, np.nan)
    for column, k in enumerate(options.k):
        inside = ranks <= k
        counts[column] = found = np.bincount(owners[inside], minlength=users)
        dcg, precisions, reciprocal = (
            np.bincount(owners, values * inside, users) for values in (earned, nth_hit / ranks, (nth_hit == 1) / ranks)
        )
        best = np.where(relevant > 0, np.bincount(test_owners, ideal * (ideal_ranks <= k), users), np.nan)
        summed_over = np.minimum(divisor, k) if options.map_denominator == "min" else divisor
        means[:, column] = found / k, found / divisor, dcg / best, precisions / summed_over, reciprocal, found > 0
    means[:, :, relevant == 0] = np.nan
    return PerUser(means, counts, relevant, np.full(users, np.nan) if auc is None else auc)


def summarise(per_user: PerUser, options: Options, **settings: Any) -> RecsysResult:
    scored = per_user.relevant > 0
    if not scored.any():
        raise ValueError("no user has a test item, so there is nothing to score")
    by_user: dict[str, Any] = {
        name: dict(zip(options.k, values, strict=True)) for name, values in zip(MEANS, per_user.means, strict=True)
    }
    means = {name: {k: float(values[scored].mean()) for k, values in by_user[name].items()} for name in MEANS}
    ratios = (per_user.hits.sum(axis=1) / per_user.relevant.sum()).tolist()
    auc = None
    if options.auc:
        by_user["auc"] = per_user.auc
        auc = float("nan") if np.isnan(per_user.auc).all() else float(np.nanmean(per_user.auc))
    return RecsysResult(
        options.settings(**settings),
        **means,
        hit_ratio=dict(zip(options.k, ratios, strict=True)),
        auc=auc,
        per_user=by_user,
        skipped=int((~scored).sum()),
    )


def _gains(grades: Floats, gain: Gain) -> Floats:
    if gain == "binary":
        return np.ones(len(grades))
    if grades.max(initial=0) > MAX_GRADE[gain]:
        raise ValueError(f"test has a grade of {grades.max():g}; {gain} gain takes grades up to {MAX_GRADE[gain]:g}")
    return grades if gain == "linear" else np.expm1(grades * np.log(2))
