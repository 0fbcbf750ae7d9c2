"""An ``argsort``: each value's leading bits and its place are packed into one integer, and those are sorted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cpu.runtime import tiles
from fastmetrics.backends.cpu.runtime.jit import kernel
from fastmetrics.backends.cpu.runtime.pool import run_tasks
from fastmetrics.backends.cpu.runtime.quicksort import sort_each
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.run import Run, spans

CHUNK = 2**18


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


@kernel
def _pack(words: Array, first: int, place_bits: int, out: Ints) -> None:
    """The bits of floats -> integers in their order, with -0.0 equal to 0.0, and with each one's place below."""
    for at in range(len(words)):
        word = np.int64(words[at]) << (64 - 8 * words.itemsize)
        size = word & (2**63 - 1)
        out[at] = (-size if word < 0 else size) >> place_bits << place_bits | (first + at)
