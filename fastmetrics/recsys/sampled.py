"""One test item among a few negatives: a given list, or the exact mean over all random draws.

Of m negatives that are drawn from n, the number ahead of the test item is hypergeometric (Krichene and Rendle 2020).
"""

from typing import NamedTuple

import numpy as np

from fastmetrics.core import digests
from fastmetrics.core.arrays import Floats, Ints, to_host
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.item_lists import pair_keys
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Matrix, Scores, order_for
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.ties import hypergeometric
from fastmetrics.recsys.candidates import Candidates
from fastmetrics.recsys.formulas import PerUser, values_of
from fastmetrics.recsys.interactions import Interactions, Judgements
from fastmetrics.recsys.options import Options
from fastmetrics.recsys.ties import Earned

BYTES_PER_CANDIDATE = 64


class _Places(NamedTuple):
    """Of the test items that can be ranked."""

    users: Ints
    ahead: Ahead
    negatives: Ints
    """How many each one meets, or how many it can be drawn with."""


def score_sampled(
    backend: Backend, run: Run, scores: Scores, items: int, given: Interactions, options: Options
) -> PerUser:
    test = given.test
    if (several := test.lists.lengths > 1).any():
        raise InputError(
            f"user {several.argmax()} has {test.lists.lengths[several.argmax()]:,} test items, counting rows from 0, "
            "but with `negatives` or `candidates`, each user may have only one"
        )
    if given.candidates is None:
        return _values(_among_all(backend, run, scores, items, given, options.negatives), test, options)
    places, keys = _among_listed(backend, run, scores, items, test, given.candidates, options)
    per_user = _values(places, test, options)
    return per_user._replace(keys=test.keys(options) + digests.mixed(keys))


def _among_all(backend: Backend, run: Run, scores: Scores, items: int, given: Interactions, drawn: int) -> _Places:
    parts = []
    for rows, block, share in ranking.blocks(
        backend, run, scores, 2 * ranking.BYTES_PER_SKIPPED * given.train.most_lengths
    ):
        split = given.split(rows)
        split = split._replace(test=split.test.where(split.test.lists.items < items))
        users, skipped = split.test.lists.owners(), split.test_and_train()
        others = items - skipped.lengths[users]
        if (too_few := others < drawn).any():
            raise InputError(
                f"`negatives` is {drawn:,}, but user {rows.start + users[too_few][0]} has only {others[too_few][0]:,} "
                "items that are in neither train nor test"
            )
        parts.append(
            [rows.start + users, *ranking.count_ahead(backend, share, block, split.test.lists, skipped), others]
        )
    return _joined(parts)


def _among_listed(
    backend: Backend, run: Run, scores: Scores, items: int, test: Judgements, candidates: Candidates, options: Options
) -> tuple[_Places, Ints]:
    """With a number for each user's list, whatever its order."""
    targets = test.lists.where(test.lists.items < items)
    lengths = candidates.most_lengths
    keys = np.zeros(len(lengths), np.int64)
    parts = []
    for rows, block, share in ranking.blocks(backend, run, scores, BYTES_PER_CANDIDATE * lengths):
        own, lists = targets.take_rows(rows), candidates.lists(rows)
        users = own.owners()
        if len(users) < len(own.lengths):
            block, own, lists = block.take_rows(users), ItemLists.one_each(own.items), lists.pick_rows(users)
        if isinstance(block, Embeddings) and options.ties != "index" and _is_table(lists):
            ahead, repeats = _count_in_table(backend, share, block, own.items, lists.items.reshape(len(users), -1))
        else:
            ahead, repeats = _count_in_lists(backend, share, block, own, lists)
        others = lists.lengths - repeats
        if (is_odd := (others == 0) | (candidates.must_hold_the_test & (repeats == 0))).any():
            fault = "no candidates" if others[is_odd][0] == 0 else "another test item in `candidates` than in the test"
            raise InputError(f"user {rows.start + users[is_odd][0]} has {fault}, counting rows from 0")
        listed, tested = (each if test.item_keys is None else test.item_keys[each] for each in (lists.items, own.items))
        keys[rows.start + users] = np.add.reduceat(listed, lists.starts[:-1]) - repeats * tested + (others << 40)
        parts.append([rows.start + users, *ahead, others])
    return _joined(parts), keys


def _is_table(lists: ItemLists) -> bool:
    lengths = lists.lengths
    return len(lengths) > 0 and 0 < lengths.min() == lengths.max()


def _count_in_table(backend: Backend, run: Run, scores: Embeddings, own: Ints, table: Ints) -> tuple[Ahead, Ints]:
    """`_count_in_lists` without most of the true scores. It does not tell which of the tied items come first."""
    better, tied = map(to_host, backend.count_candidates(scores, own, table, run))
    (suspects,) = tied.nonzero()
    repeats = np.zeros_like(tied)
    repeats[suspects] = np.count_nonzero(table[suspects] == own[suspects, None], axis=1)
    return Ahead(np.arange(len(own)), better, tied - repeats, np.zeros_like(tied)), repeats


