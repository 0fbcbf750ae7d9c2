"""bpref, R-precision, the judged share and RBP, as trec_eval defines them. A negative grade counts as not judged."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.item_lists import TiedGroups
from fastmetrics.recsys.interactions import Judgements
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.result import RecsysResult
from fastmetrics.recsys.ties import Standings

PERSISTENCE = 0.9
"""Of RBP: the chance that a user goes on to the next item."""


class Measures:
    """Each method is named as its measure, and gives each user's value. An item stands evenly on its group's places."""

    def __init__(self, judged: Judgements, listed: Standings, lengths: Ints, options: Options) -> None:
        """`listed` has the judged items of the run, whose lists have these `lengths`."""
        self._judged = judged.where(judged.grades >= 0)
        self._listed = listed.where(listed.grades >= 0)
        self._lengths = lengths
        self._options = options
        self._relevant = self._judged.relevant(options)
        self._is_relevant = options.is_relevant(self._listed.grades)

    def added_to(self, result: RecsysResult, names: list[str]) -> RecsysResult:
        is_scored = ~np.isnan(result.per_user["ndcg"][self._options.k[0]])
        per_user: dict[str, Any] = {}
        means: dict[str, Any] = {}
        for name in names:
            values = np.where(is_scored, getattr(self, name)(), np.nan)
            mean = values[..., is_scored].mean(axis=-1).tolist()
            per_user[name] = dict(zip(self._options.k, values, strict=True)) if values.ndim > 1 else values
            means[name] = dict(zip(self._options.k, mean, strict=True)) if values.ndim > 1 else mean
        settings = result.settings | {"measures": names}
        return replace(result, settings=settings, per_user=result.per_user | per_user, **means)

    def bpref(self) -> Floats:
        """Each relevant item loses a share for the judged items ahead of it that are not relevant, up to R of them."""
        owners = self._listed.owners
        groups = TiedGroups.of(owners, self._listed.ahead)
        wrong_so_far = np.append(0, np.cumsum(~self._is_relevant))
        ahead = wrong_so_far[groups.first] - wrong_so_far[owners.searchsorted(owners)]
        orders = wrong_so_far[groups.stop] - wrong_so_far[groups.first] + 1
        most = self._relevant[owners]
        uncapped = np.clip(most - ahead, 0, orders)
        lost = (uncapped * (ahead + (uncapped - 1) / 2) + (orders - uncapped) * most) / orders
        divisors = np.maximum(np.minimum(self._relevant, self._judged.lists.lengths - self._relevant), 1)
        return self._summed(self._is_relevant * (1 - lost / divisors[owners])) / np.maximum(self._relevant, 1)

    def r_precision(self) -> Floats:
        within = self._chance_within(self._relevant[self._listed.owners])
        return self._summed(self._is_relevant * within) / np.maximum(self._relevant, 1)

    def judged(self) -> Floats:
        """cutoffs x users. A place past the end of a list holds nothing that is unjudged."""
        unjudged = [(np.minimum(self._lengths, k) - self._summed(self._chance_within(k))) / k for k in self._options.k]
        return 1 - np.array(unjudged)

    def rbp(self) -> Floats:
        """Grades above 1 are divided by the user's highest."""
        owners, ahead, equal, grades = self._listed
        highest = np.ones(len(self._lengths))
        np.maximum.at(highest, self._judged.lists.owners(), self._judged.grades)
        return self._summed(grades / highest[owners] * PERSISTENCE**ahead * (1 - PERSISTENCE**equal) / equal)

    def _chance_within(self, k: int | Ints) -> Floats:
        return np.clip(k - self._listed.ahead, 0, self._listed.equal) / self._listed.equal

    def _summed(self, values: Floats) -> Floats:
        return np.bincount(self._listed.owners, values, len(self._lengths)).astype(np.float64)
