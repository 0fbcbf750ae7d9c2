"""Every metric as a product of vectors no longer than 1, which is what a screen can bound.

With a = query and b = item (each divided by its norm under cosine), a true score is

    offset[row] + scale[row] * y,      y = gain[row] * (A . B) + mix[row] * addend[item]

where A is a minus the queries' centre and B is b minus the items' centre, their columns weighted in opposite
directions and both scaled into the unit ball; ``gain + mix = 1`` and ``|addend| <= 1``. The addend carries the bias,
the squared norm of a distance, and the queries' centre times B. Nothing overflows, whatever the norms. A common
direction, as untrained networks have, or one huge factor costs no precision. Centres and weights are estimated from
a sample: any choice is right, and a good one is fast.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.runtime.jit import helper, kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.vectors import (
    convert,
    decode,
    load,
    load_up_to,
    multiply_add,
    splat,
    store,
    total,
)
from fastmetrics.backends.cpu.scores import LOOK_AHEAD, prefetch_row
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

SAMPLE_ROWS, SAMPLE_ELEMENTS = 63, 2**17
LEAST_RADIUS = 1e-140
"""Far above the lengths whose squares underflow, and its square is far above float64's own underflow."""


class Frame(NamedTuple):
    """How one side's rows are moved. Both are padded with zeros to whole vectors."""

    centre: Floats
    weights: Floats
    """Powers of two, so they round nothing."""


@helper
def _centred(rows: Array, row: int, column: int, factor: float, centre: Floats) -> Any:
    width = rows.shape[1]
    values = load_up_to(rows, row * width + column, width - column, LANES)
    return convert(decode(values), np.float64) * splat(factor, LANES) - load(centre, column, LANES)


@kernel
def _measure(rows: Array, factors: Floats, frame: Frame, other: Floats, square: bool, out: Floats) -> None:
    """rows x width -> 2 x rows: each centred row's weighted length, and its product with `other` or with itself."""
    for row in range(len(rows)):
        squares = products = splat(0.0, LANES)
        for column in range(0, rows.shape[1], LANES):
            centred = _centred(rows, row, column, factors[row], frame.centre)
            weighted = centred * load(frame.weights, column, LANES)
            squares = multiply_add(weighted, weighted, squares)
            products = multiply_add(centred, centred if square else load(other, column, LANES), products)
        out[0, row], out[1, row] = np.sqrt(total(squares)), total(products)


@kernel
def move(rows: Array, chosen: Ints, factors: Floats, frame: Frame, scales: Floats, out: NDArray[Any]) -> None:
    """``out[i] = (rows[chosen[i]] * factors[i] - centre) * weights * scales[i]``, in float64 and rounded once."""
    for place in range(len(chosen)):
        prefetch_row(rows, chosen[min(place + 2 * LOOK_AHEAD, len(chosen) - 1)])
        scale = splat(scales[place], LANES)
        for column in range(0, rows.shape[1], LANES):
            centred = _centred(rows, chosen[place], column, factors[place], frame.centre)
            store(
                out, place * out.shape[1] + column, convert(centred * load(frame.weights, column, LANES) * scale, out)
            )


@dataclass(frozen=True)
class CentredQueries:
    """A block of rows in the terms of the module's formula. Each array has one value a row."""

    scores: Embeddings
    frame: Frame
    radius: Floats
    offset: Floats
    scale: Floats
    gain: Floats
    mix: Floats
    noise: Floats
    """A bound on what float64 rounding, here and in the true score, adds to the error of y."""

    def write(self, out: NDArray[Any]) -> NDArray[Any]:
        """Put each A in a row of `out`, which is at least as wide as the frame."""
        scores = self.scores
        chosen = tiles.readable(np.arange(len(self.radius)), np.int64)
        factors = _factors(scores, scores.query_norms)
        move(tiles.stored(scores.queries), chosen, factors, self.frame, 1 / self.radius, out)
        return out


