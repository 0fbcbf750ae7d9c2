"""The result of Re-ID, from each query's values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import Fix, InputError, UndefinedError
from fastmetrics.core.identifiers import Identifiers
from fastmetrics.dispatch.ranking import cumulative_share
from fastmetrics.reid.matches import CameraRuleError, Matches
from fastmetrics.reid.options import Options
from fastmetrics.reid.per_query import PerQuery
from fastmetrics.reid.result import HEADLINE_RANKS, ReidResult


def summarise(
    per_query: PerQuery,
    query_ids: Identifiers | None,
    query_keys: Callable[[], Ints],
    options: Options,
    matches: Matches,
) -> ReidResult:
    matched = per_query.first_rank > 0
    if not (scored := int(np.count_nonzero(matched))):
        raise _nothing_matches(per_query, options, matches.has_cameras)
    if matches.junk_count and (per_query.same_id_counts[matched] == matches.items - matches.junk_count).all():
        raise UndefinedError(
            f"once the junk id {options.junk_id} is removed, no wrong match is left to rank, and any model would "
            "score 1",
            Fix("if that is an ordinary label", junk_id=None),
        )
    scored = len(matched) if options.no_match == "zero" else scored
    first = _first_matches(per_query, options.max_rank, scored)
    of_all = per_query.ap, _inp(per_query), per_query.ap_at_r, per_query.precision_at_r, first.reciprocals
    values = np.array([*of_all, *per_query.ap_at.T])
    if options.no_match == "zero":
        values[:, ~matched] = 0
    ap, inp, ap_at_r, precision_at_r, reciprocal_rank, *ap_at = values
    cmc = np.minimum(per_query.shot_cmc / scored, 1) if options.single_gallery_shot else first.cmc
    settings = options.settings() | {"cameras": matches.has_cameras}
    means = np.where(matched, values, 0).sum(axis=1) / scored
    mean_ap, mean_inp, map_at_r, r_precision, mrr, *map_at = means.tolist()
    return ReidResult(
        settings,
        map=mean_ap,
        minp=mean_inp,
        map_at_r=map_at_r,
        r_precision=r_precision,
        cmc=cmc,
        ap=ap,
        inp=inp,
        ap_at_r=ap_at_r,
        precision_at_r=precision_at_r,
        first_rank=first.ranks,
        skipped=len(ap) - scored,
        tied=int(np.count_nonzero(per_query.tied)),
        match_chances=first.chances,
        mrr=mrr,
        reciprocal_rank=reciprocal_rank,
        map_at=options.map_at and dict(zip(options.map_at, map_at, strict=True)),
        ap_at=options.map_at and dict(zip(options.map_at, ap_at, strict=True)),
        sample_names=query_ids,
        _query_keys=query_keys,
        _counts=(per_query.match_counts, matches.items, matches.junk_count),
    )


def _inp(per_query: PerQuery) -> Floats:
    inp = per_query.match_counts / per_query.last_rank
    if np.count_nonzero(per_query.tied):
        queries, groups = per_query.ties_at(1)
        inp[queries] = per_query.match_counts[queries] * groups.reciprocal_last_rank()
    return inp


class _FirstMatches(NamedTuple):
    ranks: Floats
    reciprocals: Floats
    cmc: Floats
    chances: dict[int, Floats] | None = None


def _first_matches(per_query: PerQuery, max_rank: int, scored: int) -> _FirstMatches:
    reciprocals = 1 / per_query.first_rank
    if not np.count_nonzero(per_query.end_ties[:, 0]):
        return _FirstMatches(
            per_query.first_rank, reciprocals, cumulative_share(per_query.first_rank, max_rank, scored)
        )
    queries, groups = per_query.ties_at(0)
    ranks, worst_ranks = per_query.first_rank.copy(), per_query.first_rank.copy()
    ranks[queries] = groups.first_rank()
    worst_ranks[queries] += groups.sizes - groups.relevant
    one_of_each, kinds = groups.distinct()
    distinct = groups.take(one_of_each)
    reciprocals[queries] = distinct.reciprocal_first_rank()[kinds]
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
    return _FirstMatches(ranks, reciprocals, matched / scored, dict(zip(HEADLINE_RANKS, chances, strict=True)))


def _nothing_matches(per_query: PerQuery, options: Options, has_cameras: bool) -> InputError:
    if not len(per_query.ap):
        return UndefinedError("there are no queries to score")
    if options.exclusions and per_query.same_id_counts.any():
        names = " and ".join(map(repr, options.exclusions))
        rules = f"excluding by {names}{', with the same-camera rule,' if has_cameras else ''}"
        return UndefinedError(f"{rules} removed every match; check that these labels are spelled alike on both sides")
    if has_cameras and per_query.same_id_counts.any():
        return CameraRuleError(
            "the same-camera rule removed every match: each query's id is in the gallery only on the query's own "
            "camera. To turn the rule off, leave the cameras out"
        )
    junk = "" if options.junk_id is None else f" (the junk id, {options.junk_id}, never matches)"
    return UndefinedError(
        f"no query has a match: no query's id is on another gallery item{junk}. Check that both use the same ids"
    )
