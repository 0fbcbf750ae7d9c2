"""The result of Re-ID, from each query's values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import option
from fastmetrics.dispatch.ranking import cumulative_share
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.per_query import PerQuery
from fastmetrics.results.result import Fields, Headline, Result, field_at, values_by_sample
from fastmetrics.results.samples import Samples, SampleSums

HEADLINE_RANKS = (1, 5, 10, 20)


@dataclass(frozen=True, repr=False, eq=False)
class ReidResult(Result, family="reid"):
    """Per-query arrays line up with the queries, with NaN where one was skipped."""

    FREE_SETTINGS = "metric", "rerank", "expand_queries", "max_rank", "ties"

    map: float
    minp: float
    map_at_r: float
    """As AP and precision, within the first R ranks of a query with R matches."""
    r_precision: float
    cmc: Floats
    """``cmc[0]`` is rank-1 accuracy."""
    ap: Floats
    inp: Floats
    ap_at_r: Floats
    precision_at_r: Floats
    first_rank: Floats
    """The rank of the best match, from 1; NaN without one. Where ties are averaged, it is the mean of that rank."""
    skipped: int
    tied: int
    """Queries with a match that scores the same as a wrong item, so that their AP depends on ``ties``."""
    match_chances: dict[int, Floats] | None
    """For k of 1, 5, 10 and 20, each query's chance of a match in the first k. None if `first_rank` tells all that."""
    _query_keys: Callable[[], Ints]
    """`Matches.query_keys`, which most callers never need."""
    _counts: tuple[Any, ...]

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        yield Headline("map", "mAP", fields["map"], per_sample=field_at(fields, "ap"))
        yield Headline("minp", "mINP", fields["minp"], per_sample=field_at(fields, "inp"))
        is_by_first_rank = not fields["settings"]["single_gallery_shot"]
        for k in HEADLINE_RANKS:
            if k <= len(fields["cmc"]):
                matched = partial(_matched_within, fields, k) if is_by_first_rank else None
                yield Headline(f"rank-{k}", f"rank-{k}", fields["cmc"][k - 1], per_sample=matched)
        yield Headline("map_at_r", "MAP@R", fields.get("map_at_r"), per_sample=field_at(fields, "ap_at_r"))
        yield Headline(
            "r_precision", "R-precision", fields.get("r_precision"), per_sample=field_at(fields, "precision_at_r")
        )

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        """The queries of one identity succeed and fail together, so the identity is the unit."""
        identities = np.asarray(pairing["identities"], np.int64)
        return SampleSums.of_means("identities", values_by_sample(ReidResult.declare(fields)), units=identities)

    def _labels(self) -> list[Any]:
        return [self._query_keys(), *self._counts]

    def _labels_in_any_order(self) -> list[Any]:
        match_counts, *sizes = self._counts
        return [np.sort(self._query_keys()[0] + match_counts), *sizes]

    def _pairing(self) -> dict[str, Any]:
        return {"identities": np.unique(self._query_keys()[0], return_inverse=True)[1]}


def _matched_within(fields: Fields, k: int) -> Floats:
    is_skipped = np.isnan(np.asarray(fields["ap"], np.float64))
    if fields.get("match_chances"):
        return np.where(is_skipped, np.nan, field_at(fields, "match_chances", k)())
    return np.where(is_skipped, np.nan, np.asarray(fields["first_rank"], np.float64) <= k)


