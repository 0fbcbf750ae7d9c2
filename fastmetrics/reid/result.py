"""The result of Re-ID. A new headline is declared here, and then reaches tables, logs and comparisons."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result, at
from fastmetrics.results.samples import Samples, SampleSums

HEADLINE_RANKS = (1, 5, 10, 20)


@dataclass(frozen=True, repr=False, eq=False)
class ReidResult(Result, family="reid"):
    """CMC, mAP and each query's own values. Those line up with the queries, with NaN where one was skipped."""

    SAMPLE = "id"
    FREE_SETTINGS = "metric", "packed", "map_at", "rerank", "expand_queries", "max_rank", "ties"

    map: float
    """The mean of `ap`."""
    minp: float
    """The mean of `inp`."""
    map_at_r: float
    """The mean of `ap_at_r`."""
    r_precision: float
    """The mean of `precision_at_r`."""
    cmc: Floats
    """The share of queries with a match within each rank. ``cmc[0]`` is rank-1 accuracy."""
    ap: Floats
    """Each query's average precision."""
    inp: Floats
    """Each query's number of matches, divided by the rank of its last match."""
    ap_at_r: Floats
    """Each query's AP within the first R ranks, where R is its number of matches."""
    precision_at_r: Floats
    """Each query's precision within the first R ranks."""
    first_rank: Floats
    """The rank of the best match, from 1; NaN without one. Where ties are averaged, it is the mean of that rank."""
    skipped: int
    """The number of queries without a match."""
    tied: int
    """The number of queries with a match that scores the same as a wrong item, so that ``ties`` affects them."""
    match_chances: dict[int, Floats] | None
    """For k of 1, 5, 10 and 20, each query's chance of a match in the first k. None if no first match is tied."""
    _query_keys: Callable[[], Ints]
    """`Matches.query_keys`, which most callers never need."""
    _counts: tuple[Any, ...]
    mrr: float | None = None
    """The mean of `reciprocal_rank`."""
    reciprocal_rank: Floats | None = None
    """1 divided by the rank of each query's best match."""
    map_at: dict[int, float] | None = None
    """By each k of ``map_at``: the mean of `ap_at`."""
    ap_at: dict[int, Floats] | None = None
    """Each query's AP over the matches among its first k items, or 0 if there is none."""
    _plain: "ReidResult | None" = None
    """Of files: the result without re-ranking and query expansion, to print beside this one."""

    def _declare(self) -> Iterator[Headline]:
        yield Headline("map", "mAP", self.map, per_sample=lambda: self.ap)
        yield Headline("minp", "mINP", self.minp, per_sample=lambda: self.inp)
        for k in HEADLINE_RANKS:
            if k <= self.settings["max_rank"]:
                matched = None if self.settings["single_gallery_shot"] else partial(self._matched_within, k)
                yield Headline(f"rank-{k}", f"rank-{k}", at(self.cmc, k - 1), per_sample=matched)
        yield Headline("map_at_r", "MAP@R", self.map_at_r, per_sample=lambda: self.ap_at_r)
        yield Headline("r_precision", "R-precision", self.r_precision, per_sample=lambda: self.precision_at_r)
        yield Headline("mrr", "MRR", self.mrr, per_sample=lambda: self.reciprocal_rank)
        for k in self.settings.get("map_at", ()):
            yield Headline("map", f"mAP@{k}", at(self.map_at, k), k, per_sample=partial(at, self.ap_at, k))

    def _rows(self) -> Rows:
        return Rows({name: [value] for name, value in self.flat().items()})

    def summary(self) -> dict[str, Any]:
        """The rows of the table."""
        camera_rule = "on" if self.settings["cameras"] else "off"
        return self.titled() | {"queries": len(self.ap), "skipped": self.skipped, "camera rule": camera_rule}

    def report(self) -> Report:
        if self._plain is None:
            return [Grid.of_values(self.summary()), *self._slice_tables()]
        steps = {"expand_queries": "expanded", "rerank": "re-ranked"}
        title = " and ".join(word for setting, word in steps.items() if setting in self.settings)
        before = self._plain.summary()
        rows = [(name, before[name], now) for name, now in self.summary().items()]
        return [Grid(("metric", "plain", title), rows), *self._slice_tables()]

    def samples(self) -> Samples:
        """The queries of one identity succeed and fail together, so the identity is the unit."""
        identities = np.asarray(self.pairing["identities"], np.int64)
        return SampleSums.of_means("identities", self.per_sample(), units=identities)

    def _matched_within(self, k: int) -> Floats:
        chances = self.match_chances[k] if self.match_chances else self.first_rank <= k
        return np.where(np.isnan(self.ap), np.nan, chances)

    def _sample_rows(self) -> Rows:
        return self._named_samples(
            {"query": np.arange(len(self.ap)), **self.per_sample(), "first_rank": self.first_rank}
        )

    def _labels(self) -> list[Any]:
        return [self._query_keys(), *self._counts]

    def _labels_in_any_order(self) -> list[Any]:
        match_counts, *sizes = self._counts
        return [np.sort(self._query_keys()[0] + match_counts), *sizes]

    def _pairing(self) -> dict[str, Any]:
        return {"identities": np.unique(self._query_keys()[0], return_inverse=True)[1]}