class Centred:
    """The items of one call in the terms of the module's formula."""

    def __init__(self, scores: Embeddings, run: Run) -> None:
        self.scores, self.width = scores, scores.items.shape[1]
        self.padded_width = tiles.round_up(self.width, LANES)
        self._distance = scores.metric == "euclidean"
        self._query_frame, self._item_frame = _frames(scores, self.padded_width)
        self.lengths, self.addends = measured = np.empty((2, len(scores.items)))

        def work(span: slice) -> None:
            factors, out = _factors(scores, scores.item_norms[span]), np.empty((2, span.stop - span.start))
            rows = tiles.stored(scores.items[span])
            _measure(rows, factors, self._item_frame, self._query_frame.centre, self._distance, out)
            measured[:, span] = out

        run_tasks(work, tiles.streaming_spans(scores.items.shape, run, copied=not tiles.in_place(scores.items)), run)
        self._radius = float(_padded(self.lengths.max()))
        self.lengths /= self._radius
        # What float64 rounding is relative to: distances are summed from differences, products from whole rows.
        if self._distance:
            self._item_size = float(np.sqrt(self.addends.max()))
            np.negative(self.addends, out=self.addends)
        else:
            longest = 1.0 if scores.metric == "cosine" else scores.item_norms.max()
            self._item_size = float(_padded(longest + np.linalg.norm(self._item_frame.centre)))
        self._bias_size = 0.0
        if scores.bias is not None:
            self.addends += scores.bias
            self._bias_size = float(np.abs(scores.bias).max())
        least, most = float(self.addends.min()), float(self.addends.max())
        self._middle = least if least == most else float(self.addends.mean())
        self.reach = max(most - self._middle, self._middle - least)
        """The largest addend before scaling; 0 if there are none."""
        self.addends -= self._middle
        self.addends /= self.reach or 1.0

    def write_items(self, chosen: Ints, out: NDArray[Any]) -> NDArray[Any]:
        """Put B of each chosen item in the first rows of `out`, and return those."""
        factors = _factors(self.scores, self.scores.item_norms[chosen])
        scales = np.full(len(chosen), 1 / self._radius)
        move(*tiles.gathered(self.scores.items, chosen), factors, self._item_frame, scales, out)
        return out[: len(chosen)]

    def queries(self, rows: slice | Ints) -> CentredQueries:
        scores, frame, item_centre = self.scores.take_rows(rows), self._query_frame, self._item_frame.centre
        lengths, products = measured = np.empty((2, len(scores.queries)))
        factors = _factors(scores, scores.query_norms)
        _measure(tiles.stored(scores.queries), factors, frame, item_centre, self._distance, measured)
        radius = _padded(lengths)
        if self._distance:
            offset, spread = -products, 2 * radius * self._radius
            size = (np.sqrt(products) + self._item_size) ** 2
        else:
            offset, spread = products + frame.centre @ item_centre, radius * self._radius
            size = _padded(scores.query_norms * factors + np.linalg.norm(frame.centre)) * self._item_size
        scale = spread + self.reach
        with np.errstate(over="ignore"):
            noise = (self.width + 16) * 2.0**-50 * (size + self._bias_size) / scale
        gain, mix = spread / scale, self.reach / scale
        return CentredQueries(scores, frame, radius, offset + self._middle, scale, gain, mix, noise)


def _factors(scores: Embeddings, norms: Floats) -> Floats:
    return 1 / norms if scores.metric == "cosine" else np.ones(len(norms))


def _padded(length: Any) -> Any:
    """No less than the exact length that this one was rounded from."""
    return np.maximum(length, LEAST_RADIUS) * (1 + 1e-9)


def _frames(scores: Embeddings, padded_width: int) -> tuple[Frame, Frame]:
    queries, items = (
        _sample(scores, scores.queries, scores.query_norms),
        _sample(scores, scores.items, scores.item_norms),
    )
    item_centre = _common_part(items)
    query_centre = item_centre if scores.metric == "euclidean" else _common_part(queries)
    # Giving a column the same share of both sides' energy makes the product of their lengths least.
    balance = (_log_energy(items - item_centre) - _log_energy(queries - query_centre)) / 4
    weights = np.exp2(np.rint(np.clip(balance - np.median(balance), -20, 20)))
    frames = np.zeros((4, padded_width))
    frames[:, : len(weights)] = query_centre, weights, item_centre, 1 / weights
    return Frame(frames[0], frames[1]), Frame(frames[2], frames[3])


def _sample(scores: Embeddings, rows: Array, norms: Floats) -> Floats:
    step = -(-len(rows) // max(1, min(SAMPLE_ROWS, SAMPLE_ELEMENTS // rows.shape[1])))
    return np.asarray(rows[::step], np.float64) * _factors(scores, norms[::step])[:, None]


def _common_part(sample: Floats) -> Floats:
    """The median row if removing it shortens most rows by much, else zero, which needs no addend."""
    middle = len(sample) // 2
    centre = np.sort(sample, axis=0)[middle]
    moved = sample - centre
    shortened = np.count_nonzero(np.vecdot(moved, moved) < 0.6 * np.vecdot(sample, sample))
    return centre if shortened > middle else np.zeros_like(centre)


def _log_energy(sample: Floats) -> Floats:
    energy = np.square(sample).mean(axis=0)
    return np.log2(energy + 0.1 * np.median(energy) + 1e-300)  # a column may be empty in the sample alone
