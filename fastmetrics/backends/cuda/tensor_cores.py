"""The int8 screens: one slice for top k, and two for ranks. ``tensor_cores.cu`` has the layout of their codes."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.backends.cuda.centring import Mover
from fastmetrics.backends.cuda.device import BLOCK, WARP, Device, warp_blocks
from fastmetrics.backends.cuda.screens import Collector, Screen, addends_of, queries_tile, query_terms
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.core.arrays import Array
from fastmetrics.primitives.ranking import Embeddings

STEP, GROUP, CODE_TERMS = 32, 256, 4
LISTING_ROWS, SLICED_ROWS = 64, 32
"""Of one warp. Codes are padded to a multiple of the first."""
MAX_WIDTH = 2**15
"""Keeps a sum of products of codes below 2^30, and that of two slices' below 2^31."""
LEAST_SPARE_COLUMNS = 8
UNDERFLOW = 1e-20
"""Above all that it can lose, in lengths and in float32."""


class Codes(NamedTuple):
    words: Array
    terms: Array
    """``CODE_TERMS`` for each query, or for each group of items."""


class Encoder(NamedTuple):
    """For one side. The columns past its width each hold a row's extra times `extra_scale`."""

    device: Device
    mover: Mover
    steps: int
    slices: int
    group_rows: int
    extras: Array = None
    extra_scale: float = 0.0

    def __call__(self, tile: Tile) -> Codes:
        xp = self.device.xp
        padded_rows = tile.length + -tile.length % LISTING_ROWS
        words = xp.zeros(padded_rows * self.steps * self.slices * STEP // 4, np.int32)
        terms = xp.zeros((-(-tile.length // self.group_rows), CODE_TERMS), np.float64)
        arguments = self.mover.arguments | tile.arguments
        arguments |= {"extras": arguments["factors"] if self.extras is None else self.extras, "rows": tile.rows}
        arguments |= {"extra_scale": self.extra_scale, "steps": self.steps, "group_rows": self.group_rows}
        arguments |= {"rounding": bounds.CODES_ROUNDING, "terms": terms, "codes": words}
        for slices in (0, self.slices):
            self.device.launch("encode_rows", warp_blocks(tile.length), slices=slices, **arguments)
        return Codes(words, terms)


class _CodesScreen(Screen):
    _queries: Codes
    _encode_items: Encoder

    @staticmethod
    def suits(scores: Embeddings) -> bool:
        return scores.width <= MAX_WIDTH

    def _launch(self, kernel: str, items: Codes, warp_rows: int, shared_bytes: int, **arguments: Any) -> None:
        rows = len(self._queries.terms)
        blocks = -(-rows // (BLOCK // WARP * warp_rows)) * len(items.terms)
        arguments |= {"query_codes": self._queries.words, "query_code_terms": self._queries.terms, "rows": rows}
        arguments |= {"item_codes": items.words, "group_terms": items.terms, "steps": self._encode_items.steps}
        self._encode_items.device.launch(kernel, blocks, shared_bytes, **arguments)


class ListingScreen(_CodesScreen):
    """The addend of `centring` is shared among some more columns, so that y = U . V and no product need be stored."""

    def begin(self, collector: Collector) -> None:
        device = collector.device
        scores = collector.scores
        centred = Centred.of(scores)
        queries = centred.queries
        steps = -(-(scores.width + (LEAST_SPARE_COLUMNS if queries.reach else 0)) // STEP)
        of_queries = Encoder(device, Mover(device, queries, scores.width, collector.sign * queries.gain), steps, 1, 1)
        of_items = Encoder(device, Mover(device, centred.items, scores.width), steps, 1, GROUP)
        if queries.reach:
            spread = 1 / math.sqrt(steps * STEP - scores.width)
            # This makes the product of the two sides' lengths least.
            balance = float(np.clip(np.sqrt(queries.gain.mean() / (queries.mix.mean() + 1e-30)), 1e-6, 1e6))
            of_queries = of_queries._replace(
                extras=device.upload(collector.sign * queries.mix), extra_scale=spread * balance
            )
            of_items = of_items._replace(extras=device.upload(centred.items.addends), extra_scale=spread / balance)
        self._queries = of_queries(queries_tile(collector))
        self._encode_items = of_items
        self._terms = query_terms(collector, queries.scale, np.full(scores.shape[0], UNDERFLOW))

    def bytes_per_item(self, scores: Embeddings) -> int:
        return self._encode_items.steps * STEP

    def hand_over(self, collector: Any, tile: Tile) -> None:
        lifts_bytes = 4 * LISTING_ROWS * BLOCK // WARP
        arguments = collector.lists | tile.arguments | {"query_terms": self._terms}
        self._launch("list_codes", self._encode_items(tile), LISTING_ROWS, lifts_bytes, **arguments)
        collector.settle(tile, has_list=True)


class SlicedScreen(_CodesScreen):
    """One slice would leave too many pairs open for ranks. Two are about as fine as int16."""

    def begin(self, collector: Collector) -> None:
        device = collector.device
        scores = collector.scores
        centred = Centred.of(scores)
        steps = -(-scores.width // STEP)
        self._queries = Encoder(device, Mover(device, centred.queries, scores.width, collector.sign), steps, 2, 1)(
            queries_tile(collector)
        )
        self._encode_items = Encoder(device, Mover(device, centred.items, scores.width), steps, 2, GROUP)
        self._terms = query_terms(collector, centred.queries.spread, np.full(scores.shape[0], UNDERFLOW))

    def bytes_per_item(self, scores: Embeddings) -> int:
        return 2 * self._encode_items.steps * STEP + 4 * scores.shape[0]

    def hand_over(self, collector: Collector, tile: Tile) -> None:
        device = collector.device
        rows = collector.scores.shape[0]
        items = self._encode_items(tile)
        products = device.xp.empty((rows, tile.length), np.float32)
        self._launch("multiply_slices", items, SLICED_ROWS, 0, count=tile.length, products=products)
        terms = device.xp.empty(self._terms.shape, np.float64)
        device.launch(
            "bound_slices",
            device.blocks_for(rows),
            query_code_terms=self._queries.terms,
            group_terms=items.terms,
            groups=len(items.terms),
            rows=rows,
            query_terms=self._terms,
            out=terms,
        )
        collector.take(tile, {"products": products, "query_terms": terms, **addends_of(collector, tile)})
