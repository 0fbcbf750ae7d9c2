"""The device's screens: cuBLAS products of `centring`'s unit vectors, with the terms that make scores of them.

What flush-to-zero loses is far below the bound, as y is of order 1.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.cuda import centring
from fastmetrics.backends.cuda.device import MAX_TILE_ELEMENTS, Device
from fastmetrics.backends.cuda.scores import METRICS, in_float64, item_terms
from fastmetrics.backends.screening import bounds, policy
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Room, Step
from fastmetrics.core.arrays import Array, Floats
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run, spans

MAX_BLOCK_ROWS = 8192
MOST_SETTLED = 1 / 64
"""The share of the pairs past which float64 products cost less than settling."""

Launch = Callable[[slice, dict[str, Any]], None]
"""Launches a kernel on a tile's items, given the arguments that every screened kernel starts with."""


class _Collector(NamedTuple):
    scores: Embeddings
    launch: Launch
    memory: int


class _Items(NamedTuple):
    """Some items, as a tile needs them on the device."""

    stored: Array
    moved: Array
    terms: Array
    addends: Array


def block_rows(device: Device, scores: Embeddings, run: Run) -> int:
    return max(1, min(MAX_BLOCK_ROWS, device.memory(run) // (96 * (scores.width + 4))))


def scan(device: Device, scores: Embeddings, launch: Launch, run: Run) -> None:
    """Take all items past a block of `block_rows` prepared rows. Half of the memory is for items and products."""
    rows, items = scores.shape
    centred = Centred.of(scores)
    memory = device.memory(run) // 2
    if "floats" not in centred.screens:
        room = Room(memory // 2 if centred.has_other_rows else 0)
        # With this variable set to 1, NVIDIA's libraries may take float32 products in TF32.
        dtypes = [np.float64] if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0" else [np.float32, np.float64]
        centred.screens["floats"] = [FloatScreen(device, scores, dtype, room) for dtype in dtypes], room
    screens, room = centred.screens["floats"]
    collector = _Collector(scores, launch, memory - min(room.claimed, memory // 2))
    for share in policy.scan(screens, collector, slice(0, items), policy.Patience(MOST_SETTLED * rows)):
        run.advance(share)


class FloatScreen:
    def __init__(self, device: Device, scores: Embeddings, dtype: Any, room: Room) -> None:
        self._device = device
        self._dtype = np.dtype(dtype)
        uploaded = 0 if device.in_place(scores.items) else 16 * scores.width
        self._item_bytes = self._dtype.itemsize * scores.width + uploaded + 64
        self._is_kept = room.claim(self._item_bytes * scores.shape[1])
        self._whole: _Items | None = None

    def scan(self, collector: _Collector, items: slice) -> Iterator[Step]:
        device = self._device
        scores = collector.scores
        rows = scores.shape[0]
        queries = Centred.of(scores).queries
        wide = in_float64(device, scores.queries)
        unit = centring.moved(device, wide, queries.factors, queries.frame, 1 / queries.radius, self._dtype)
        terms = np.column_stack([scores.query_norms, queries.spread, queries.offset, self.bound(scores)])
        common = {
            "queries": wide,
            "query_terms": device.upload(terms),
            "has_addends": queries.reach > 0,
            "width": scores.width,
            "metric": METRICS[scores.metric],
        }
        tile_items = collector.memory // (rows * self._dtype.itemsize + self._item_bytes)
        for span in spans(items.stop, min(tile_items, MAX_TILE_ELEMENTS // rows), items.start):
            settled = self._take_tile(collector, span, unit, common)
            is_finest = self._dtype == np.float64  # so nothing depends on the count, and it need not be waited for
            yield Step(span.stop - span.start, 0 if is_finest else int(settled.get()[0]))

    def bound(self, scores: Embeddings) -> Floats:
        """In the units of a score."""
        queries = Centred.of(scores).queries
        return (bounds.of_floats(scores.width, self._dtype, queries.gain) + queries.noise) * queries.scale

    def _take_tile(self, collector: _Collector, span: slice, unit: Array, common: dict[str, Any]) -> Array:
        xp = self._device.xp
        tile = self._items(collector.scores, span)
        products = xp.empty((len(unit), len(tile.moved)), self._dtype)
        settled = xp.zeros(1, np.uint64)
        self._device.times_transposed(unit, tile.moved, products)
        own = {"items": tile.stored, "item_terms": tile.terms, "addends": tile.addends, "columns": len(tile.moved)}
        collector.launch(span, {"products": products, "settled": settled, "first_item": span.start, **own, **common})
        return settled

    def _items(self, scores: Embeddings, span: slice) -> _Items:
        if not self._is_kept:
            return self._prepared(scores, span)
        if self._whole is None:
            self._whole = self._prepared(scores, slice(None))
        return _Items(*(part[span] for part in self._whole))

    def _prepared(self, scores: Embeddings, span: slice) -> _Items:
        device = self._device
        centred = Centred.of(scores)
        items = centred.items.take(span)
        stored = device.stored(scores.items[span])
        moved = centring.moved(device, stored, items.factors, items.frame, 1 / items.radius, self._dtype)
        addends = device.upload(items.addends * centred.queries.reach)
        return _Items(stored, moved, item_terms(device, scores, span), addends)
