"""The scratch of each GPU: one pool, which is kept between calls since asking the driver for memory is slow."""

from typing import Any

from fastmetrics.core import gpu

_pools: dict[int, "Pool"] = {}


class Pool:
    """torch keeps the memory that it has freed, and the driver counts that as used. It is ours if we need it."""

    def __init__(self, cupy: Any, number: int) -> None:
        self._cuda = cupy.cuda
        self._number = number
        self._blocks = cupy.cuda.MemoryPool()

    def allocate(self, size: int) -> Any:
        try:
            return self._blocks.malloc(size)
        except self._cuda.memory.OutOfMemoryError:
            if not (torch_cuda := gpu.torch_in_use()):
                raise
            torch_cuda.empty_cache()
            return self._blocks.malloc(size)

    def free_bytes(self) -> int:
        """The GPU must be the current one."""
        free = self._cuda.runtime.memGetInfo()[0] + self._blocks.total_bytes()
        if torch_cuda := gpu.torch_in_use():
            free += torch_cuda.memory_reserved(self._number) - torch_cuda.memory_allocated(self._number)
        return free

    def release(self) -> None:
        with gpu.selected(self._number):
            self._blocks.free_all_blocks()


def pool_of(cupy: Any, number: int) -> Pool:
    return _pools.get(number) or _pools.setdefault(number, Pool(cupy, number))


def release() -> None:
    for pool in list(_pools.values()):
        pool.release()
