"""The collectives that everything here uses, and how a failure on one rank reaches the others."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from fastmetrics.core.errors import Fix, InputError, InputTypeError
from fastmetrics.core.extras import require
from fastmetrics.core.team import SharedError, StartAgain, Team
from fastmetrics.results.result import describe_differences


class SharedValueError(SharedError, InputError): ...


class SharedTypeError(SharedError, InputTypeError): ...


class SharedOSError(SharedError, OSError): ...


class SharedImportError(SharedError, ImportError): ...


class SharedMemoryError(SharedError, MemoryError): ...


class SharedRuntimeError(SharedError, RuntimeError): ...


_SHARED_KINDS: dict[type[Exception], type[SharedError]] = {
    ValueError: SharedValueError,
    TypeError: SharedTypeError,
    OSError: SharedOSError,
    ImportError: SharedImportError,
    MemoryError: SharedMemoryError,
}


class _Failure(NamedTuple):
    kind: type[SharedError]
    message: str
    choices: tuple[Fix, ...] = ()

    @classmethod
    def of(cls, error: Exception) -> "_Failure":
        if isinstance(error, InputError):
            return cls(
                SharedTypeError if isinstance(error, TypeError) else SharedValueError, error.cause, error.choices
            )
        for kind, shared in _SHARED_KINDS.items():
            if isinstance(error, kind):
                return cls(shared, str(error))
        return cls(SharedRuntimeError, repr(error))


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise SharedRuntimeError(str(error)) from error


class Processes(Team):
    """The processes of a group. Inside `together`, a rank that fails sends its error in place of its next message."""

    def __init__(self, group: Any = None) -> None:
        self._torch = require("torch.distributed", "distributed", "Evaluating across processes")
        self._group = group
        if not self._torch.is_initialized():
            raise RuntimeError("call torch.distributed.init_process_group before fastmetrics.distributed")
        self.rank = self._torch.get_rank(group)
        self.size = self._torch.get_world_size(group)

    def exchange(self, message: Any) -> list[Any]:
        """Every rank's message, in rank order. If any is a failure, every rank raises the first."""
        messages: list[Any] = [None] * self.size
        with _connected():
            self._torch.all_gather_object(messages, message, group=self._group)
        for rank, each in enumerate(messages):
            if isinstance(each, _Failure):
                raise each.kind(f"on rank {rank}: {each.message}", *each.choices)
        if any(each is StartAgain for each in messages):
            raise StartAgain
        return messages

    def start_again(self) -> None:
        with suppress(StartAgain):
            self.exchange(StartAgain)

    def broadcast(self, message: Any, source: int) -> Any:
        """The message of the rank `source`. Gathering would take a buffer of its size for every rank."""
        self.exchange(None)  # a rank that has failed says so first
        messages = [message if source == self.rank else None]
        sender = source if self._group is None else self._torch.get_global_rank(self._group, source)
        with _connected():
            self._torch.broadcast_object_list(messages, sender, group=self._group)
        return messages[0]

    @contextmanager
    def together(self) -> Iterator["Processes"]:
        try:
            yield self
        except SharedError:
            raise
        except Exception as error:
            self.exchange(_Failure.of(error))
        self.exchange(None)

    def agree(self, **settings: Any) -> None:
        everyone = self.exchange(settings)
        for rank, theirs in enumerate(everyone):
            if differences := describe_differences(everyone[0], theirs):
                raise InputError(f"ranks 0 and {rank} have different settings: {differences}")

    def merged(self, accumulator: Any) -> Any:
        with self.together():
            merged = accumulator.blank()
            self.agree(**accumulator.settings)
            for turn in range(self.size):  # one state at a time, since a state can be gigabytes
                merged.merge(self.broadcast(accumulator, turn))
            return merged
