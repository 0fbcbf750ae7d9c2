"""The scratch of each GPU: one pool, which is kept between calls since asking the driver for memory is slow."""

import weakref
from typing import Any

from fastmetrics.core import gpu

_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


class Pool:
    """torch keeps the memory that it has freed, and the driver counts that as used. It is ours if we need it."""

    def __init__(self, cupy: Any, number: int) -> None:
        self._cuda = cupy.cuda
        self.number = number
        self._blocks = cupy.cuda.MemoryPool()
        _pools.add(self)

    def allocate(self, size: int) -> Any:
        try:
            return self._blocks.malloc(size)
        except self._cuda.memory.OutOfMemoryError:
            if not (torch_cuda := gpu.torch_in_use()):
                raise
            torch_cuda.empty_cache()
            return self._blocks.malloc(size)

    def free_bytes(self, wanted: int) -> int:
        """No more than is `wanted`. The GPU must be the current one."""
        free = self._cuda.runtime.memGetInfo()[0] + self._blocks.total_bytes()
        if free < wanted and (torch_cuda := gpu.torch_in_use()):  # asking torch is slow
            free += torch_cuda.memory_reserved(self.number) - torch_cuda.memory_allocated(self.number)
        return min(free, wanted)

    def release(self) -> None:
        if self._blocks.total_bytes():
            with gpu.selected(self.number):
                self._blocks.free_all_blocks()


def release() -> None:
    for pool in list(_pools):
        pool.release()
