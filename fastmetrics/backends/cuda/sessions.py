"""One call's stay on a GPU: its device, its stream and its scratch. The caller's own are put back after it."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import SimpleNamespace
from typing import Any

from fastmetrics.backends.cuda.pools import Pool
from fastmetrics.core import arrays, gpu

ALREADY_IN_ORDER = -1
"""DLPack's word for it."""


@contextmanager
def opened(cupy: Any, pool: Pool, main_input: Any) -> Iterator[None]:
    """On the GPU of the `pool`. A call inside another shares that one's session."""
    if (outer := gpu.SESSION.get()) is not None and outer.number == pool.number:
        yield
        return
    with gpu.selected(pool.number):
        session = Session(cupy, pool, main_input)
        token = gpu.SESSION.set(session)
        try:
            with session.stream, cupy.cuda.using_allocator(pool.allocate):
                yield
        finally:
            gpu.SESSION.reset(token)
            session.callers_stream.use()  # leaving a stream's block undoes an earlier use()
            session.stream.synchronize()  # the caller may now use its tensors, and our state, on any stream


class Session:
    """A `gpu.Session`. It works on the current stream of its main input's library, after the other one's work."""

    def __init__(self, cupy: Any, pool: Pool, main_input: Any) -> None:
        self.number = pool.number
        self.callers_stream = self.stream = cupy.cuda.get_current_stream()
        if torch_cuda := gpu.torch_in_use():
            other = _stream_of(cupy.cuda.Stream, torch_cuda.current_stream(self.number).cuda_stream)
            if other.ptr != self.stream.ptr:
                if arrays.is_tensor(main_input):
                    self.stream, other = other, self.stream
                self.stream.wait_event(other.record())
        self._cupy = cupy
        self._pool = pool
        self._callers_allocator = cupy.cuda.get_allocator()
        self._free_bytes: int | None = None

    def adopt(self, tensor: Any) -> Any:
        return self._cupy.from_dlpack(tensor.__dlpack__(stream=ALREADY_IN_ORDER))

    def lasting(self) -> AbstractContextManager[Any]:
        return self._cupy.cuda.using_allocator(self._callers_allocator)

    def free_bytes(self, wanted: int) -> int:
        if self._free_bytes is None:
            self._free_bytes = self._pool.free_bytes(wanted)
        return self._free_bytes


@functools.lru_cache(maxsize=64)
def _stream_of(stream_type: Any, handle: int) -> Any:
    if not handle:
        return stream_type.null
    # Only recent versions of torch speak this protocol themselves.
    return stream_type.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))
