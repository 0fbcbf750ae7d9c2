"""The `Standings` of test items, for the users whose top-k lists have equal scores."""

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.dispatch import Backend, ranking
from fastmetrics.primitives.ranking import Embeddings, ItemLists, count_above
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.interactions import Split
from fastmetrics.recsys.ties import Standings


def standings_in_lists(
    backend: Backend, run: Run, scores: Embeddings, items: int, split: Split, values: Floats
) -> Standings:
    """`values` has the scores of each user's best items, which go one place past the largest k or take in all."""
    has_equals = (values[:, 1:] == values[:, :-1]) & (values[:, 1:] > -np.inf)
    users = np.flatnonzero(has_equals.any(axis=1))
    if not len(users):
        return Standings(users, users, users, np.zeros(0))
    test = split.test.pick_rows(users)
    test_scores = backend.score_items(scores.take_rows(users), test.lists, run)
    owners = users[test.lists.owners()]
    listed = np.flatnonzero(test_scores >= values[owners, -1])
    ahead = count_above(values, owners[listed], test_scores[listed], np.greater)
    order = np.argsort(owners[listed] * values.shape[1] + ahead, kind="stable")
    listed, ahead = listed[order], ahead[order]
    owners = owners[listed]
    equal = count_above(values, owners, test_scores[listed], np.greater_equal) - ahead

    # Where a list ends inside a test item's group, more of the group may lie beyond it.
    (cut_off,) = ((ahead + equal == values.shape[1]) & (equal > 1)).nonzero()
    if len(cut_off):
        rows, firsts, row_of = np.unique(owners[cut_off], return_index=True, return_inverse=True)
        members = test.lists.items[listed[cut_off[firsts]]]
        equal[cut_off] = _group_sizes(
            backend, run, scores.take_rows(rows), items, members, split.train.pick_rows(rows)
        )[row_of]
    return Standings(owners, ahead, equal, test.grades[listed])


def _group_sizes(backend: Backend, run: Run, scores: Embeddings, items: int, members: Ints, train: ItemLists) -> Ints:
    """For each row, how many items outside `train` have the score of its member."""
    sizes = items - train.lengths
    alive = np.delete(np.arange(len(sizes)), scores.dead_rows())
    if len(alive):
        lists = ItemLists.one_each(members[alive]), train.pick_rows(alive)
        sizes[alive] = ranking.count_ahead(backend, run, scores.take_rows(alive), *lists).tied
    return sizes
