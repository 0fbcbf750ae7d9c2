"""Embeddings of small integers, as hash codes are. Their float32 products are exact, so nothing needs settling."""

from collections.abc import Iterator

import numpy as np

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import spans

EXACT_BELOW = 2**24 - 1
"""float32 holds every integer up to here, and by Cauchy-Schwarz no partial sum is above the product of the norms."""
BYTES_PER_PAIR = 4


def begin_whole(*sides: Array) -> bool:
    return all(_is_whole(side[:1]) for side in sides)


def largest_product(scores: Embeddings) -> float:
    """A limit on the size of the dot products if they are exact in float32, and else infinity."""
    if not begin_whole(scores.queries, scores.items):
        return np.inf
    largest = max(scores.query_norms.max(), 1) * max(scores.item_norms.max(), 1)
    return largest if largest < EXACT_BELOW and _is_whole(scores.queries) and _is_whole(scores.items) else np.inf


def true_chunks(everything: Embeddings, block: slice, chunk_rows: int) -> Iterator[tuple[slice, Floats]]:
    """The true scores of a block of rows, a chunk at a time. The next chunk overwrites the last."""
    scores = everything.take_rows(block)
    rows, items = scores.shape
    queries = tiles.readable(scores.queries, np.float32)
    products = np.empty((rows, items), np.float32)
    for span in spans(items, tiles.MAX_COPY_ELEMENTS // scores.width):
        np.matmul(queries, tiles.readable(scores.items[span], np.float32).T, out=products[:, span])
    is_distance = scores.metric == "euclidean"
    if is_distance:
        of_rows, of_items = np.rint(scores.query_norms**2), np.rint(scores.item_norms**2)
    else:
        of_rows, of_items = scores.query_norms, scores.item_norms
    out = np.empty((chunk_rows, items))
    for chunk in spans(rows, chunk_rows):
        true_scores = out[: chunk.stop - chunk.start]
        _finish(products[chunk], of_rows[chunk], of_items, is_distance, scores.metric == "cosine", true_scores)
        yield chunk, true_scores if scores.bias is None else true_scores + scores.bias


def _is_whole(rows: Array) -> bool:
    return rows.dtype.kind != "f" or all(np.array_equal(tile, np.rint(tile)) for tile in arrays.tiles(rows))


@kernel
def _finish(products: Array, of_rows: Floats, of_items: Floats, distance: bool, cosine: bool, out: Floats) -> None:
    """rows x items exact dot products -> true scores, given both sides' norms or, for a distance, their squares."""
    for row in range(len(out)):
        for item in range(out.shape[1]):
            product = np.float64(products[row, item])
            if distance:
                out[row, item] = 2 * product - of_rows[row] - of_items[item]
            else:
                out[row, item] = product / (of_rows[row] * of_items[item]) if cosine else product
