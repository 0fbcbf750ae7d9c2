"""A GPU as the host code sees it: an array module, and a way to launch kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.backends.cuda.signatures import Signature, signatures
from fastmetrics.core.arrays import Array, BFloat16, Ints, to_host
from fastmetrics.primitives.run import Run

BLOCK = 128
WARP = 32
DEFAULT_MEMORY = 2**30
MAX_TILE_ELEMENTS = 2**30

Launcher = Callable[[Signature, str, int, int, int, tuple[Any, ...]], None]
"""Takes a kernel, its instantiation, the blocks, the threads of a block, its shared bytes, and checked arguments."""


@dataclass(frozen=True)
class Device:
    """`cupy_device.py` makes the real one. The tests make one that runs the same kernels on the CPU."""

    name: str
    xp: Any
    launcher: Launcher
    holds: Callable[[Any], bool]
    """Whether an array is on this very device."""
    times_transposed: Callable[[Array, Array, Array], Any]
    """``out = a @ b.T`` in the full precision of their type."""
    keep: Callable[[Array], Array]
    """A copy that outlives the call, and so must not hold on to a block of its scratch."""
    session: Callable[[], AbstractContextManager[Any]]
    free_memory: Callable[[], int]
    resident_blocks: int
    """Enough blocks to fill the device, for kernels that loop over their input."""

    def launch(self, kernel: str, blocks: int, shared_bytes: int = 0, /, **arguments: Any) -> None:
        signature = signatures()[kernel]
        expression, bound = signature.bind(self.xp.ndarray, arguments)
        if blocks:
            self.launcher(signature, expression, blocks, BLOCK, shared_bytes, bound)

    def blocks_for(self, threads: int) -> int:
        """For a kernel that loops."""
        return min(-(-threads // BLOCK), self.resident_blocks)

    def memory(self, run: Run) -> int:
        return run.memory_limit or min(DEFAULT_MEMORY, self.free_memory() // 2)

    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        """A contiguous array on this device, copied only if it has to be."""
        if self.holds(array):
            return self.xp.ascontiguousarray(array, dtype)
        on_host = to_host(array)
        return self.xp.asarray(np.ascontiguousarray(on_host, dtype or on_host.dtype.newbyteorder("=")), blocking=True)

    def stored(self, tile: Array, *, exactly: bool = False) -> Array:
        """Numbers as a kernel's ``Real``, or `exactly` as its ``Entry``, which leaves 64-bit integers as they are."""
        if isinstance(tile, BFloat16):
            return self.upload(tile.bits).view(np.int16)
        if tile.dtype.kind == "f" or (exactly and tile.dtype.itemsize == 8):
            uploaded = self.upload(tile)
            return uploaded.view(np.uint16) if uploaded.dtype == np.float16 else uploaded
        return self.upload(tile, np.float32 if tile.dtype.itemsize <= 2 else np.float64)

    def in_place(self, array: Array) -> bool:
        """Whether `stored` takes the array without a copy."""
        held = array.bits if isinstance(array, BFloat16) else array
        return self.holds(held) and array.dtype.kind == "f" and held.flags.c_contiguous

    def gathered(self, rows: Array, chosen: Ints) -> tuple[Array, Array]:
        """A `stored` array that holds ``rows[chosen]``, and where in it they are."""
        if self.in_place(rows):
            return self.stored(rows), self.upload(chosen, np.int64)
        return self.stored(rows[chosen]), self.upload(np.arange(len(chosen)))


def warp_blocks(warps: int) -> int:
    """For a kernel with a warp for each piece of work."""
    return -(-warps * WARP // BLOCK)
