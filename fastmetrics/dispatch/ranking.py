"""What the ranking metrics share: checked scores going into the primitives, and ranks coming out."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array, ArrayLike, Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.dispatch import Backend
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Matrix, Metric, Scores, row_blocks
from fastmetrics.primitives.run import AS_GIVEN, Run

NoMatch = Literal["skip", "zero"]

MAX_NORM = 1e100
"""Keeps squares and products of norms, and their reciprocals, inside float64. No float32 vector comes near it."""
MAX_WIDTH = 2**20
BYTES_PER_TARGET = 192
"""Scratch for one (row, target) pair, from its list to its formula: what sizes a block of rows."""
BYTES_PER_SKIPPED = 32
"""Likewise for an item that a row leaves out."""
MATRIX_BLOCK_BYTES = 48 * 2**20
"""A matrix has nothing to prepare, so it loses nothing by blocks that stay in cache."""


def matrix(values: ArrayLike, name: str, axes: str, *, lower_is_better: bool = False) -> Matrix:
    return Matrix(arrays.numbers(values, name, axes=axes, tiled=True), name, lower_is_better)


def embeddings(
    backend: Backend,
    run: Run,
    queries: ArrayLike,
    items: ArrayLike,
    names: tuple[str, str],
    metric: Metric,
    item_bias: ArrayLike | None = None,
) -> Embeddings:
    """Check two sets of embeddings, called `names` in messages, and measure their norms."""
    checks.choice(metric, "metric", Metric)
    same = items is queries
    queries = arrays.numbers(queries, names[0], axes="rows x width", tiled=True)
    items = queries if same else arrays.numbers(items, names[1], axes="rows x width", tiled=True)
    if queries.shape[1] != items.shape[1]:
        raise InputError(
            f"{names[0]} has shape {queries.shape} and {names[1]} has {items.shape}; "
            "they need one embedding a row, of the same width"
        )
    checks.integer(queries.shape[1], f"the width of {names[0]}", least=1, most=MAX_WIDTH)
    queries = backend.laid_out(queries, run.part(0))
    items = queries if same else backend.laid_out(items, run.part(0))
    measured = item_norms = backend.norms(queries, run.part(0))
    products = None
    if not same:
        item_norms, products = backend.norms_and_products(items, queries, measured, metric, run.part(0))
    query_norms, *extremes = arrays.fetched(measured, *_extremes(item_norms))
    _require_usable(query_norms, _extremes(query_norms), queries, names[0], metric, AS_GIVEN)
    bias = None if item_bias is None else _checked_bias(item_bias, len(items))
    _require_usable(item_norms, extremes, items, names[1], metric, AS_GIVEN)
    return Embeddings(queries, items, metric, query_norms, item_norms, bias, products)


class RowBlock(NamedTuple):
    rows: slice
    scores: Any
    run: Run
    """With the block's share of the progress, and the memory that its lists leave."""


def blocks(backend: Backend, run: Run, scores: Scores, row_bytes: Ints) -> Iterator[RowBlock]:
    """Blocks of rows whose lists, of `row_bytes` for each row, fit in a third of the memory."""
    most = run.host_memory // 3
    if isinstance(scores, Matrix):
        most = min(most, MATRIX_BLOCK_BYTES)
    costs = row_bytes + BYTES_PER_TARGET
    run = run.reserving(min(int(costs.sum()), most))
    spans = list(row_blocks(costs, most))
    if isinstance(scores, Embeddings) and len(spans) > 1:
        scores = backend.prepare(scores, run.part(0))
    for rows in spans:
        yield RowBlock(rows, scores.take_rows(rows), run.part((rows.stop - rows.start) / len(costs)))


def count_ahead(
    backend: Backend,
    run: Run,
    scores: Scores,
    targets: ItemLists,
    skipped: ItemLists,
    removed: Ints | None = None,
) -> Ahead:
    """Score the `targets` and count what stands before them. List them in `skipped` too, to count wrong items only."""
    target_scores = backend.score_items(scores, targets, run.part(0))
    return backend.count_ahead(scores, targets, target_scores, skipped, removed, run)


def cumulative_share(ranks: Floats, length: int, total: int) -> Floats:
    """The CMC: for k from 1 to `length`, the number of `ranks` that are at most k, over `total`."""
    counts = np.bincount(ranks[ranks <= length].astype(np.int64), minlength=length + 1)
    return counts[1:].cumsum() / total


def checked_norms(
    backend: Backend, run: Run, rows: Array, name: str, metric: Metric = "dot", row_numbers: range | Ints = AS_GIVEN
) -> Floats:
    """The norms of rows that are fit to multiply. Messages call them by their `row_numbers`."""
    norms = arrays.to_host(backend.norms(rows, run.part(0)))
    _require_usable(norms, _extremes(norms), rows, name, metric, row_numbers)
    return norms


def _extremes(norms: Array) -> list[Any]:
    """The least and the largest, where the norms are. Both are NaN if any is."""
    if type(norms) is np.ndarray and len(norms):  # these take a fifth of the time of min and max on a few values
        return [norms[norms.argmin()], norms[norms.argmax()]]
    return [norms.min(), norms.max()] if len(norms) else [1.0, 1.0]


def _require_usable(
    norms: Array, extremes: list[Any], rows: Array, name: str, metric: Metric, row_numbers: range | Ints
) -> None:
    least = 1 / MAX_NORM if metric == "cosine" else 0
    if extremes[0] >= least and extremes[1] <= MAX_NORM:
        return
    norms = arrays.to_host(norms)
    first = int(((norms <= MAX_NORM) & (norms >= least)).argmin())
    row = row_numbers[first]
    values = arrays.to_host(rows[first])
    if not np.isfinite(values).all():
        culprit = "NaN" if np.isnan(values).any() else "infinity"
        raise InputError(f"{name} has {culprit} in row {row}; check the model's output for that row")
    if not values.any():
        raise InputError(f"{name} has a zero vector in row {row}, which has no cosine; remove or re-encode that row")
    raise InputError(f"row {row} of {name} has a norm outside {1 / MAX_NORM:g}..{MAX_NORM:g}; rescale the embeddings")


def _checked_bias(item_bias: ArrayLike, items: int) -> Floats:
    bias = arrays.to_host(arrays.numbers(item_bias, "item_bias", host=True))
    if bias.shape not in {(items,), (items, 1)}:
        raise InputError(f"item_bias must have one value for each of the {items:,} items, but has shape {bias.shape}")
    bias = np.ascontiguousarray(bias.reshape(items), np.float64)
    if not (usable := np.abs(bias) <= MAX_NORM).all():
        item = int(usable.argmin())
        culprit = "NaN" if np.isnan(bias[item]) else bias[item]
        raise InputError(f"item_bias is {culprit} for item {item}; it must be finite, and within {MAX_NORM:g} of 0")
    return bias