def summarise(per_query: PerQuery, options: Options, matches: Matches, query_keys: Ints | None = None) -> ReidResult:
    """`query_keys` are for `matches` that have only some of the queries."""
    matched = per_query.first_rank > 0
    if not (scored := int(np.count_nonzero(matched))):
        raise InputError(_why_nothing_matches(per_query, options, matches.has_cameras))
    if matches.junk_count and (per_query.same_id_counts[matched] == matches.items - matches.junk_count).all():
        raise InputError(
            f"once the junk id {options.junk_id} is removed, no wrong match is left to rank, and any model would "
            f"score 1; if that is an ordinary label, pass {option('junk_id', None)}"
        )
    values = np.array([per_query.ap, _inp(per_query), per_query.ap_at_r, per_query.precision_at_r])
    if options.no_match == "zero":
        values[:, ~matched] = 0
        scored = len(matched)
    ap, inp, ap_at_r, precision_at_r = values
    first = _first_matches(per_query, options.max_rank, scored)
    cmc = np.minimum(per_query.shot_cmc / scored, 1) if options.single_gallery_shot else first.cmc
    settings = options.settings() | {"cameras": matches.has_cameras}
    mean_ap, mean_inp, map_at_r, r_precision = (np.where(matched, values, 0).sum(axis=1) / scored).tolist()
    skipped = len(ap) - scored
    tied = int(np.count_nonzero(per_query.tied))
    return ReidResult(
        settings,
        mean_ap,
        mean_inp,
        map_at_r,
        r_precision,
        cmc,
        ap,
        inp,
        ap_at_r,
        precision_at_r,
        first.ranks,
        skipped,
        tied,
        first.chances,
        matches.query_keys if query_keys is None else query_keys.copy,
        (per_query.match_counts, matches.items, matches.junk_count),
    )


def _inp(per_query: PerQuery) -> Floats:
    inp = per_query.match_counts / per_query.last_rank
    if np.count_nonzero(per_query.tied):
        queries, groups = per_query.ties_at(1)
        inp[queries] = per_query.match_counts[queries] * groups.reciprocal_last_rank()
    return inp


class _FirstMatches(NamedTuple):
    ranks: Floats
    cmc: Floats
    chances: dict[int, Floats] | None = None


def _first_matches(per_query: PerQuery, max_rank: int, scored: int) -> _FirstMatches:
    if not np.count_nonzero(per_query.end_ties[:, 0]):
        return _FirstMatches(per_query.first_rank, cumulative_share(per_query.first_rank, max_rank, scored))
    queries, groups = per_query.ties_at(0)
    ranks, worst_ranks = per_query.first_rank.copy(), per_query.first_rank.copy()
    ranks[queries] = groups.first_rank()
    worst_ranks[queries] += groups.sizes - groups.relevant
    one_of_each, kinds = groups.distinct()
    distinct = groups.take(one_of_each)
    weights = np.bincount(kinds)[:, None]
    matched = cumulative_share(worst_ranks, max_rank, 1)
    surely_by = distinct.ahead + distinct.sizes - distinct.relevant + 1
    of_kinds = np.zeros((len(HEADLINE_RANKS), len(weights)))
    for first in distinct.first_ranks(max(max_rank, *HEADLINE_RANKS)):
        is_unsure = (first.ranks <= max_rank) & (first.ranks < surely_by[first.groups, None])
        np.add.at(matched, first.ranks[is_unsure] - 1, (weights[first.groups] * (1 - first.later))[is_unsure])
        of_kinds[:, first.groups] = [first.within(k)[0] for k in HEADLINE_RANKS]
    chances = (worst_ranks <= np.array(HEADLINE_RANKS)[:, None]).astype(np.float64)
    chances[:, queries] = of_kinds[:, kinds]
    return _FirstMatches(ranks, matched / scored, dict(zip(HEADLINE_RANKS, chances, strict=True)))


def _why_nothing_matches(per_query: PerQuery, options: Options, has_cameras: bool) -> str:
    if not len(per_query.ap):
        return "there are no queries to score"
    if (names := [*options.exclude_same, *options.exclude_different]) and per_query.same_id_counts.any():
        rules = f"excluding by {' and '.join(map(repr, names))}{', with the same-camera rule,' if has_cameras else ''}"
        return f"{rules} removed every match; check that these labels are spelled alike on both sides"
    if has_cameras and per_query.same_id_counts.any():
        return (
            "the same-camera rule removed every match: each query's id is in the gallery only on the query's own "
            "camera. To turn the rule off, leave the cameras out (on the command line, --no-cams)"
        )
    junk = "" if options.junk_id is None else f" (the junk id, {options.junk_id}, never matches)"
    return f"no query has a match: no query's id is on another gallery item{junk}. Check that both use the same ids"
