"""k-reciprocal re-ranking, with no matrix of all pairs.

The final distance is ``(1 - mix) (1 - t) + mix d``, where the Jaccard similarity t is 0 for nearly all pairs. It falls
as ``score + worth * t`` rises, with one *worth* for each query. So re-ranking *boosts* the scores of a few listed
items, and all the others keep their true scores, which the backends count and select from exactly.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.item_lists import TiedGroups, find, union
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.neighbourhoods import Marks, Neighbours, Weighted
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Matrix, Scores
from fastmetrics.primitives.run import Run
from fastmetrics.reid import pool_order
from fastmetrics.reid.matches import Matches
from fastmetrics.reid.options import KReciprocal, Options

SHARE_OF_NEIGHBOURS = 0.75
"""Of a call's time."""


def encode(
    backend: Backend,
    run: Run,
    method: KReciprocal,
    others: Ints,
    distances_of: Callable[[ItemLists], Floats],
    sides: tuple[Ints, Ints],
) -> Any:
    """The codes of both `sides`, which are rows of the pooled set. `others` has each row's nearest others."""
    nearest = np.column_stack([np.arange(len(others)), others])
    sets = backend.reciprocal_sets(nearest[:, : method.k1 + 1], min(method.half + 1, nearest.shape[1]), run)
    weights = np.exp(-distances_of(sets))
    weights /= np.bincount(sets.owners(), weights).repeat(sets.lengths)
    return backend.encode(Weighted(sets, weights), np.sort(nearest[:, : method.k2], axis=1), *sides, run)


def neighbours_needed(method: KReciprocal, pooled: int) -> int:
    return min(max(method.k1, method.k2 - 1), pooled - 1)


class Boosts(NamedTuple):
    rows: slice
    """Within the block that was asked about."""
    lists: ItemLists
    """Rising."""
    scores: Floats


