"""From the ranks of each query's matches to AP, INP and CMC."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.messages import option
from fastmetrics.core.ranking import cumulative_share
from fastmetrics.core.results import Fields, Headline, Result, field_at, values_by_sample
from fastmetrics.core.samples import Samples, Sums
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import Options

HEADLINE_RANKS = (1, 5, 10, 20)

LONG_LIST = 1000
"""Matches of one query."""


@dataclass(frozen=True, repr=False, eq=False)
class ReidResult(Result, family="reid"):
    """Per-query arrays line up with the queries, with NaN where one was skipped."""

    FREE_SETTINGS = "metric", "rerank", "max_rank", "ties"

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
    """The rank of the best match, from 1; NaN without one."""
    skipped: int
    tied: int
    """Queries with a match that scores the same as a wrong item, so that their AP depends on ``ties``."""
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
        return Sums.of_means("identities", values_by_sample(ReidResult.declare(fields)), units=identities)

    def _labels(self) -> list[Any]:
        return [self._query_keys(), *self._counts]

    def _pairing(self) -> dict[str, Any]:
        return {"identities": np.unique(self._query_keys()[0], return_inverse=True)[1]}


def _matched_within(fields: Fields, k: int) -> Floats:
    is_skipped = np.isnan(np.asarray(fields["ap"], np.float64))
    return np.where(is_skipped, np.nan, np.asarray(fields["first_rank"], np.float64) <= k)


class PerQuery(NamedTuple):
    """One value a query, NaN without a match."""

    ap: Floats
    inp: Floats
    ap_at_r: Floats
    precision_at_r: Floats
    first_rank: Floats
    same_id_counts: Ints
    """Matches before the same-camera rule and the exclusions."""
    match_counts: Ints
    """And after them."""
    tied: NDArray[np.bool_]
    shot_cmc: Floats
    """The single-gallery-shot CMC, summed over the queries; empty unless it was asked for."""

    @classmethod
    def blank(cls, same_id_counts: Ints, options: Options) -> "PerQuery":
        ap, inp, ap_at_r, precision_at_r, first_rank = np.full((5, len(same_id_counts)), np.nan)
        tied = np.zeros(len(same_id_counts), bool)
        shot_cmc = np.zeros(options.max_rank if options.single_gallery_shot else 0)
        return cls(
            ap, inp, ap_at_r, precision_at_r, first_rank, same_id_counts, np.zeros_like(same_id_counts), tied, shot_cmc
        )

    def record(self, options: Options, rows: slice, wrong_before: ItemLists, tied: NDArray[np.bool_]) -> None:
        """Score `rows`, given the number of wrong items before each of their matches, best match first."""
        lengths = wrong_before.lengths
        (matched,) = lengths.nonzero()
        firsts = wrong_before.starts[matched]
        counts = lengths[matched]
        hits = np.arange(1.0, len(wrong_before.items) + 1)
        hits -= firsts.astype(np.float64).repeat(counts)
        ranks = hits + wrong_before.items
        precisions = hits / ranks
        within_r, precision_sums = _within_r(ranks, precisions, firsts, counts)
        self.ap_at_r[rows][matched] = precision_sums / counts
        self.precision_at_r[rows][matched] = within_r / counts
        if options.ap == "trapezoid":
            precisions = (precisions + np.divide(hits - 1, ranks - 1, out=np.ones(len(ranks)), where=ranks > 1)) / 2
        self.ap[rows][matched] = np.add.reduceat(precisions, firsts) / counts
        self.inp[rows][matched] = counts / ranks[firsts + counts - 1]
        self.first_rank[rows][matched] = ranks[firsts]
        self.match_counts[rows] = lengths
        self.tied[rows] = tied


def _within_r(ranks: Floats, precisions: Floats, firsts: Ints, counts: Ints) -> tuple[Ints, Floats]:
    """How many of each query's R matches are in its first R ranks, and the sum of their precisions."""
    if len(ranks) <= LONG_LIST * len(counts):
        is_within = ranks <= counts.repeat(counts)
        within = np.add.reduceat(is_within, firsts, dtype=np.int64)
    else:  # ranks rise, so a search spares reading them all
        within = np.array(
            [ranks[first : first + r].searchsorted(r, "right") for first, r in zip(firsts, counts, strict=True)]
        )
    edges = np.column_stack([firsts, firsts + within]).ravel()
    if len(edges) and edges[-1] == len(ranks):
        edges = edges[:-1]
    return within, np.where(within > 0, np.add.reduceat(precisions, edges)[::2], 0)


def summarise(per_query: PerQuery, options: Options, matches: Matches, query_keys: Ints | None = None) -> ReidResult:
    """`query_keys` are for `matches` that have only some of the queries."""
    matched = per_query.first_rank > 0
    if not (scored := int(np.count_nonzero(matched))):
        raise ValueError(_why_nothing_matches(per_query, options, matches.has_cameras))
    if matches.junk_count and (per_query.same_id_counts[matched] == matches.items - matches.junk_count).all():
        raise ValueError(
            f"once the junk id {options.junk_id} is removed, no wrong match is left to rank, and any model would "
            f"score 1; if that is an ordinary label, pass {option('junk_id', None)}"
        )
    values = np.array(per_query[:4])
    if options.no_match == "zero":
        values[:, ~matched] = 0
        scored = len(matched)
    ap, inp, ap_at_r, precision_at_r = values
    if options.single_gallery_shot:
        cmc = np.minimum(per_query.shot_cmc / scored, 1)
    else:
        cmc = cumulative_share(per_query.first_rank, options.max_rank, scored)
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
        per_query.first_rank,
        skipped,
        tied,
        matches.query_keys if query_keys is None else query_keys.copy,
        (per_query.match_counts, matches.items, matches.junk_count),
    )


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
