"""From the ranks of each query's matches to its AP and its other values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.primitives.ties import Groups
from fastmetrics.reid.options import Options

LONG_LIST = 1000
"""Matches of one query."""
PRECISIONS, PRECISIONS_WITHIN_R, WITHIN_R = range(3)
"""The sums over a query's R matches: of their precisions; and of those, and of 1, for the ones in the first R ranks."""


class PerQuery(NamedTuple):
    """One value a query, NaN without a match."""

    ap: Floats
    ap_at_r: Floats
    precision_at_r: Floats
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
            first_rank,
            last_rank,
            end_ties=np.zeros((queries, 2, 3), np.int64),
            same_id_counts=same_id_counts,
            match_counts=np.zeros(queries, np.int64),
            tied=np.zeros(queries, bool),
            shot_cmc=np.zeros(options.max_rank if options.single_gallery_shot else 0),
        )

    def record(self, options: Options, rows: slice, wrong_before: ItemLists, tied: Ints) -> None:
        """Score `rows`. Their matches come best first, each with the wrong items before it and those `tied` with it."""
        starts, wrong = wrong_before
        lengths = wrong_before.lengths
        is_trapezoid = options.ap == "trapezoid"
        shared = None
        if np.count_nonzero(tied):
            is_shared = tied != 0
            shared = _Entries.of(is_shared, starts)
            self.tied[rows] = shared.lengths > 0
        if shared is None or options.ties != "average":
            sums = _sums_of_sure(wrong_before, None, is_trapezoid)
        else:
            sums = _sums_of_sure(wrong_before, _Entries.of(~is_shared, starts), is_trapezoid)
            groups = _TiedMatches.of(wrong_before, tied, shared)
            sums += groups.sums(lengths, is_trapezoid)
            groups.note_ends(lengths, self.end_ties[rows])

        (matched,) = lengths.nonzero()
        counts = lengths[matched]
        firsts = starts[matched]
        queries = matched + rows.start
        self.ap[queries], self.ap_at_r[queries], self.precision_at_r[queries] = sums.take(matched, axis=1) / counts
        self.first_rank[queries] = wrong[firsts] + 1
        self.last_rank[queries] = wrong[firsts + counts - 1] + counts
        self.match_counts[rows] = lengths

    def ties_at(self, end: int) -> tuple[Ints, Groups]:
        """The queries whose first match (0) or last match (1) has an averaged tie, and its group."""
        (queries,) = self.end_ties[:, end, -1].nonzero()
        return queries, Groups(*self.end_ties[queries, end].T)


class _Entries(ItemLists):
    """Some of each row's matches, as their positions in the lists."""

    @classmethod
    def of(cls, is_chosen: NDArray[np.bool_], starts: Ints) -> "_Entries":
        (entries,) = is_chosen.nonzero()
        return cls(entries.searchsorted(starts), entries)


def _sums_of_sure(wrong_before: ItemLists, chosen: ItemLists | None, is_trapezoid: bool) -> Floats:
    """3 x rows, over the `chosen` matches, whose ranks are sure. None stands for all."""
    starts, wrong = wrong_before
    sums = np.zeros((3, len(starts) - 1))
    own = wrong_before if chosen is None else chosen
    if not len(own.items):
        return sums
    lengths = own.lengths
    (rows,) = lengths.nonzero()
    firsts = own.starts[rows]
    counts = lengths[rows]
    hits = np.arange(1.0, len(wrong) + 1) if chosen is None else chosen.items + 1.0
    hits -= starts[rows].astype(np.float64).repeat(counts)
    ranks = hits + (wrong if chosen is None else wrong.take(chosen.items))
    precisions = hits / ranks
    within = _count_within(ranks, firsts, counts, counts if chosen is None else wrong_before.lengths[rows])
    sums[WITHIN_R, rows] = within
    sums[PRECISIONS_WITHIN_R, rows] = _sums_of_first(precisions, firsts, within)
    if is_trapezoid:
        precisions = (precisions + np.divide(hits - 1, ranks - 1, out=np.ones(len(ranks)), where=ranks > 1)) / 2
    sums[PRECISIONS, rows] = np.add.reduceat(precisions, firsts)
    return sums


def _count_within(ranks: Floats, firsts: Ints, counts: Ints, deepest: Ints) -> Ints:
    """How many of each list's rising `ranks` are at most its `deepest`."""
    if len(ranks) <= LONG_LIST * len(counts):
        return np.add.reduceat(ranks <= deepest.repeat(counts), firsts, dtype=np.int64)
    lists = zip(firsts, counts, deepest, strict=True)  # a search spares reading them all
    return np.array([ranks[first : first + count].searchsorted(rank, "right") for first, count, rank in lists])


def _sums_of_first(values: Floats, firsts: Ints, counts: Ints) -> Floats:
    edges = firsts.repeat(2)
    edges[1::2] += counts
    if edges[-1] == len(values):
        edges = edges[:-1]
    return np.where(counts > 0, np.add.reduceat(values, edges)[::2], 0)


class _TiedMatches(NamedTuple):
    """The groups of equal scores that have both matches and wrong items."""

    groups: Groups
    rows: Ints
    hits_ahead: Ints

    @classmethod
    def of(cls, wrong_before: ItemLists, tied: Ints, shared: ItemLists) -> "_TiedMatches":
        """Of two `shared` matches with different scores, the worse has the other's tied items before it too."""
        wrong = wrong_before.items.take(shared.items)
        is_edge = np.empty(len(wrong) + 1, bool)
        np.not_equal(wrong[1:], wrong[:-1], out=is_edge[1:-1])
        is_edge[shared.starts] = True
        (edges,) = is_edge.nonzero()
        firsts = edges[:-1]
        matches = edges[1:] - firsts
        entries = shared.items[firsts]
        rows = shared.starts.searchsorted(firsts, "right") - 1
        hits_ahead = entries - wrong_before.starts[rows]
        return cls(Groups(hits_ahead + wrong[firsts], matches + tied[entries], matches), rows, hits_ahead)

    def sums(self, lengths: Ints, is_trapezoid: bool) -> Floats:
        """3 x rows."""
        groups, rows, hits_ahead = self
        places = np.array([groups.sizes, groups.places_within(lengths[rows])])
        precisions, precisions_within_r = groups.precision_sums(hits_ahead, places)
        if is_trapezoid:
            precisions = (precisions + groups.earlier_precision_sums(hits_ahead)) / 2
        terms = precisions, precisions_within_r, groups.share * places[1]
        return np.array([np.bincount(rows, each, len(lengths)) for each in terms])

    def note_ends(self, lengths: Ints, end_ties: Ints) -> None:
        groups, rows, hits_ahead = self
        table = np.array(groups).T
        for end, is_there in enumerate((hits_ahead == 0, hits_ahead + groups.relevant == lengths[rows])):
            end_ties[rows[is_there], end] = table[is_there]
