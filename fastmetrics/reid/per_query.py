"""From the ranks of each query's matches to its AP and its other values."""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.ties import Groups
from fastmetrics.reid.options import Options

LONG_LIST = 1000
"""Matches of one query."""
MOST_WAITING_PARTS = 64
MOST_WAITING_GROUPS = 2**12
PRECISIONS, PRECISIONS_WITHIN_R, WITHIN_R = range(3)
"""The sums over a query's R matches: of their precisions; and of those, and of 1, for the ones in the first R ranks."""


class PerQuery(NamedTuple):
    """One value a query, NaN without a match."""

    ap: Floats
    ap_at_r: Floats
    precision_at_r: Floats
    ap_at: Floats
    """queries x the cutoffs of ``map_at``."""
    first_rank: Floats
    last_rank: Floats
    """Of the best and the worst match. Where ties are averaged, these are the best that the ranks can be."""
    end_ties: Ints
    """queries x 2 x 3: the `Groups` of those two, where ties are averaged and it has a wrong item; else zeros."""
    same_id_counts: Ints
    """Matches before the same-camera rule and the exclusions."""
    match_counts: Ints
    """And after them."""
    tied: NDArray[np.bool_]
    shot_cmc: Floats
    """The single-gallery-shot CMC, summed over the queries; empty unless it was asked for."""

    @classmethod
    def blank(cls, same_id_counts: Ints, options: Options) -> "PerQuery":
        queries = len(same_id_counts)
        ap, ap_at_r, precision_at_r, first_rank, last_rank = np.full((5, queries), np.nan)
        return cls(
            ap,
            ap_at_r,
            precision_at_r,
            np.full((queries, len(options.map_at or ())), np.nan),
            first_rank,
            last_rank,
            end_ties=np.zeros((queries, 2, 3), np.int64),
            same_id_counts=same_id_counts,
            match_counts=np.zeros(queries, np.int64),
            tied=np.zeros(queries, bool),
            shot_cmc=np.zeros(options.max_rank if options.single_gallery_shot else 0),
        )

    def ties_at(self, end: int) -> tuple[Ints, Groups]:
        """The queries whose first match (0) or last match (1) has an averaged tie, and its group."""
        (queries,) = self.end_ties[:, end, -1].nonzero()
        return queries, Groups(*self.end_ties[queries, end].T)


