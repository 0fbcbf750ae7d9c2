"""Rank counts, for a block of rows and a tile of items at a time."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.cuda import screens
from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.scores import order_keys
from fastmetrics.backends.cuda.screens import STRETCH, Collector
from fastmetrics.backends.cuda.tensor_cores import GROUP, SlicedScreen
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.core.arrays import Array, Ints, fetched
from fastmetrics.primitives.ranking import Ahead, Embeddings, ItemLists, Matrix, Scores, TrueScores, row_blocks
from fastmetrics.primitives.run import Run, spans

SCREENS = {"int8": SlicedScreen, **screens.FLOATS}
MAX_SHARED_TARGETS = 1024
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
    if isinstance(scores, Matrix):
        most_rows = min(MAX_TILE_ELEMENTS, memory // (1 if device.in_place(scores.values) else 32)) // max(items, 1)
    else:
        scores = prepare(device, scores, run)
        most_rows = screens.block_rows(device, scores, run)
    is_removed = device.xp.zeros(items, np.uint8)
    if removed is not None:
        is_removed[device.upload(removed)] = 1
    for block in spans(count, most_rows):
        for part in row_blocks((128 * targets.lengths + 8 * skipped.lengths + 16)[block], memory // 8):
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
    is_removed: Array,
    run: Run,
) -> tuple[Ints, Ints]:
    entries = len(target_scores)
    starts = device.upload(targets.starts)
    keys = order_keys(device, device.upload(target_scores))
    if isinstance(scores, Matrix) and scores.lower_is_better and not scores.has_wide_integers:
        keys -= 1  # a negated float has the key -k, and kernels invert entries' keys to -k - 1
    keys, target_items, order = _best_first(device, targets, starts, keys)
    changes = device.xp.zeros((3, entries), np.uint64)
    tally = _Tally(
        device,
        is_removed,
        {
            "stretch": STRETCH,
            "starts": starts,
            "target_keys": keys,
            "target_items": target_items,
            "entries": entries,
            "shared_targets": min(MAX_SHARED_TARGETS, int(targets.lengths.max())),
            "skipped_starts": device.upload(skipped.starts),
            "skipped_items": device.upload(skipped.items),
            "changes": changes,
        },
    )
    if isinstance(scores, Matrix):
        order, changes, (nan_row,) = fetched(order, changes, _count_matrix(device, scores, tally, run))
        if nan_row < scores.shape[0]:
            raise scores.nan_error(int(nan_row))
    else:
        if scores.shape[1]:
            RankCounts(device, scores, tally, run).scan(SCREENS, 0, 0, run)
        order, changes = fetched(order, changes)
    sums = np.zeros((3, entries + 1), np.int64)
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


class _Tally(NamedTuple):
    """The counts of a block of rows."""

    device: Device
    is_removed: Array
    arguments: dict[str, Any]

    def launch(self, kernel: str, first: int, length: int, **more: Any) -> None:
        blocks = (len(self.arguments["starts"]) - 1) * -(-length // STRETCH)
        more |= {"first_item": first, "columns": length, "removed": self.is_removed[first : first + length]}
        self.device.launch(kernel, blocks, 12 * self.arguments["shared_targets"], **self.arguments, **more)


def _count_matrix(device: Device, matrix: Matrix, tally: _Tally, run: Run) -> Array:
    """Returns the first row with NaN, or the number of rows."""
    rows, items = matrix.shape
    nan_row = device.xp.full(1, rows, np.int64)
    for span in spans(items, items if rows > 1 else min(MAX_TILE_ELEMENTS, device.memory(run) // 32)):
        tile = device.stored(matrix.values[:, span], exactly=True)
        reading = {"tile": tile, "invert": matrix.lower_is_better, "first_nan_row": nan_row}
        tally.launch("count_matrix", span.start, tile.shape[1], **reading)
    run.advance(1)
    return nan_row


class RankCounts(Collector):
    def __init__(self, device: Device, scores: Embeddings, tally: _Tally, run: Run) -> None:
        super().__init__(device, scores, run)
        self.least_tile_items = max(GROUP, scores.shape[1] // 64)
        self._tally = tally

    def take(self, tile: Tile, products: dict[str, Any]) -> None:
        settling = self.scorer | {"items": tile.rows, "is_whole": tile.is_whole, "settled": self.settled}
        self._tally.launch("count_screened", tile.first, tile.length, **products, **settling)