class Reranked:
    """The neighbourhoods of one call's queries and gallery."""

    def __init__(
        self, backend: Backend, run: Run, scores: Embeddings, matches: Matches, options: Options, is_one_set: bool
    ) -> None:
        method = options.rerank
        assert method is not None
        self._backend = backend
        self._mix = method.mix
        self._metric = scores.metric
        pooled, query_rows, item_rows = _pooled(backend, run, scores, matches, is_one_set, options.ties == "average")
        count = pooled.shape[0]
        if k := neighbours_needed(method, count):
            found = backend.neighbours(pooled, k, run)
        else:  # one row alone
            found = Neighbours(np.zeros((1, 0), np.int64), np.zeros((1, 0)), np.zeros(1))
        largest = np.maximum(self._squared_distances(found.least), 0)
        largest[(largest == 0) | (not method.SCALES_DISTANCES)] = 1  # or all of that row's distances are 0

        def distances_of(lists: ItemLists) -> Floats:
            owners = lists.owners()
            squares = self._squared_distances(backend.score_items(pooled, lists, run.part(0)))
            return np.where(owners == lists.items, 0, np.maximum(squares, 0) / largest[owners])

        self._codes = encode(backend, run.part(0), method, found.items, distances_of, (query_rows, item_rows))
        self._largest = largest[query_rows]
        if self._metric == "cosine" and not method.SCALES_DISTANCES:  # 1 minus the cosine is half the squared distance
            self._largest *= 2
        item_of_row = np.full(count + 1, -1)
        item_of_row[item_rows] = np.arange(len(item_rows))
        self._near = item_of_row[found.items[query_rows]]
        self._ceilings = found.scores[query_rows].min(axis=1, initial=np.inf)
        """No item but those in `_near` has a higher true score."""
        self._peaks = found.scores[query_rows].max(axis=1, initial=-np.inf)
        """No item at all has a higher true score."""
        self.base: Scores = scores
        """The scores before any boost."""
        if self._mix:
            self._worths = (1 - self._mix) / self._mix * self._largest / (2 if self._metric == "cosine" else 1)
        else:
            self.base = Matrix(np.broadcast_to(np.float32(0), scores.shape), "")
            self._ceilings = np.zeros(len(query_rows))
            self._worths = np.ones(len(query_rows))

    def boosts(self, run: Run, block: Scores, rows: slice, pivots: ItemLists, of_pivots: Floats) -> Iterator[Boosts]:
        """For these `rows` of `base`, in parts: every boosted item that could reach a pivot, and the boosted pivots."""
        count = rows.stop - rows.start
        marks = self._marks(rows, pivots, of_pivots)
        most = run.host_memory // (3 * ranking.BYTES_PER_TARGET)
        first = 0
        while first < count:
            rest = slice(first, count)
            own = Marks(marks.lists.take_rows(rest), marks.gaps[marks.lists.entries(rest)])
            lists, similarities = self._backend.overlaps(
                self._codes, slice(rows.start + first, rows.stop), own, most, run
            )
            part = slice(first, first + len(lists.lengths))
            plain = self._backend.score_items(block.take_rows(part), lists, run.part(0))
            yield Boosts(part, lists, plain + self._worths[rows][part].repeat(lists.lengths) * similarities)
            first = part.stop

    def count_ahead(
        self, run: Run, block: Scores, rows: slice, targets: ItemLists, same_id: ItemLists, junk: Ints | None
    ) -> Ahead:
        """As `ranking.count_ahead` with the `same_id` items skipped, by the final distance."""
        plain = self._backend.score_items(block, targets, run.part(0))
        counts = np.empty((4, len(plain)), np.int64)
        for part, lists, boosted in self.boosts(run, block, rows, targets, plain):
            entries = targets.entries(part)
            own = targets.take_rows(part)
            places = find(lists, own)
            of_targets = np.where(places >= 0, np.append(boosted, 0)[places], plain[entries])
            is_rival = find(same_id.take_rows(part), lists) < 0
            rivals = lists.where(is_rival)
            share = run.part((part.stop - part.start) / block.shape[0])
            skipped = union(same_id.take_rows(part), rivals)
            peaks = self._peaks[rows][part]
            counts[0, entries] = entries.start + np.lexsort((own.items, -of_targets, own.owners()))
            counts[1:, entries] = _among_lists(own, of_targets, rivals, boosted[is_rival])
            counts[1:, entries] += self._among_plain(
                share, block.take_rows(part), own, of_targets, skipped, junk, peaks
            )
        return Ahead(*counts)

    def _among_plain(
        self,
        run: Run,
        block: Scores,
        targets: ItemLists,
        of_targets: Floats,
        skipped: ItemLists,
        junk: Ints | None,
        peaks: Floats,
    ) -> Ints:
        """The last three rows of an `Ahead`, by true scores. A row with all targets past its peak needs no pass."""
        if isinstance(block, Matrix):
            return np.array(self._backend.count_ahead(block, targets, of_targets, skipped, junk, run)[1:])
        counts = np.zeros((3, len(of_targets)), np.int64)
        owners = targets.owners()
        if len(reached := np.unique(owners[of_targets <= peaks[owners]])):
            entries = targets.entries_of(reached).items
            lists = targets.pick_rows(reached), of_targets[entries], skipped.pick_rows(reached)
            counts[:, entries] = self._backend.count_ahead(block.take_rows(reached), *lists, junk, run)[1:]
        return counts

    def final_distances(self, rows: slice, boosted: Floats) -> Floats:
        """Of rows x n boosted scores."""
        if not self._mix:
            return 1 - boosted
        return 1 - self._mix + self._mix * self._squared_distances(boosted) / self._largest[rows, None]

    def _squared_distances(self, scores: Floats) -> Floats:
        return 2 - 2 * scores if self._metric == "cosine" else -scores

    def _marks(self, rows: slice, pivots: ItemLists, of_pivots: Floats) -> Marks:
        """An item under the ceiling reaches a pivot only if its similarity makes up the gap. The near ones are kept."""
        owners = pivots.owners()
        ceilings = self._ceilings[rows][owners]
        rounding = 2.0**-50 * (np.abs(of_pivots) + np.abs(ceilings))
        with np.errstate(divide="ignore", over="ignore"):  # where a boost is worth nothing
            gaps = (of_pivots - ceilings - rounding - 1e-300) / self._worths[rows][owners]
        near_rows, places = np.nonzero(self._near[rows] >= 0)
        marks = ItemLists.grouping(np.concatenate([owners, near_rows]), len(pivots.lengths))
        items = np.concatenate([pivots.items, self._near[rows][near_rows, places]])
        return Marks(
            marks._replace(items=items[marks.items]), np.append(gaps, np.full(len(places), np.inf))[marks.items]
        )


