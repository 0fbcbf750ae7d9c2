"""Query expansion: each embedding becomes a weighted mean of its neighbours."""

from functools import partial
from numbers import Real
from typing import Unpack

import numpy as np

from fastmetrics import dispatch
from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend, Execution, ranking
from fastmetrics.primitives.run import Run, spans
from fastmetrics.reid.options import MAX_NEIGHBOURS

BLOCK_ELEMENTS = 2**16
MAX_ALPHA = 100
USUAL_K = 10
USUAL_ALPHA = 3.0


@documented()
def expand_queries(
    query: ArrayLike,
    gallery: ArrayLike,
    *,
    k: int = USUAL_K,
    alpha: float = USUAL_ALPHA,
    **execution: Unpack[Execution],
) -> tuple[Floats, Floats]:
    """Replace each embedding by a weighted mean of its nearest, among the rows of both sides.

    Rows are first scaled to length 1, and a row is one of its own nearest. Leave junk out of the gallery first.

    Parameters
    ----------
    query, gallery : array
        One embedding a row.
    k : int, default 10
        Number of nearest rows.
    alpha : float, default 3
        Each neighbour is weighted by its cosine to this power.

    Returns
    -------
    query, gallery : numpy.ndarray
        They are float64 if an input needs that, and else float32.

    Examples
    --------
    >>> query, gallery = fm.reid.expand_queries([[1.0, 0.0]], [[0.6, 0.8], [-1.0, 0.0]], k=2, alpha=0)
    >>> query
    array([[0.8, 0.4]])
    """
    return expand(query, gallery, k, alpha, execution, of_units=True)


def expand(
    query: ArrayLike, gallery: ArrayLike, k: int, alpha: float, execution: Execution, of_units: bool
) -> tuple[Floats, Floats]:
    """`of_units` scales the rows to length 1 before their mean is taken."""
    k = checks.integer(k, "k", least=1, most=MAX_NEIGHBOURS)
    if not isinstance(alpha, Real) or not 0 <= alpha <= MAX_ALPHA:
        raise InputError(f"alpha must be a number from 0 to {MAX_ALPHA}, not {alpha!r}")
    work = partial(_expand, query, gallery, k, alpha, of_units)
    return dispatch.call("Expanding", query, work, execution)


def _expand(
    query: ArrayLike, gallery: ArrayLike, k: int, alpha: float, of_units: bool, backend: Backend, run: Run
) -> tuple[Floats, Floats]:
    sides = ranking.embeddings(backend, run, query, gallery, ("query", "gallery"), "cosine")
    rows = arrays.joined([arrays.widened(sides.queries), arrays.widened(sides.items)])
    pooled = ranking.embeddings(backend, run, rows, rows, ("embeddings", "embeddings"), "cosine")
    count = len(rows)
    nearest, cosines = np.arange(count)[:, None], np.ones((count, 1))
    if (others := min(k, count) - 1) > 0:
        found = backend.neighbours(pooled, others, run)
        nearest = np.column_stack([nearest, found.items])
        cosines = np.column_stack([cosines, found.scores])
    rows = arrays.to_host(rows)
    if alpha % 1 and cosines.min(initial=0) < 0:
        raise InputError(
            f"a negative cosine is among the {k} nearest, and has no power {alpha}; use a smaller k or a whole alpha"
        )
    weights = cosines ** float(alpha) / (pooled.query_norms[nearest] if of_units else 1) / nearest.shape[1]
    expanded = np.empty(rows.shape, np.result_type(rows.dtype, np.float32))
    for block in spans(count, BLOCK_ELEMENTS // rows.shape[1]):
        expanded[block] = sum(weights[block, at, None] * rows[nearest[block, at]] for at in range(nearest.shape[1]))
    return expanded[: sides.shape[0]], expanded[sides.shape[0] :]
