"""The resources of one call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fastmetrics.core.arrays import Ints
from fastmetrics.core.progress import Advance, ignore

DEFAULT_HOST_MEMORY = 256 * 2**20
AS_GIVEN = range(2**62)
"""The numbers of rows of which none has been left out."""


@dataclass(frozen=True)
class Run:
    threads: int = 1
    memory_limit: int | None = None
    """Bytes of scratch for all threads together; None leaves the choice to the backend."""
    advance: Advance = ignore
    """A primitive reports shares that add up to 1."""
    reserved: int = 0
    """Bytes of host scratch that the caller holds meanwhile."""

    @property
    def host_memory(self) -> int:
        return (self.memory_limit or DEFAULT_HOST_MEMORY) - self.reserved

    @property
    def thread_memory(self) -> int:
        return self.host_memory // self.threads

    def reserving(self, size: int) -> "Run":
        """The run of steps beside which `size` bytes are held. That must be less than `host_memory`."""
        return replace(self, reserved=self.reserved + size) if size else self

    def with_threads_of(self, size: int) -> "Run":
        """The run with only as many threads as can have `size` bytes each, or else with one."""
        return self if self.thread_memory >= size else replace(self, threads=max(1, self.host_memory // size))

    def part(self, share: float) -> "Run":
        """The run of a step that makes up `share` of this one's progress."""
        if self.advance is ignore:
            return self
        return replace(self, advance=lambda done: self.advance(done * share))


def spans(stop: int, length: int, start: int = 0) -> Iterator[slice]:
    """Cut ``start..stop`` into slices of `length`, or of 1 if that is less."""
    length = max(1, length)
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))


def picked(numbers: range | Ints, part: slice | Ints) -> range | Ints:
    """``numbers[part]``, also where a range meets indices."""
    if isinstance(part, slice):
        return numbers[part]
    return numbers.start + part if isinstance(numbers, range) else numbers[part]
