"""Neighbourhoods, as dense square matrices."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.reference.scores import score_rows
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.neighbourhoods import Marks, Neighbours, Weighted
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run


def neighbours(scores: Embeddings, k: int, run: Run, farthest: bool = True) -> Neighbours:
    count = scores.shape[0]
    found = Neighbours(np.empty((count, k), np.int64), np.empty((count, k)), np.empty(count))
    for row, row_scores in enumerate(score_rows(scores)):
        others = np.delete(np.arange(count), row)
        ranked = others[np.argsort(-row_scores[others], kind="stable")]
        found.items[row] = ranked[:k]
        found.scores[row] = row_scores[ranked[:k]]
        found.least[row] = row_scores[ranked[-1]] if farthest else -np.inf
        run.advance(1 / count)
    return found


def reciprocal_sets(nearest: Ints, half: int, run: Run) -> ItemLists:
    whole_sets = _reciprocal(nearest)
    half_sets = _reciprocal(nearest[:, :half])
    expanded = whole_sets.copy()
    for row, member in zip(*whole_sets.nonzero(), strict=True):
        if 3 * np.count_nonzero(half_sets[member] & whole_sets[row]) > 2 * np.count_nonzero(half_sets[member]):
            expanded[row] |= half_sets[member]
    return ItemLists.of_lengths(expanded.sum(axis=1), expanded.nonzero()[1])


def _reciprocal(nearest: Ints) -> NDArray[np.bool_]:
    is_near = np.zeros((len(nearest), len(nearest)), bool)
    np.put_along_axis(is_near, nearest, True, axis=1)
    return is_near & is_near.T


def encode(weighted: Weighted, averaged: Ints, queries: Ints, items: Ints, run: Run) -> tuple[Floats, Floats]:
    dense = np.zeros((len(averaged), len(averaged)))
    dense[weighted.lists.owners(), weighted.lists.items] = weighted.weights
    codes = np.zeros(dense.shape)
    for rows in averaged.T:
        codes += dense[rows]
    codes /= averaged.shape[1]
    return codes[queries] * (queries >= 0)[:, None], codes[items] * (items >= 0)[:, None]


def overlaps(codes: tuple[Floats, Floats], queries: slice, marks: Marks | None, most: int, run: Run) -> Weighted:
    of_items = codes[1]
    of_queries = codes[0][queries][: max(1, most // max(len(of_items), 1))]
    shared = np.zeros((len(of_queries), len(of_items)))
    for row, code in enumerate(of_queries):
        for column in code.nonzero()[0]:
            shared[row] += np.minimum(code[column], of_items[:, column])
    similarity = shared / (2 - shared)
    is_listed = shared > 0
    return Weighted(ItemLists.of_lengths(is_listed.sum(axis=1), is_listed.nonzero()[1]), similarity[is_listed])
