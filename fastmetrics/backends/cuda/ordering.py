"""Pair counts of positives and negatives, for many columns at once. ``ordering.cu`` has the method."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cuda.binning import label_type
from fastmetrics.backends.cuda.device import BLOCK, WARP, Device
from fastmetrics.backends.cuda.ranks import MAX_BLOCK_SORTED
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.ordering import Separation, refilled
from fastmetrics.primitives.run import Run, spans

PART_LENGTH = 4096
SUMS = 5
LEAST_THREAD_ROWS = 8
BYTES_PER_SCORE, BYTES_PER_POSITIVE = 16, 40


def separate(device: Device, scores: Array, target: Array, run: Run) -> list[Separation]:
    samples, columns = scores.shape
    has_flags = target.ndim == 2
    score_bytes = BYTES_PER_SCORE + (BYTES_PER_POSITIVE if has_flags else 0)
    found = []
    for group in spans(columns, device.memory(run) // (score_bytes * max(samples, 1))):
        labels = target[:, group] if has_flags else target
        tile = _Columns.of(device, scores[:, group], device.upload(labels, label_type(labels)), group.start)
        found += _separations(device, tile)
        run.advance((group.stop - group.start) / columns)
    return found


def count_below(device: Device, positives: NDArray[Any], negatives: Iterable[NDArray[Any]], run: Run) -> Ints:
    def all_alike(scores: NDArray[Any], flag: int) -> _Columns:
        return _Columns.of(device, scores[:, None], device.xp.full((len(scores), 1), flag, np.uint8), 0)

    places = _Places.of(device, all_alike(positives, 1))
    buffer = np.empty(max(1, min(device.memory(run) // 64, run.host_memory // 48)), positives.dtype)
    total = 0
    for filled in refilled(negatives, buffer):
        places.add_negatives(device, all_alike(filled, 0))
        total += len(filled)
    reached, tied = places.counts.get().view(np.int64)
    last_equal = positives.searchsorted(positives, "right") - 1
    return np.stack([total - reached[::-1].cumsum()[::-1], tied[last_equal]])


class _Columns(NamedTuple):
    scores: Array
    walk: dict[str, Any]
    """What a kernel's ``Walk`` takes."""
    blocks: int

    @classmethod
    def of(cls, device: Device, scores: Array, target: Array, first_column: int) -> "_Columns":
        rows, columns = scores.shape
        ways = max(1, min(rows // LEAST_THREAD_ROWS, device.resident_blocks * BLOCK // columns))
        walk = {"target": target, "has_flags": target.ndim == 2, "first_column": first_column}
        walk |= {"rows": rows, "columns": columns, "ways": ways}
        return cls(device.stored(scores, exactly=True), walk, -(-ways * columns // BLOCK))


class _Places(NamedTuple):
    """Each column's positives, and the negatives that have been counted at them."""

    lengths: Ints
    starts: Array
    keys: Array
    counts: Array
    """2 x positives: ``reached`` and ``tied``."""

    @classmethod
    def of(cls, device: Device, tile: _Columns) -> "_Places":
        xp = device.xp
        columns, ways = tile.walk["columns"], tile.walk["ways"]
        counts = xp.empty(columns * ways, np.int64)
        device.launch("count_positives", tile.blocks, counts=counts, **tile.walk)
        ends = counts.cumsum()
        on_host = np.append(0, ends[ways - 1 :: ways].get())
        starts, lengths = device.upload(on_host), np.diff(on_host)
        keys = xp.empty(int(on_host[-1]), np.int64 if tile.scores.dtype.itemsize == 8 else np.int32)
        gathered = {"scores": tile.scores, "ends": ends, "key_words": keys.view(np.int32)}
        device.launch("gather_positives", tile.blocks, **gathered, **tile.walk)
        if lengths.max() <= MAX_BLOCK_SORTED:
            device.launch("sort_positives", columns, starts=starts, keys=keys)
        else:
            for first, stop in itertools.pairwise(on_host.tolist()):
                keys[first:stop].sort()
        return cls(lengths, starts, keys, xp.zeros((2, len(keys)), np.uint64))

    def add_negatives(self, device: Device, tile: _Columns) -> None:
        positives = {"starts": self.starts, "key_words": self.keys.view(np.int32)}
        counts = {"reached": self.counts[0], "tied": self.counts[1]}
        device.launch("place_negatives", tile.blocks, scores=tile.scores, **positives, **counts, **tile.walk)


def _separations(device: Device, tile: _Columns) -> list[Separation]:
    rows, columns = tile.scores.shape
    places = _Places.of(device, tile)
    places.add_negatives(device, tile)
    parts = -(-int(places.lengths.max()) // PART_LENGTH)
    sums = device.xp.empty((columns, parts * BLOCK // WARP, SUMS), np.float64)
    counted = {"reached_so_far": places.counts[0].cumsum(), "tied": places.counts[1]}
    sizes = {"rows": rows, "parts": parts, "part_length": PART_LENGTH}
    device.launch("sum_places", columns * parts, keys=places.keys, starts=places.starts, sums=sums, **counted, **sizes)
    of_warps = sums.get()
    pairs = of_warps[..., :2].astype(np.int64).sum(axis=1).tolist()
    terms = of_warps[..., 2:].sum(axis=1).tolist()
    return [
        Separation(positives, rows - positives, *own_pairs, *own_terms)
        for positives, own_pairs, own_terms in zip(places.lengths.tolist(), pairs, terms, strict=True)
    ]
