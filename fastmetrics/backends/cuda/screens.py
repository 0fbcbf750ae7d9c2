"""Tiles of cuBLAS products, with the terms that turn each into a score and a bound.

Queries are scaled to length 1, and a tile's items by their longest (under cosine, each by its own), so nothing
overflows. A sum of d products of such vectors is off by at most 1.1 (d + 4) u in any order, where u is the unit
roundoff; what flush-to-zero loses is far less. Float64 rounding, in the true score and in the expansion of a squared
distance, adds a multiple of the largest term.
"""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.scores import METRICS, item_terms, scaled, scaled_stored
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans

MAX_BLOCK_ROWS = 8192
MOST_SETTLED = 1 / 64
"""Past this share of a tile's pairs, the later tiles are screened in float64."""
LEAST_NORM = 1e-140
"""Far above the norms whose squares underflow."""


def block_rows(device: Device, scores: Embeddings, run: Run) -> int:
    return max(1, min(MAX_BLOCK_ROWS, device.memory(run) // (96 * (scores.queries.shape[1] + 4))))


def screened_tiles(device: Device, scores: Embeddings, run: Run) -> Iterator[tuple[slice, dict[str, Any]]]:
    """For a block of `block_rows`: each tile's items, and the arguments that every screened kernel starts with."""
    xp, (rows, count), width = device.xp, scores.shape, scores.queries.shape[1]
    # With this variable set to 1, NVIDIA's libraries may take float32 products in TF32.
    dtype: Any = np.dtype(np.float64 if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0" else np.float32)
    queries, lengths = scaled(device, scores.queries), np.maximum(scores.query_norms, LEAST_NORM)
    unit_queries, first = scaled_stored(device, queries, 1 / lengths, dtype), 0
    while first < count:
        item_bytes = (rows + width) * dtype.itemsize + 16 * width + 64
        span = next(spans(count, min(device.memory(run) // 2 // item_bytes, MAX_TILE_ELEMENTS // rows), first))
        tile, columns = scores.take_items(span), span.stop - span.start
        radius = max(float(tile.item_norms.max()), LEAST_NORM)
        items, factors = device.stored(tile.items), 1 / (tile.item_norms if scores.metric == "cosine" else radius)
        products, settled = xp.empty((rows, columns), dtype), xp.zeros(1, np.uint64)
        device.times_transposed(unit_queries, scaled_stored(device, items, factors, dtype), products)

        addends = np.zeros(columns) if tile.bias is None else tile.bias
        gain = np.ones(rows) if scores.metric == "cosine" else lengths * radius
        size, offset = gain + np.abs(addends).max(), np.zeros(rows)
        if scores.metric == "euclidean":
            gain, size, offset = 2 * gain, size + (lengths + radius) ** 2, -(scores.query_norms**2)
            addends = addends - tile.item_norms**2
        bound = 1.1 * (width + 4) * float(np.finfo(dtype).eps) / 2 * gain + (width + 16) * 2.0**-50 * size
        arguments = {
            "products": products,
            "queries": queries,
            "query_terms": device.upload(np.column_stack([scores.query_norms, gain, offset, bound])),
            "items": items,
            "item_terms": item_terms(device, scores, span),
            "addends": device.upload(addends),
            "has_addends": addends.any(),
            "width": width,
            "metric": METRICS[scores.metric],
            "settled": settled,
            "columns": columns,
            "first_item": first,
        }
        yield span, arguments
        arguments.clear()  # the next tile takes this one's memory
        del products, items
        if dtype == np.float32 and int(settled.get()[0]) > MOST_SETTLED * rows * columns:
            dtype = np.dtype(np.float64)
            unit_queries = scaled_stored(device, queries, 1 / lengths, dtype)
        first = span.stop
        run.advance(columns / count)
