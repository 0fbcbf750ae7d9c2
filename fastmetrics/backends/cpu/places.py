"""An ``argsort``: each value's leading bits and its place are packed into one integer, and those are sorted.

Weights follow their scores by that order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.quicksort import sort_each
from fastmetrics.backends.cpu.runtime.vectors import prefetch
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.run import Run, spans

CHUNK = 2**18
LOOK_AHEAD = 32


def rising_order(values: NDArray[Any], run: Run) -> Ints:
    """Where bits had to be dropped, a few neighbours may be swapped. A stable sort mends such an order quickly."""
    dtype = tiles.exact_type(values)
    if dtype.kind != "f":
        return np.argsort(values, kind="stable")
    place_bits = len(values).bit_length()
    order = np.empty(len(values), np.int64)
    chunks = list(spans(len(values), CHUNK))

    def pack(chunk: slice) -> None:
        _pack(tiles.readable(values[chunk], dtype).view(f"i{dtype.itemsize}"), chunk.start, place_bits, order[chunk])

    run_tasks(pack, chunks, run.part(0))
    sort_each([order], run)
    order &= 2**place_bits - 1
    if 8 * dtype.itemsize + place_bits <= 64:
        return order
    rising = values[order]
    return order if (rising[1:] >= rising[:-1]).all() else order[rising.argsort(kind="stable")]


def weigh(scores: NDArray[Any], signed: Floats, run: Run) -> tuple[float, float]:
    inner = run.part(0) if len(scores) > CHUNK else Run()
    values, order = tiles.readable(scores, tiles.exact_type(scores)), rising_order(scores, inner)
    weights = tiles.readable(signed, np.float64)
    rising, in_order = np.empty_like(values), order.view(np.float64)

    def gather(chunk: slice) -> None:
        _gather(order[chunk], values, weights, rising[chunk], in_order[chunk])

    run_tasks(gather, list(spans(len(order), CHUNK)), inner)
    return _walk_down(rising, in_order)


@kernel
def _gather(order: Ints, values: Array, weights: Floats, rising: Array, in_order: Floats) -> None:
    """`in_order` may be the memory of `order`, since each place is read before it is written."""
    for at in range(len(order)):
        coming = order[min(at + LOOK_AHEAD, len(order) - 1)]
        prefetch(values, coming)
        prefetch(weights, coming)
        place = np.uint64(order[at])
        rising[at] = values[place]
        in_order[at] = weights[place]


@kernel
def _walk_down(rising: Array, signed: Floats) -> tuple[float, float]:
    """A level's negatives lose to the positives above it, and to half of its own. Its positives share one precision."""
    true = false = true_above = false_above = lost = precisions = 0.0
    for at in range(len(rising) - 1, -1, -1):
        size = abs(signed[at])
        true += (size + signed[at]) / 2
        false += (size - signed[at]) / 2
        if at == 0 or rising[at - 1] != rising[at]:
            lost += false * (true_above + true / 2)
            true_above += true
            false_above += false
            precisions += true * (true_above / (true_above + false_above))
            true = false = 0.0
    return lost / (true_above * false_above), precisions / true_above


@kernel
def _pack(words: Array, first: int, place_bits: int, out: Ints) -> None:
    """The bits of floats -> integers in their order, with -0.0 equal to 0.0, and with each one's place below."""
    for at in range(len(words)):
        word = np.int64(words[at]) << (64 - 8 * words.itemsize)
        size = word & (2**63 - 1)
        out[at] = (-size if word < 0 else size) >> place_bits << place_bits | (first + at)
