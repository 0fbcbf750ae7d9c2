"""The resources of one call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fastmetrics.core.progress import Advance, ignore

DEFAULT_HOST_MEMORY = 256 * 2**20


@dataclass(frozen=True)
class Run:
    threads: int = 1
    memory_limit: int | None = None
    """Bytes of scratch for all threads together; None leaves the choice to the backend."""
    advance: Advance = ignore
    """A primitive reports shares that add up to 1."""

    @property
    def host_memory(self) -> int:
        return self.memory_limit or DEFAULT_HOST_MEMORY

    @property
    def thread_memory(self) -> int:
        return self.host_memory // self.threads

    def part(self, share: float) -> "Run":
        """The run of a step that makes up `share` of this one's progress."""
        if self.advance is ignore:
            return self
        return replace(self, advance=lambda done: self.advance(done * share))


def spans(stop: int, length: int, start: int = 0) -> Iterator[slice]:
    """Cut ``start..stop`` into slices of `length`, or of 1 if that is less."""
    length = max(1, length)
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))
