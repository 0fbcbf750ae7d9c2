"""The best k items of each row, filtered on the running k-th score."""

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.device import Device, warp_blocks
from fastmetrics.backends.screening.zero_rows import start_best
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run, spans


def top_k(device: Device, scores: Embeddings, k: int, skipped: ItemLists, run: Run) -> tuple[Ints, Floats]:
    items, values, chosen = start_best(scores, k, skipped)
    row_bytes = 16 * k + 8 * len(skipped.items) // max(len(items), 1)
    for span in spans(len(chosen), min(screens.block_rows(device, scores, run), device.memory(run) // (4 * row_bytes))):
        rows = chosen[span]
        own, best_items, best_scores = skipped.pick_rows(rows), device.upload(items[rows]), device.upload(values[rows])
        lists = {"skipped_starts": device.upload(own.starts), "skipped_items": device.upload(own.items)}
        lists |= {"rows": len(rows), "k": k, "best_scores": best_scores, "best_items": best_items}
        for _, arguments in screens.screened_tiles(device, scores.take_rows(rows), run.part(len(rows) / len(chosen))):
            device.launch("keep_best", warp_blocks(len(rows)), **arguments, **lists)
        items[rows], values[rows] = best_items.get(), best_scores.get()
    return items, values
