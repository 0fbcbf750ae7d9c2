"""A GPU as the host code sees it: an array module, and a way to launch kernels."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastmetrics.backends.cuda import sessions
from fastmetrics.backends.cuda.pools import Pool
from fastmetrics.backends.cuda.signatures import Signature, signatures
from fastmetrics.core import gpu
from fastmetrics.core.arrays import Array, BFloat16, to_host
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
    identity: str
    """All that could change what a kernel does, but for our own source."""
    xp: Any
    pool: Pool
    launcher: Launcher
    times_transposed: Callable[[Array, Array, Array], Any]
    """``out = a @ b.T`` in the full precision of their type."""
    add_gram: Callable[[Array, Array], Any]
    """``out += a.T @ a``, in the upper triangle of `out` alone."""
    precisions: tuple[str, ...]
    """Of the screens that it can run, fastest first: "int8", "float32" and "float64"."""
    resident_blocks: int
    """Enough blocks to fill the device, for kernels that loop over their input."""

    def session(self, main_input: object = None) -> AbstractContextManager[None]:
        """Every other method must be called inside one."""
        return sessions.opened(self.xp, self.pool, main_input)

    def holds(self, array: Any) -> bool:
        """Whether an array is on this very device."""
        return isinstance(array, self.xp.ndarray) and array.device.id == self.pool.number

    def launch(self, kernel: str, blocks: int, shared_bytes: int = 0, /, **arguments: Any) -> None:
        signature = signatures()[kernel]
        expression, bound = signature.bind(self.xp.ndarray, arguments)
        if blocks:
            self.launcher(signature, expression, blocks, BLOCK, shared_bytes, bound)

    def blocks_for(self, threads: int) -> int:
        """For a kernel that loops."""
        return min(-(-threads // BLOCK), self.resident_blocks)

    def memory(self, run: Run) -> int:
        session = gpu.SESSION.get()
        assert session is not None
        return run.memory_limit or session.free_bytes(2 * DEFAULT_MEMORY) // 2

    def upload(self, array: Array, dtype: DTypeLike | None = None, *, streamed: bool = False) -> Array:
        """A contiguous array on this device, copied only if it has to be.

        CuPy holds a copy in pinned memory until the card has taken it. So tiles that are `streamed` are waited for:
        else the host could run ahead with all of them.
        """
        if self.holds(array):
            if (dtype is None or array.dtype == dtype) and array.flags.c_contiguous:
                return array
            return self.xp.ascontiguousarray(array, dtype)
        on_host = to_host(array)
        native = np.ascontiguousarray(on_host, dtype or on_host.dtype.newbyteorder("="))
        return self.xp.asarray(native, blocking=streamed)

    def keep(self, array: Array) -> Array:
        """A copy on this device that outlives the call."""
        uploaded = self.upload(array)
        with gpu.lasting():
            return uploaded.copy()

    def stored(self, tile: Array, *, exactly: bool = False) -> Array:
        """Numbers as a kernel's ``Real``, or `exactly` as its ``Entry``, which leaves 64-bit integers as they are."""
        if isinstance(tile, BFloat16):
            return self.upload(tile.bits, streamed=True).view(np.int16)
        if tile.dtype.kind == "f" or (exactly and tile.dtype.itemsize == 8):
            uploaded = self.upload(tile, streamed=True)
            return uploaded.view(np.uint16) if uploaded.dtype == np.float16 else uploaded
        return self.upload(tile, np.float32 if tile.dtype.itemsize <= 2 else np.float64, streamed=True)

    def in_place(self, array: Array) -> bool:
        """Whether `stored` takes the array without a copy."""
        held = array.bits if isinstance(array, BFloat16) else array
        return self.holds(held) and array.dtype.kind == "f" and held.flags.c_contiguous

    def gathered(self, rows: Array, chosen: Array) -> tuple[Array, Array, Array]:
        """A `stored` array that holds ``rows[chosen]``, where in it they are, and `chosen` on this device."""
        numbers = self.upload(chosen, np.int64)
        if self.in_place(rows):
            return self.stored(rows), numbers, numbers
        taken = rows[numbers if self.holds(rows) else to_host(chosen)]
        return self.stored(taken), self.xp.arange(len(numbers), dtype=np.int64), numbers


def warp_blocks(warps: int) -> int:
    """For a kernel with a warp for each piece of work."""
    return -(-warps * WARP // BLOCK)
