"""The result of the recommender metrics."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import digests
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result, Sizes, at
from fastmetrics.results.samples import Samples, SampleSums, Statistic

MEANS = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate")


@dataclass(frozen=True, repr=False, eq=False)
class RecsysResult(Result, family="recsys"):
    """Each metric by k, as in ``result.ndcg[20]``. Most are means over the users that were not skipped."""

    FREE_SETTINGS = "k", "metric", "auc", "ties", "overlap", "excluded_items", "measures"

    precision: dict[int, float]
    """The hits in the first k, divided by k."""
    recall: dict[int, float]
    """The hits in the first k, divided by the user's relevant items."""
    ndcg: dict[int, float]
    """The normalised discounted cumulative gain."""
    map: dict[int, float]
    """The mean average precision."""
    mrr: dict[int, float]
    """1 divided by the rank of the first hit, or 0 without one."""
    hit_rate: dict[int, float]
    """The share of users with a hit."""
    hit_ratio: dict[int, float]
    """All users' hits, divided by all their relevant items."""
    auc: float | None
    """None unless it was asked for."""
    per_user: dict[str, Any]
    """``per_user["ndcg"][k]`` and ``per_user["auc"]`` line up with `users`, with NaN where one was skipped."""
    skipped: int
    """The number of users that were left out."""
    users: NDArray[Any]
    """Their ids, or else their row numbers."""
    tied: int | None
    """Users with a value that would depend on the order of equal scores. None if an accumulator did not record that."""
    _relevant: Ints
    _keys: Ints | None
    coverage: dict[int, float] | None = None
    """The share of the catalogue that is in some list. None unless ``beyond_accuracy`` was asked for."""
    novelty: dict[int, float] | None = None
    """The mean of minus log2 of a listed item's share of the train users."""
    gini: dict[int, float] | None = None
    """How unevenly the items are listed. Lower is better."""
    _novelty_terms: dict[str, Any] | None = None
    unjudged: int = 0
    """Of the skipped users, those of a run that the test does not have."""
    unserved: int = 0
    """Users of the test that a run does not have, and who therefore score 0."""
    items: int | None = None
    """The size of the catalogue that was ranked. None for ready lists and runs."""
    bpref: float | None = None
    """This and the next three are None, unless a run was scored with those ``measures``."""
    r_precision: float | None = None
    """The precision in the first R places, where R is the user's number of relevant items."""
    judged: dict[int, float] | None = None
    """1 minus the share of the first k places that hold an unjudged item."""
    rbp: float | None = None
    """Rank-biased precision, at a persistence of 0.9."""

    def _declare(self) -> Iterator[Headline]:
        for metric, k in itertools.product((*MEANS, "hit_ratio"), self.settings["k"]):
            per_user = partial(self._of_each_user, metric, k) if metric in MEANS else None
            yield Headline(metric, metric, at(getattr(self, metric), k), k, per_sample=per_user)
        if self.settings["auc"]:
            yield Headline("auc", "auc", self.auc, per_sample=lambda: self.per_user["auc"])
        for metric in self.settings.get("measures", ()):
            if metric != "judged":
                yield Headline(metric, metric, getattr(self, metric), per_sample=partial(self.per_user.get, metric))
        for k, value in (self.judged or {}).items():
            yield Headline("judged", "judged", value, k, per_sample=partial(self._of_each_user, "judged", k))
        for metric in ("coverage", "novelty", "gini"):
            for k, value in (getattr(self, metric) or {}).items():
                yield Headline(metric, metric, value, k, higher_is_better=metric != "gini")

    def report(self) -> Report:
        by_title = itertools.groupby(self.headlines(), lambda each: each.title if each.k else f"{each.title} (any k)")
        rows = [(title, *(each.value for each in own)) for title, own in by_title]
        rows += [(name, self.settings[name]) for name in ("negatives", "candidates") if name in self.settings]
        rows += [("gain", self.settings["gain"]), ("users", len(self.users)), ("skipped", self.skipped - self.unjudged)]
        rows += [(name, count) for name in ("unjudged", "tied") if (count := getattr(self, name))]
        return [Grid(("metric", *(f"@{k}" for k in self.ndcg)), rows), *self._slice_tables()]

    def samples(self) -> Samples:
        means = self.per_sample()
        auc = means.pop("auc", None)
        sums = SampleSums.of_means("users", means, units=digests.keys_of(self.users), ids=self.users)
        terms = {**sums.terms, "relevant": np.asarray(self.pairing["relevant"])}
        ratios = [Statistic.ratio(f"hit_ratio@{k}", f"precision@{k}", "relevant", k) for k in self.hit_ratio]
        if auc is not None:
            terms |= {"auc": auc, "has auc": ~np.isnan(auc)}
            ratios.append(Statistic.ratio("auc", "auc", "has auc"))
        for k in self.novelty or ():
            terms |= {name: np.asarray(self.pairing[name]) for name in (f"surprise@{k}", f"listed@{k}")}
            ratios.append(Statistic.ratio(f"novelty@{k}", f"surprise@{k}", f"listed@{k}"))
        return replace(sums, terms=terms, statistics=sums.statistics + ratios)

    def sizes(self) -> Sizes:
        return Sizes("items", [self.items])

    def _of_each_user(self, metric: str, k: int) -> Floats:
        return self.per_user[metric][k]

    def _sample_rows(self) -> Rows:
        return Rows(self.per_sample(), "user", self.users)

    def _labels(self) -> list[Any] | None:
        """In no order, since users pair by their ids."""
        if self._keys is None:
            return None
        scored = self._scored
        of_users = digests.mixed(digests.mixed(digests.keys_of(self.users[scored])) + self._keys[scored])
        return [of_users.sum(), len(of_users), self._relevant.sum()]

    def _labels_in_any_order(self) -> list[Any] | None:
        """Without ids, a user's number is only a place."""
        return None if self._keys is None else [np.sort(self._keys[self._scored]), self._relevant.sum()]

    @property
    def _scored(self) -> NDArray[np.bool_]:
        return ~np.isnan(next(iter(self.per_user["ndcg"].values())))

    def _pairing(self) -> dict[str, Any]:
        return {"relevant": self._relevant, **(self._novelty_terms or {})}
