"""The best k items of each row, filtered on the running k-th score."""

from typing import Any

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.screening.zero_rows import start_best
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans


def top_k(device: Device, scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    items, values, chosen = start_best(scores, k, skipped)
    scores = prepare(device, scores, run)
    row_bytes = 16 * k + 8 * len(skipped.items) // max(len(items), 1)
    most_rows = min(screens.block_rows(device, scores, run), device.memory(run) // (4 * row_bytes))
    for span in spans(len(chosen), most_rows):
        rows = chosen[span]
        best = device.upload(items[rows]), device.upload(values[rows])
        _keep_best(device, scores.take_rows(rows), skipped.pick_rows(rows), *best, run.part(len(rows) / len(chosen)))
        items[rows], values[rows] = (side.get() for side in best)
    return items, values


def _keep_best(device: Device, scores: Embeddings, skipped: ItemLists, items: Array, values: Array, run: Run) -> None:
    rows, k = items.shape
    lists = {
        "rows": rows,
        "k": k,
        "skipped_starts": device.upload(skipped.starts),
        "skipped_items": device.upload(skipped.items),
        "best_scores": values,
        "best_items": items,
    }

    def launch(span: slice, arguments: dict[str, Any]) -> None:
        device.launch("keep_best", warp_blocks(rows), **arguments, **lists)

    screens.scan(device, scores, launch, run)