class Recorder:
    """Fills a `PerQuery` from lists of ranks, which may come on several threads.

    Groups of ties wait until there are enough, since their formulas take as long for one as for a thousand.
    """

    def __init__(self, per_query: PerQuery, options: Options) -> None:
        self._per_query = per_query
        self._is_trapezoid = options.ap == "trapezoid"
        self._averages = options.ties == "average"
        self._ties = options.ties
        self._cutoffs: list[int] = options.map_at or []
        self._hits_at = np.zeros(per_query.ap_at.shape, np.int64)
        """Until the end, ``ap_at`` is a sum of precisions, and these are what it is divided by."""
        self._waiting: list[_TiedMatches] = []
        self._lock = threading.Lock()

    def record(self, rows: slice, wrong_before: ItemLists, tied: NDArray[np.integer]) -> None:
        """Score `rows`. Their matches come best first, each with the wrong items before it and those `tied` with it."""
        values = self._per_query
        starts, wrong = wrong_before
        lengths = wrong_before.lengths
        shared = None
        if np.count_nonzero(tied):
            (entries,) = (tied != 0).nonzero()
            shared = ItemLists(entries.searchsorted(starts), entries)
            values.tied[rows] = shared.lengths > 0
        unsure = shared if self._averages else None

        matched = _filled(lengths)
        counts = lengths[matched]
        firsts = starts[:-1][matched]
        queries = rows if isinstance(matched, slice) else matched + rows.start
        of_unsure = None if unsure is None else unsure.items
        sums = _sums_of_sure(wrong, firsts, counts, of_unsure, self._is_trapezoid)
        for column, k in enumerate(self._cutoffs):
            within_k = _sums_of_sure(wrong, firsts, counts, of_unsure, False, k)
            values.ap_at[queries, column], self._hits_at[queries, column] = within_k[PRECISIONS_WITHIN_R:]
        values.ap[queries], values.ap_at_r[queries], values.precision_at_r[queries] = sums / counts
        values.first_rank[queries] = wrong[firsts] + 1
        values.last_rank[queries] = wrong[firsts + counts - 1] + counts
        values.match_counts[rows] = lengths
        if unsure is not None:
            self._add(_TiedMatches.of(wrong_before, tied, unsure, rows.start))

    def record_levels(self, rows: slice, wrong: Ints, matches: Ints) -> None:
        """Score `rows` from their wrong items and matches on each level of score, best first. Ties have no index."""
        values = self._per_query
        owners, levels = at = matches.nonzero()
        ahead = (wrong + matches).cumsum(axis=1)[at] - wrong[at] - matches[at]
        ahead += wrong[at] if self._ties == "pessimistic" else 0
        hits_ahead = matches.cumsum(axis=1)[at] - matches[at]
        values.match_counts[rows] = values.same_id_counts[rows] = matches.sum(axis=1)
        queries = rows.start + owners
        values.tied[queries[wrong[at] > 0]] = True
        for value in (values.ap, values.ap_at_r, values.precision_at_r, values.ap_at):
            value[queries] = 0
        is_first, is_last = hits_ahead == 0, hits_ahead + matches[at] == values.match_counts[queries]
        values.first_rank[queries[is_first]] = ahead[is_first] + 1
        values.last_rank[queries[is_last]] = (ahead + matches[at])[is_last]
        if len(levels):
            self._add(_TiedMatches(queries, hits_ahead, ahead, matches[at] + wrong[at] * self._averages, matches[at]))

    def finished(self) -> PerQuery:
        if self._waiting:
            self._add_up(self._waiting)
        if self._cutoffs:
            self._per_query.ap_at[:] /= np.maximum(self._hits_at, 1)
        return self._per_query

    def _add(self, groups: "_TiedMatches") -> None:
        with self._lock:
            self._waiting.append(groups)
            waiting = self._waiting
            if len(waiting) < MOST_WAITING_PARTS and sum(len(each.queries) for each in waiting) < MOST_WAITING_GROUPS:
                return
            self._waiting = []
        self._add_up(waiting)

    def _add_up(self, parts: list["_TiedMatches"]) -> None:
        """All the groups of a query are in one part."""
        values = self._per_query
        ties = _TiedMatches(*map(np.concatenate, zip(*parts, strict=True)))
        groups = Groups(ties.ahead, ties.sizes, ties.matches)
        counts = values.match_counts[ties.queries]
        places = np.array([groups.sizes, groups.places_within(counts)])
        precisions, precisions_within_r = groups.precision_sums(ties.hits_ahead, places)
        if self._is_trapezoid:
            precisions = (precisions + groups.earlier_precision_sums(ties.hits_ahead)) / 2

        (firsts,) = np.append(True, ties.queries[1:] != ties.queries[:-1]).nonzero()
        lasts = np.append(firsts[1:], len(counts)) - 1
        terms = precisions, precisions_within_r, groups.share * places[1]
        for value, term in zip((values.ap, values.ap_at_r, values.precision_at_r), terms, strict=True):
            value[ties.queries[firsts]] += np.add.reduceat(term, firsts) / counts[firsts]
        ends = firsts[ties.hits_ahead[firsts] == 0], lasts[(ties.hits_ahead + ties.matches)[lasts] == counts[lasts]]
        for end, chosen in enumerate(ends):
            with_wrong = chosen[ties.sizes[chosen] > ties.matches[chosen]]
            values.end_ties[ties.queries[with_wrong], end] = np.transpose(groups.take(with_wrong))
        for column, k in enumerate(self._cutoffs):
            self._add_within(k, ties, values.ap_at[:, column], self._hits_at[:, column])

    @staticmethod
    def _add_within(k: int, ties: "_TiedMatches", sums: Floats, hits: Ints) -> None:
        """The number of hits in a group that k cuts is random too, so that query's mean is taken here."""
        groups = Groups(ties.ahead, ties.sizes, ties.matches)
        places = groups.places_within(k)
        (whole,) = (places == groups.sizes).nonzero()
        np.add.at(sums, ties.queries[whole], groups.take(whole).precision_sums(ties.hits_ahead[whole], places[whole]))
        np.add.at(hits, ties.queries[whole], ties.matches[whole])
        (cut,) = ((places > 0) & (places < groups.sizes)).nonzero()
        queries = ties.queries[cut]
        sums[queries] = groups.take(cut).average_precision_when_cut(hits[queries], sums[queries], places[cut])
        hits[queries] = 1


