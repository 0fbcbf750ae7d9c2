"""The processes that share a job."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any, TypedDict, TypeVar

from fastmetrics.core.options import Option

AnyAccumulator = TypeVar("AnyAccumulator")
Outcome = TypeVar("Outcome")


class SharedError(Exception):
    """An error that needs no passing on: every process raises it, or the others cannot be reached."""


class StartAgain(SharedError):
    """Another process has begun the current job anew, so this one must too."""


class Team:
    """One process, alone. `distributed.processes.Processes` is a team of several."""

    rank = 0
    size = 1

    @property
    def is_main(self) -> bool:
        """Whether this is the process that prints and writes."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """This process's part of `count` things, so that the parts follow each other in rank order."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def exchange(self, message: Any) -> list[Any]:
        """Every process's message, in rank order."""
        return [message]

    def agree(self, **settings: Any) -> None:
        """Refuse `settings` that are not the same in every process."""

    def start_again(self) -> None:
        """In place of the next message: the `exchange` of every other process raises `StartAgain`."""

    def from_main(self, work: Callable[[], Outcome]) -> Outcome:
        """For a job that cannot be shared: the first process does it, and all get its outcome."""
        return self.exchange(work() if self.is_main else None)[0]

    def __repr__(self) -> str:
        return "<this process alone>" if self.size == 1 else f"<process {self.rank} of {self.size}>"

    def merged(self, accumulator: AnyAccumulator) -> AnyAccumulator:
        """An accumulator with the batches of every process, in rank order."""
        return accumulator

    def together(self) -> AbstractContextManager[Any]:
        """Inside, an error in one process is raised in all."""
        return nullcontext(self)


ALONE = Team()


class TeamKeyword(TypedDict, total=False):
    team: Annotated[
        Team,
        Option(ALONE, "`fm.distributed.team()`, to share the work among processes. All of them must make the call."),
    ]
