"""Rank counts, for a block of rows and a tile of items at a time."""

import numpy as np

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.scores import order_keys
from fastmetrics.backends.cuda.tallies import Tally, Targets
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.matching import REMOVED
from fastmetrics.primitives.ranking import Ahead, ItemLists, Matrix, Scores, TrueScores, row_blocks
from fastmetrics.primitives.run import Run, spans

MAX_BLOCK_SORTED = 4096
"""One block sorts a row's targets, unless they are so many that the whole card should."""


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
    if not isinstance(scores, Matrix):
        scores = prepare(device, scores, run)
    most_rows = rows_at_once(device, scores, run)
    item_labels = device.xp.zeros(items, np.int64)
    if removed is not None:
        item_labels[device.upload(removed)] = REMOVED
    for block in spans(count, most_rows):
        for part in row_blocks((128 * targets.lengths + 8 * skipped.lengths + 16)[block], memory // 8):
            rows = slice(block.start + part.start, block.start + part.stop)
            entries = targets.entries(rows)
            step = run.part((rows.stop - rows.start) / count)
            own = scores.take_rows(rows), targets.take_rows(rows), target_scores[entries], skipped.take_rows(rows)
            ahead[0, entries], ahead[1:, entries] = _count_block(device, *own, item_labels, step)
            ahead[0, entries] += entries.start
    return Ahead(*ahead)


def rows_at_once(device: Device, scores: Scores, run: Run) -> int:
    if not isinstance(scores, Matrix):
        return screens.block_rows(device, scores, run)
    elements = MAX_TILE_ELEMENTS if device.in_place(scores.values) else min(MAX_TILE_ELEMENTS, device.memory(run) // 32)
    return elements // max(scores.shape[1], 1)


def _count_block(
    device: Device,
    scores: Scores,
    targets: ItemLists,
    target_scores: TrueScores,
    skipped: ItemLists,
    item_labels: Array,
    run: Run,
) -> tuple[Ints, Ints]:
    starts = device.upload(targets.starts)
    keys = order_keys(device, device.upload(target_scores))
    if isinstance(scores, Matrix) and scores.lower_is_better and not scores.has_wide_integers:
        keys -= 1  # a negated float has the key -k, and kernels invert entries' keys to -k - 1
    keys, items, order = _best_first(device, targets, starts, keys)
    listed = Targets(starts[:-1], starts[1:], keys, items, int(targets.lengths.max()))
    no_items_label = device.xp.ones(scores.shape[0], np.int64)
    tally = Tally(device, listed, no_items_label, item_labels, skipped)
    tally.count(scores, run)
    order, changes = tally.fetch(scores, order, tally.changes)
    sums = np.zeros((3, len(target_scores) + 1), np.int64)
    np.cumsum(changes.view(np.int64), axis=1, out=sums[:, 1:])
    return order, sums[:, 1:] - np.repeat(sums[:, targets.starts[:-1]], targets.lengths, axis=1)


def _best_first(device: Device, targets: ItemLists, starts: Array, keys: Array) -> tuple[Array, Array, Array]:
    """The targets' keys and items, and where they were listed."""
    xp = device.xp
    items = device.upload(targets.items)
    order = xp.arange(len(items), dtype=np.int64)
    longest = targets.lengths.max()
    if longest > MAX_BLOCK_SORTED:
        order = xp.lexsort(xp.stack([order, items, ~keys, device.upload(targets.owners())]))
        return keys[order], items[order], order
    if longest > 1:
        items = items.copy()  # where the card shares the host's memory, an upload is the caller's own array
        device.launch("order_targets", len(starts) - 1, starts=starts, keys=keys, items=items, order=order)
    return keys, items, order
