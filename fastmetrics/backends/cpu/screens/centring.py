"""The CPU's passes for `screening.centring`: measuring rows, and moving them."""

from functools import partial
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
from fastmetrics.backends.screening.centring import LEAST_RADIUS, Centred, CentredItems, Frame, centred
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.ranking import Embeddings
from fastmetrics.primitives.run import Run

SAFE_NORMS = (1e-15, 1e15)
"""Items between these can be multiplied in float32 as they are: nothing overflows, and little underflows."""


def prepare(scores: Embeddings, run: Run) -> Embeddings:
    return centred(scores, partial(_measure_rows, run.part(0)))


def padded_width(width: int) -> int:
    return tiles.round_up(width, LANES)


def write_queries(scores: Embeddings, out: NDArray[Any]) -> NDArray[Any]:
    """Put each A in a row of `out`, which has at least the padded width."""
    queries = Centred.of(scores).queries
    move_rows(scores.queries, slice(None), queries.factors, queries.frame, 1 / queries.radius, out)
    return out


class Items(NamedTuple):
    """A call's items in the order that its screens visit them."""

    rows: Array
    centred: CentredItems
    typical_mix: float
    """The share of the addend in the queries' y. It is 0 only if there are no addends."""
    has_products: bool
    """Whether there are `raw_products`, so that no other screen of their precision or less is needed."""
    order: Ints | None = None

    @classmethod
    def of(cls, scores: Embeddings) -> "Items":
        prepared = Centred.of(scores)
        typical_mix = float(prepared.queries.mix.mean()) + 1e-30 if prepared.queries.reach else 0.0
        # Items may have been cut since the products were made, and those that are left may all be tiny.
        has_products = scores.products is not None and prepared.items.radius >= SAFE_NORMS[0]
        return cls(scores.items, prepared.items, typical_mix, has_products)

    @property
    def width(self) -> int:
        return self.rows.shape[1]

    def at(self, positions: slice) -> Ints | slice:
        return positions if self.order is None else self.order[positions]

    def numbers(self, positions: slice) -> Ints:
        return np.arange(positions.start, positions.stop) if self.order is None else self.order[positions]

    def write(self, positions: slice, out: NDArray[Any]) -> NDArray[Any]:
        """Put B of each of these items in the first rows of `out`, and return those."""
        chosen = self.at(positions)
        scales = np.full(positions.stop - positions.start, 1 / self.centred.radius)
        move_rows(self.rows, chosen, self.centred.factors[chosen], self.centred.frame, scales, out)
        return out[: len(scales)]


def unit_rows(rows: Array, norms: Floats, step: int) -> NDArray[np.float32]:
    """The rows over their norms, padded with zeros to whole steps. A `step` is a multiple of `LANES`."""
    out = tiles.aligned((len(rows), tiles.round_up(rows.shape[1], step)), np.float32)
    factors = 1 / np.maximum(norms, LEAST_RADIUS)
    move_rows(rows, slice(None), factors, Frame.unmoved(out.shape[1]), np.ones(len(rows)), out)
    return out


def move_rows(
    rows: Array, chosen: Ints | slice, factors: Floats, frame: Frame, scales: Floats, out: NDArray[Any]
) -> None:
    _move(*tiles.gathered(rows, chosen), tiles.readable(factors, np.float64), frame, scales, out)


def _measure_rows(run: Run, rows: Array, factors: Floats, frame: Frame, other: Floats | None) -> Floats:
    measured = np.empty((2, len(rows)))

    def work(span: slice) -> None:
        tile = tiles.stored(rows[span])
        partner = frame.centre if other is None else other
        out = np.empty((2, len(tile)))
        _measure(tile, tiles.readable(factors[span], np.float64), frame, partner, other is None, out)
        measured[:, span] = out

    run_tasks(work, tiles.streaming_spans(rows.shape, run, copied=not tiles.in_place(rows)), run)
    return measured


@helper
def _centred(rows: Array, row: int, column: int, factor: float, centre: Floats) -> Any:
    width = rows.shape[1]
    values = load_up_to(rows, row * width + column, width - column, LANES)
    return convert(decode(values), np.float64) * splat(factor, LANES) - load(centre, column, LANES)


@helper
def moved(rows: Array, row: int, column: int, factor: float, frame: Frame) -> Any:
    """`LANES` columns of a row in its frame, as float64."""
    return _centred(rows, row, column, factor, frame.centre) * load(frame.weights, column, LANES)


@kernel
def _measure(rows: Array, factors: Floats, frame: Frame, other: Floats, square: bool, out: Floats) -> None:
    """rows x width -> 2 x rows: each centred row's weighted length, and its product with `other` or with itself."""
    for row in range(len(rows)):
        squares = products = splat(0.0, LANES)
        for column in range(0, rows.shape[1], LANES):
            row_part = _centred(rows, row, column, factors[row], frame.centre)
            weighted = row_part * load(frame.weights, column, LANES)
            squares = multiply_add(weighted, weighted, squares)
            products = multiply_add(row_part, row_part if square else load(other, column, LANES), products)
        out[0, row] = np.sqrt(total(squares))
        out[1, row] = total(products)


@kernel
def _move(rows: Array, chosen: Ints, factors: Floats, frame: Frame, scales: Floats, out: NDArray[Any]) -> None:
    """``out[i] = (rows[chosen[i]] * factors[i] - centre) * weights * scales[i]``, in float64 and rounded once."""
    for place in range(len(chosen)):
        prefetch_row(rows, chosen[min(place + 2 * LOOK_AHEAD, len(chosen) - 1)])
        scale = splat(scales[place], LANES)
        for column in range(0, rows.shape[1], LANES):
            scaled = moved(rows, chosen[place], column, factors[place], frame) * scale
            store(out, place * out.shape[1] + column, convert(scaled, out))
