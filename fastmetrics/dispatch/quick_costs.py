"""About how many seconds each primitive takes in NumPy. The estimates choose a path, and never change a result."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.binning import Pairs
from fastmetrics.primitives.candidates import Draw
from fastmetrics.primitives.kernel_sums import Subsets
from fastmetrics.primitives.moments import Factor, Sums
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Scores
from fastmetrics.primitives.shapes import Lattice, Shape, lengths_of

CALL = 1e-4
ROW = 4e-5
"""A turn of a loop in Python, with a few calls of NumPy."""
DRAWN = 2e-6
SORTED = 8e-8
READ = 2e-8
TERM = 2e-9
"""Of a true score."""
PRODUCT = 1e-10
"""In BLAS."""
MOST_VALUES = 2**21
"""A larger array belongs to a large job, which would only lose time by starting in NumPy."""

ONLY_LOOK_AHEAD = {"laid_out", "prepare", "plan_matches", "direct_traces"}
"""These do no work in NumPy. They have the cost of what follows them, so that a large job gets the kernels' own."""


def of(primitive: str, arguments: tuple[Any, ...]) -> float:
    """Infinite for those that always run on the kernels.

    Those are ``pick`` and ``count_below``, whose input streams, and the steps of re-ranking, whose sums the reference
    adds in another order.
    """
    return CALL + _COSTS[primitive](*arguments) if primitive in _COSTS else math.inf


def _reading(values: Array, *_: Any) -> float:
    return READ * values.size if values.size <= MOST_VALUES else math.inf


def _ranking(scores: Scores, *_: Any) -> float:
    rows, items = scores.shape
    width = scores.width if isinstance(scores, Embeddings) else 0
    return rows * (ROW + items * (SORTED + TERM * width))


def _scoring_lists(scores: Scores, lists: ItemLists, *_: Any) -> float:
    return _scoring(scores, len(lists.items))


def _scoring_candidates(scores: Embeddings, true: Ints, wrong: Ints, *_: Any) -> float:
    return _scoring(scores, true.size + wrong.size)


def _scoring(scores: Scores, pairs: int) -> float:
    if isinstance(scores, Embeddings):
        return _reading(scores.items) + pairs * (READ + 3 * TERM * scores.width)
    return _reading(scores.values) + pairs * READ


def _drawing(draw: Draw, *_: Any) -> float:
    return len(draw.indices) * (ROW + DRAWN * draw.length + TERM * draw.items)


def _counting(pairs: Pairs, *_: Any) -> float:
    return _reading(pairs.pred) + READ * pairs.target.size


def _counting_columns(pairs: Pairs, *_: Any) -> float:
    return 2 * _counting(pairs) + 2 * ROW * pairs.target.shape[1]


def _separating(scores: Array, *_: Any) -> float:
    return 3 * SORTED * scores.size + 2 * ROW * scores.shape[1]


def _adding_samples(sums: Sums | None, samples: Array, *_: Any) -> float:
    width = samples.shape[1]
    return _reading(samples) + (PRODUCT * len(samples) + READ) * width**2


def _factoring(correlation: Floats, *_: Any) -> float:
    return len(correlation) * ROW + 3 * PRODUCT * len(correlation) ** 3


def _rooting(a: Factor, b: Factor, *_: Any) -> float:
    return 10 * PRODUCT * len(a.rows) * len(b.rows) * a.rows.shape[1]


def _summing_kernel(first: Subsets, second: Subsets | None, *_: Any) -> float:
    subsets, size = first.chosen.shape
    pairs = size * (second or first).chosen.shape[1]
    return subsets * (ROW + pairs * (READ + PRODUCT * first.rows.shape[1]))


def _measuring_surfaces(pairs: Sequence[tuple[Shape, Shape]], lattice: Lattice, *_: Any) -> float:
    cost = 0.0
    for pair in pairs:
        sides = [side.stop - side.start + 2 for side in lattice.box_of(*pair)]
        cost += 10 * ROW + READ * lattice.size / 10 + sum(sides) * (ROW / 2 + 2 * TERM * math.prod(sides))
    return cost


def _connecting(shape: Shape, lattice: Lattice, *_: Any) -> float:
    return READ * lattice.size / 10 + 2 * DRAWN * int(lengths_of(shape).sum())


_COSTS: dict[str, Callable[..., float]] = {
    **dict.fromkeys(("laid_out", "norms", "norms_and_products", "direct_traces", "find_runs"), _reading),
    **dict.fromkeys(("prepare", "plan_matches", "count_ahead", "top_k", "rank_labels"), _ranking),
    **dict.fromkeys(("sift", "count_inside", "neighbours"), _ranking),
    "score_items": _scoring_lists,
    "count_candidates": _scoring_candidates,
    "draw": _drawing,
    "rising_order": lambda values, *_: 2 * SORTED * len(values),
    "sorted_sides": lambda values, *_: SORTED * len(values),
    "count_distances": lambda queries, items, *_: queries.codes.shape[1] * (ROW + READ * items.codes.size),
    "weigh": lambda values, *_: 4 * ROW + 3 * SORTED * len(values),
    "summarise_rows": _reading,
    "surface_distances": _measuring_surfaces,
    "components": _connecting,
    "count_pairs": _counting,
    "count_columns": _counting_columns,
    "separate": _separating,
    "add_samples": _adding_samples,
    "cholesky": _factoring,
    "root_trace": _rooting,
    "sum_kernel": _summing_kernel,
}