def rerank(
    backend: Backend, run: Run, scores: Scores, matches: Matches, options: Options, is_one_set: bool
) -> tuple[Reranked, Run]:
    """With the run of the rest of the call."""
    assert isinstance(scores, Embeddings)
    reranked = Reranked(backend, run.part(SHARE_OF_NEIGHBOURS), scores, matches, options, is_one_set)
    return reranked, run.part(1 - SHARE_OF_NEIGHBOURS)


def _pooled(
    backend: Backend, run: Run, scores: Embeddings, matches: Matches, is_one_set: bool, shuffles: bool
) -> tuple[Embeddings, Ints, Ints]:
    """The queries and the gallery without its junk, and where each query and item is in that, or -1."""
    is_kept = matches.labels.of_items != REMOVED
    gallery = scores.items if is_kept.all() else scores.items[np.flatnonzero(is_kept)]
    queries = 0 if is_one_set else scores.shape[0]
    item_rows = np.where(is_kept, queries + np.cumsum(is_kept) - 1, -1)
    rows = gallery if is_one_set else arrays.joined([arrays.widened(scores.queries), arrays.widened(gallery)])
    query_rows = item_rows if is_one_set else np.arange(queries)
    if shuffles:
        order = pool_order.shuffled(rows, _pooled_labels(matches, is_kept, queries))
        rows = rows[order]
        places = np.append(np.argsort(order), -1)
        query_rows, item_rows = places[query_rows], places[item_rows]
    pooled = ranking.embeddings(backend, run.part(0), rows, rows, ("embeddings", "embeddings"), scores.metric)
    return pooled, query_rows, item_rows


def _pooled_labels(matches: Matches, is_kept: NDArray[np.bool_], queries: int) -> list[Ints]:
    """Each row's side, identity and other labels. A set without cameras has its rows' places as its first rule."""
    labels = matches.labels
    rules = labels.rules if matches.has_cameras or queries else labels.rules[1:]
    pairs = [(np.ones(queries, np.int64), np.zeros(len(is_kept), np.int64)), (labels.of_rows, labels.of_items)]
    pairs += [(rule.of_rows, rule.of_items) for rule in rules]
    return [np.append(of_queries[:queries], of_items[is_kept]) for of_queries, of_items in pairs]


def _among_lists(targets: ItemLists, of_targets: Floats, rivals: ItemLists, of_rivals: Floats) -> Ints:
    """The last three rows of an `Ahead`, among the listed rivals alone."""
    owners = np.concatenate([targets.owners(), rivals.owners()])
    scores = np.concatenate([of_targets, of_rivals])
    order = np.lexsort((np.concatenate([targets.items, rivals.items]), -scores, owners))
    owners = owners[order]
    groups = TiedGroups.of(owners, scores[order])
    is_rival = order >= len(of_targets)
    so_far = np.append(0, np.cumsum(is_rival))
    (places,) = np.nonzero(~is_rival)
    before_ties = so_far[groups.first[places]]
    better = before_ties - rivals.starts[owners[places]]
    return np.array([better, so_far[groups.stop[places]] - before_ties, so_far[places] - before_ties])
