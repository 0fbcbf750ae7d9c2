"""True scores of chosen pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device, warp_blocks
from fastmetrics.core.arrays import Array, BFloat16, to_host
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Metric, Scores, TrueScores
from fastmetrics.primitives.run import Run, spans

METRICS = {"dot": 0, "cosine": 1, "euclidean": 2}


def laid_out(device: Device, rows: Array, run: Run) -> Array:
    """Otherwise each pass uploads or converts its tiles."""
    if device.in_place(rows) or 2 * 8 * rows.size > device.memory(run) // 8:  # a conversion holds two copies
        return rows
    stored = device.stored(rows)
    if isinstance(rows, BFloat16):
        return BFloat16(stored.view(np.uint16))
    return stored.view(np.float16) if stored.dtype == np.uint16 else stored


def norms(device: Device, rows: Array, run: Run) -> Array:
    count, width = rows.shape
    out = device.xp.empty(count, np.float64)
    for span in streamed_spans(device, rows, run):
        own = span.stop - span.start
        device.launch("norms", warp_blocks(own), rows=device.stored(rows[span]), count=own, width=width, out=out[span])
        run.advance(own / count)
    return out


def streamed_spans(device: Device, rows: Array, run: Run) -> Iterator[slice]:
    """For one pass with a warp for each row."""
    most = MAX_TILE_ELEMENTS if device.in_place(rows) else device.memory(run) // (32 * max(rows.shape[1], 1))
    return spans(len(rows), most)


def norms_and_products(
    device: Device, items: Array, queries: Array, query_norms: Array, metric: Metric, run: Run
) -> tuple[Array, None]:
    return norms(device, items, run), None


def scorer_arguments(device: Device, scores: Embeddings) -> dict[str, Any]:
    """What a kernel's ``Scorer`` takes for a block of rows, but for the items."""
    item_norms = device.upload(scores.item_norms)
    return {
        "queries": in_float64(device, scores.queries),
        "query_norms": device.upload(scores.query_norms),
        "item_norms": item_norms,
        "bias": item_norms if scores.bias is None else device.upload(scores.bias),
        "has_bias": scores.bias is not None,
        "width": scores.width,
        "metric": METRICS[scores.metric],
    }


def score_items(device: Device, scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
    owners = lists.owners()
    if isinstance(scores, Matrix):
        return scores.true_scores(to_host(scores.values[owners, lists.items]))
    out = np.empty(len(owners))
    memory = device.memory(run) // 2
    pair_bytes = 64 + (0 if device.in_place(scores.items) else 32 * scores.width)
    for rows in spans(scores.shape[0], memory // (48 * (scores.width + 1))):
        entries = lists.entries(rows)
        scorer = scorer_arguments(device, scores.take_rows(rows))
        for pairs in spans(entries.stop, memory // pair_bytes, entries.start):
            items, places, numbers = device.gathered(scores.items, lists.items[pairs])
            part = device.xp.empty(len(numbers), np.float64)
            listed = {"rows": device.upload(owners[pairs] - rows.start), "places": places, "numbers": numbers}
            device.launch(
                "score_pairs", warp_blocks(len(part)), items=items, pairs=len(part), out=part, **scorer, **listed
            )
            out[pairs] = part.get()
    return out


def in_float64(device: Device, rows: Array) -> Array:
    out = device.xp.empty(rows.shape, np.float64)
    device.launch("widen_values", device.blocks_for(out.size), values=device.stored(rows), count=out.size, out=out)
    return out


def order_keys(device: Device, stored: Array) -> Array:
    """Integers in the order of these values, which flush-to-zero cannot disturb."""
    out = device.xp.empty(stored.size, np.int64)
    device.launch("order_keys", device.blocks_for(stored.size), values=stored, count=stored.size, out=out)
    return out