def _count_in_lists(backend: Backend, run: Run, scores: Scores, own: ItemLists, lists: ItemLists) -> tuple[Ahead, Ints]:
    """Each row has one item of its `own`. With how often its list holds that item, which then does not count."""
    to_beat, listed = backend.score_items(scores, own, run.part(0)), backend.score_items(scores, lists, run)
    if isinstance(scores, Matrix) and np.isnan([to_beat.max(initial=0), listed.max(initial=0)]).any():
        raise scores.nan_error(int(np.append(own.owners()[np.isnan(to_beat)], lists.owners()[np.isnan(listed)]).min()))
    if _is_table(lists):
        listed, to_beat = listed.reshape(len(to_beat), -1), to_beat[:, None]
    else:
        to_beat = to_beat.repeat(lists.lengths)
    better = np.diff(np.flatnonzero(listed > to_beat).searchsorted(lists.starts))
    equals = lists.where((listed == to_beat).ravel())
    theirs = own.items.repeat(equals.lengths)
    repeats, before = (equals.where(compare(equals.items, theirs)).lengths for compare in (np.equal, np.less))
    return Ahead(np.arange(len(better)), better, equals.lengths - repeats, before), repeats


def _joined(parts: list[list[Ints]]) -> _Places:
    users, *ahead, negatives = map(np.concatenate, zip(np.zeros((6, 0), np.int64), *parts, strict=True))
    return _Places(users, Ahead(*ahead), negatives)


def _values(places: _Places, test: Judgements, options: Options) -> PerUser:
    users, ahead, negatives = places
    count = len(test.judged)
    grades = test.grades[test.lists.starts[users]]
    is_relevant = options.is_relevant(grades)
    spread = ahead.tied if options.ties == "average" else np.zeros_like(ahead.tied)
    hits, reciprocals, discounts = _means(ahead.before(order_for(options.ties)), spread, negatives, options)
    earned = Earned(*np.zeros((len(Earned._fields), len(options.k), count)))
    earned.hits[:, users] = earned.has_hit[:, users] = hits * is_relevant
    earned.precisions[:, users] = earned.reciprocal_rank[:, users] = reciprocals * is_relevant
    earned.gains[:, users] = discounts * options.gains(grades)
    tied = np.zeros(count, bool)
    tied[users] = (ahead.tied > 0) & (options.negatives is not None or ahead.better < options.k[-1])
    auc = np.where(options.auc & (test.relevant(options) > 0), 0, np.nan)
    auc[users] += 1 - (ahead.better + ahead.tied / 2) / negatives
    return values_of(earned, test, options, tied & test.scored(options), auc)


def _means(ahead: Ints, spread: Ints, negatives: Ints, options: Options) -> Floats:
    """(hit, 1 / rank, discount) x cutoffs x users, where any of `ahead` to ``ahead + spread`` negatives come first.

    A sum over those numbers is a difference of two sums to the end of the list. With a draw, the same holds for one
    more negative, and one more that is drawn, times n + 1 over m + 1.
    """
    drawn = options.negatives
    ranks = np.arange(1, min(options.k[-1], (drawn or negatives.max(initial=0)) + 1) + 2)
    by_rank = np.array([np.ones(len(ranks)), 1 / ranks, 1 / np.log2(ranks + 1)])
    values = by_rank[:, None] * (ranks <= np.minimum(options.k, len(ranks) - 1)[:, None])
    to_the_end = values[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def mean_of(table: Floats, first: Ints, sizes: Ints, more: int) -> Floats:
        """The last place of the `table` is 0, as are all later ones."""
        if drawn is None:
            return table.take(first, axis=-1, mode="clip")
        _, alike, kinds = np.unique(pair_keys(first, sizes), return_index=True, return_inverse=True)
        found = np.empty((*table.shape[:2], len(alike)))
        for part, counts, chances in hypergeometric(
            sizes[alike] + more, first[alike], np.full(len(alike), drawn + more)
        ):
            outcomes = table.take(counts[:, : len(ranks)].astype(np.int64), axis=-1, mode="clip")
            found[..., part] = (outcomes * chances[:, : len(ranks)]).cumsum(axis=-1)[..., -1]
        return found.take(kinds, axis=-1)

    means = mean_of(values, ahead, negatives, 0)
    (tied,) = spread.nonzero()
    first, places, sizes = ahead[tied], spread[tied] + 1, negatives[tied]
    sums = mean_of(to_the_end, first, sizes, 1) - mean_of(to_the_end, first + places, sizes, 1)
    means[..., tied] = np.clip(sums / places * (1 if drawn is None else (sizes + 1) / (drawn + 1)), 0, 1)
    return means
