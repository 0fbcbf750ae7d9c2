"""True scores of chosen pairs."""

import numpy as np

from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.core.arrays import Array, Floats, Ints, to_host
from fastmetrics.primitives.ranking import Embeddings, ItemLists, Matrix, Metric, Scores, TrueScores
from fastmetrics.primitives.run import Run, spans

METRICS = {"dot": 0, "cosine": 1, "euclidean": 2}


def laid_out(rows: Array, run: Run) -> Array:
    """Each tile is laid out as it goes to the device."""
    return rows


def norms(device: Device, rows: Array, run: Run) -> Floats:
    out = np.empty(len(rows))
    width = rows.shape[1]
    for span in spans(len(rows), device.memory(run) // (16 if device.in_place(rows) else 16 * (width + 1))):
        count = span.stop - span.start
        part = device.xp.empty(count, np.float64)
        device.launch("norms", warp_blocks(count), rows=device.stored(rows[span]), count=count, width=width, out=part)
        out[span] = part.get()
        run.advance(count / len(rows))
    return out


def norms_and_products(
    device: Device, items: Array, queries: Array, query_norms: Floats, metric: Metric, run: Run
) -> tuple[Floats, None]:
    return norms(device, items, run), None


def score_items(device: Device, scores: Scores, lists: ItemLists, run: Run) -> TrueScores:
    owners = lists.owners()
    if isinstance(scores, Matrix):
        return scores.true_scores(to_host(scores.values[owners, lists.items]))
    out = np.empty(len(owners))
    width = scores.queries.shape[1]
    memory = device.memory(run)
    pair_bytes = 96 + (0 if device.in_place(scores.items) else 32 * width)
    for rows in spans(scores.shape[0], memory // (48 * (width + 1))):
        entries = lists.entries(rows)
        block = scores.take_rows(rows)
        queries = in_float64(device, block.queries)
        query_norms = device.upload(block.query_norms)
        for pairs in spans(entries.stop, memory // pair_bytes, entries.start):
            chosen = lists.items[pairs]
            count = pairs.stop - pairs.start
            items, columns = device.gathered(scores.items, chosen)
            part = device.xp.empty(count, np.float64)
            device.launch(
                "score_pairs",
                warp_blocks(count),
                queries=queries,
                query_norms=query_norms,
                rows=device.upload(owners[pairs] - rows.start),
                items=items,
                columns=columns,
                item_terms=item_terms(device, scores, chosen),
                pairs=count,
                width=width,
                metric=METRICS[scores.metric],
                out=part,
            )
            out[pairs] = part.get()
    return out


def in_float64(device: Device, rows: Array) -> Array:
    out = device.xp.empty(rows.shape, np.float64)
    device.launch("widen_values", device.blocks_for(out.size), values=device.stored(rows), count=out.size, out=out)
    return out


def item_terms(device: Device, scores: Embeddings, chosen: slice | Ints) -> Array:
    """items x ``ITEM_TERMS``."""
    lengths = scores.item_norms[chosen]
    return device.upload(
        np.column_stack([lengths, np.zeros(len(lengths)) if scores.bias is None else scores.bias[chosen]])
    )


def order_keys(device: Device, stored: Array) -> Array:
    """Integers in the order of these values, which flush-to-zero cannot disturb."""
    out = device.xp.empty(stored.size, np.int64)
    device.launch("order_keys", device.blocks_for(stored.size), values=stored, count=stored.size, out=out)
    return out
