"""Rank counts, for a block of rows and a tile of items at a time."""

from typing import Any

import numpy as np

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.scores import order_keys
from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.ranking import Ahead, ItemLists, Matrix, Scores, TrueScores, row_blocks
from fastmetrics.primitives.run import Run, spans

STRETCH = 8192
"""Columns for one block of threads."""
MAX_SHARED_TARGETS = 1024


def count_ahead(
    device: Device,
    scores: Scores,
    targets: ItemLists,
    target_scores: TrueScores,
    skipped: ItemLists,
    removed: Ints | None,
    run: Run,
) -> Ahead:
    ahead = np.zeros((4, len(target_scores)), np.int64)
    count, items = scores.shape
    memory = device.memory(run)
    if isinstance(scores, Matrix):
        most_rows = min(MAX_TILE_ELEMENTS, memory // (1 if device.in_place(scores.values) else 32)) // max(items, 1)
    else:
        scores = prepare(device, scores, run)
        most_rows = screens.block_rows(device, scores, run)
    is_removed = np.zeros(items, np.uint8)
    is_removed[[] if removed is None else removed] = 1
    for block in spans(count, most_rows):
        for part in row_blocks((128 * targets.lengths + 8 * skipped.lengths + 16)[block], memory // 4):
            rows = slice(block.start + part.start, block.start + part.stop)
            entries = targets.entries(rows)
            step = run.part((rows.stop - rows.start) / count)
            own = scores.take_rows(rows), targets.take_rows(rows), target_scores[entries], skipped.take_rows(rows)
            ahead[0, entries], ahead[1:, entries] = _count_block(device, *own, is_removed, step)
            ahead[0, entries] += entries.start
    return Ahead(*ahead)


def _count_block(
    device: Device,
    scores: Scores,
    targets: ItemLists,
    target_scores: TrueScores,
    skipped: ItemLists,
    is_removed: Any,
    run: Run,
) -> tuple[Ints, Ints]:
    xp = device.xp
    rows, items = scores.shape
    entries = len(target_scores)
    invert = isinstance(scores, Matrix) and scores.lower_is_better
    keys = order_keys(device, device.upload(target_scores))
    target_items = device.upload(targets.items)
    if isinstance(scores, Matrix) and invert and not scores.has_wide_integers:
        keys = keys - 1  # a negated float has the key -k, and kernels invert entries' keys to -k - 1
    order = device.upload(np.arange(entries))
    if targets.lengths.max() > 1:
        order = xp.lexsort(xp.stack([order, target_items, ~keys, device.upload(targets.owners())]))
    shared_targets = min(MAX_SHARED_TARGETS, int(targets.lengths.max()))
    changes = xp.zeros((3, entries), np.uint64)
    tally = {
        "stretch": STRETCH,
        "starts": device.upload(targets.starts),
        "target_keys": keys[order],
        "target_items": target_items[order],
        "entries": entries,
        "shared_targets": shared_targets,
        "skipped_starts": device.upload(skipped.starts),
        "skipped_items": device.upload(skipped.items),
        "changes": changes,
    }

    def count(kernel: str, span: slice, **arguments: Any) -> None:
        blocks = rows * -(-(span.stop - span.start) // STRETCH)
        device.launch(
            kernel, blocks, 12 * shared_targets, removed=device.upload(is_removed[span]), **tally, **arguments
        )

    if isinstance(scores, Matrix):
        first_nan_row = device.upload(np.array([rows], np.int64))
        for span in spans(items, items if rows > 1 else min(MAX_TILE_ELEMENTS, device.memory(run) // 32)):
            tile = device.stored(scores.values[:, span], exactly=True)
            place = {"columns": tile.shape[1], "first_item": span.start}
            count("count_matrix", span, tile=tile, invert=invert, first_nan_row=first_nan_row, **place)
        if (row := int(first_nan_row.get()[0])) < rows:
            raise scores.nan_error(row)
        run.advance(1)
    elif items:
        screens.scan(device, scores, lambda span, arguments: count("count_screened", span, **arguments), run)

    sums = np.zeros((3, entries + 1), np.int64)
    np.cumsum(changes.get().view(np.int64), axis=1, out=sums[:, 1:])
    return order.get(), sums[:, 1:] - np.repeat(sums[:, targets.starts[:-1]], targets.lengths, axis=1)
