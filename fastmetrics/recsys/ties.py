"""Which users have a value that depends on the order of equal scores.

That is so when a group of equal scores starts within the largest k, and holds a test item together with an item that
is worth something else: one that is not in the test or, under a graded gain, has another grade.
"""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.dispatch import Backend
from fastmetrics.core.item_lists import TiedGroups, find
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run
from fastmetrics.recsys.interactions import Split
from fastmetrics.recsys.options import Options


def tied_users(
    users: int, owners: Ints, before: Ints, equal: Ints, grades: Floats, options: Options
) -> NDArray[np.bool_]:
    """From test items, by user and best first: how many items are strictly better, and as good, itself included."""
    near = np.flatnonzero((before < options.k[-1]) & (equal > 1))
    owners = owners[near]
    grades = grades[near]
    groups = TiedGroups.of(owners, before[near])
    matters = equal[near] > groups.sizes
    if options.gain != "binary":
        matters |= grades != grades[groups.first]
    return np.bincount(owners[matters], minlength=users) > 0


def tied_in_top(
    backend: Backend, run: Run, scores: Embeddings, split: Split, best: Ints, values: Floats, options: Options
) -> NDArray[np.bool_]:
    """From each user's `best` items and their `values`, which go one place past the largest k."""
    tied = np.zeros(len(best), bool)
    has_equals = (values[:, 1:] == values[:, :-1]) & (best[:, 1:] >= 0)
    if not len(rows := np.flatnonzero(has_equals.any(axis=1))):
        return tied
    tied[rows] = _among(backend, run, scores.take_rows(rows), split.pick_rows(rows), best[rows], values[rows], options)

    # If the list ends inside a group of test items, an item that equals them may lie beyond it.
    rows = np.flatnonzero(has_equals[:, -1] & ~tied)
    rows = rows[find(split.test.lists.pick_rows(rows), ItemLists.one_each(best[rows, -1])) >= 0]
    if len(rows):
        scores = scores.take_rows(rows)
        split = split.pick_rows(rows)
        others = backend.top_k(scores, best.shape[1], split.test_and_train(), run)
        tied[rows] = _among(backend, run, scores, split, *others, options)
    return tied


def _among(
    backend: Backend, run: Run, scores: Embeddings, split: Split, best: Ints, values: Floats, options: Options
) -> NDArray[np.bool_]:
    """`tied_users`, as far as the listed items and the test items show."""
    users, width = best.shape
    test = split.test.lists
    listed = ItemLists(np.arange(users + 1) * width, best.ravel()).where(best.ravel() >= 0)
    is_other = find(test, listed) < 0
    owners = np.concatenate([test.owners(), listed.owners()[is_other]])
    merged = np.concatenate([backend.score_items(scores, test, run), values[best >= 0][is_other]])
    order = np.lexsort((-merged, owners))
    owners = owners[order]
    groups = TiedGroups.of(owners, merged[order])
    before = groups.first - np.searchsorted(owners, owners)
    is_test = order < len(test.items)
    grades = split.test.grades[order[is_test]]
    return tied_users(users, owners[is_test], before[is_test], groups.sizes[is_test], grades, options)