def _filled(lengths: Ints) -> slice | Ints:
    """The lists that are not empty. A slice spares a small call many copies."""
    (rows,) = lengths.nonzero()
    return slice(None) if len(rows) == len(lengths) else rows


def _sums_of_sure(
    wrong: Ints, firsts: Ints, counts: Ints, unsure: Ints | None, is_trapezoid: bool, k: int | None = None
) -> Floats:
    """3 x lists, which are not empty. The matches at the positions in `unsure` add nothing. A `k` replaces R."""
    sums = np.zeros((3, len(counts)))
    if len(wrong) == (0 if unsure is None else len(unsure)):
        return sums
    hits = np.arange(1.0, len(wrong) + 1)
    hits -= firsts.astype(np.float64).repeat(counts)
    ranks = hits + wrong
    precisions = hits / ranks
    sums[WITHIN_R] = within = _count_within(ranks, firsts, counts, counts if k is None else np.full_like(counts, k))
    if unsure is not None:
        precisions[unsure] = 0
        sums[WITHIN_R] -= unsure.searchsorted(firsts + within) - unsure.searchsorted(firsts)
    sums[PRECISIONS_WITHIN_R] = _sums_of_first(precisions, firsts, within)
    if is_trapezoid:
        precisions = (precisions + np.divide(hits - 1, ranks - 1, out=np.ones(len(ranks)), where=ranks > 1)) / 2
        if unsure is not None:
            precisions[unsure] = 0
    sums[PRECISIONS] = np.add.reduceat(precisions, firsts)
    return sums


def _count_within(ranks: Floats, firsts: Ints, counts: Ints, limits: Ints) -> Ints:
    """How many of each list's rising `ranks` are at most its limit."""
    if len(ranks) <= LONG_LIST * len(counts):
        return np.add.reduceat(ranks <= limits.repeat(counts), firsts, dtype=np.int64)
    lists = zip(firsts, counts, limits, strict=True)  # a search spares reading them all
    return np.array([ranks[first : first + count].searchsorted(limit, "right") for first, count, limit in lists])


def _sums_of_first(values: Floats, firsts: Ints, counts: Ints) -> Floats:
    edges = firsts.repeat(2)
    edges[1::2] += counts
    if edges[-1] == len(values):
        edges = edges[:-1]
    return np.where(counts > 0, np.add.reduceat(values, edges)[::2], 0)


class _TiedMatches(NamedTuple):
    """The groups of equal scores that have both matches and wrong items."""

    queries: Ints
    hits_ahead: Ints
    ahead: Ints
    sizes: Ints
    matches: Ints

    @classmethod
    def of(
        cls, wrong_before: ItemLists, tied: NDArray[np.integer], shared: ItemLists, first_query: int
    ) -> "_TiedMatches":
        """Of two `shared` matches with different scores, the worse has the other's tied items before it too."""
        wrong = wrong_before.items
        wrong = wrong if len(wrong) == len(shared.items) else wrong.take(shared.items)
        is_edge = np.empty(len(wrong) + 1, bool)
        np.not_equal(wrong[1:], wrong[:-1], out=is_edge[1:-1])
        is_edge[shared.starts] = True
        (edges,) = is_edge.nonzero()
        firsts = edges[:-1]
        matches = edges[1:] - firsts
        entries = shared.items[firsts]
        rows = shared.starts.searchsorted(firsts, "right") - 1
        hits_ahead = entries - wrong_before.starts[rows]
        return cls(first_query + rows, hits_ahead, hits_ahead + wrong[firsts], matches + tied[entries], matches)
