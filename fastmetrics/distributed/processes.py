"""The collectives that everything here uses, and how a failure on one rank reaches the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from fastmetrics.core.accumulators import describe_differences
from fastmetrics.core.extras import require

_PASSED_ON = (ValueError, TypeError, OSError, ImportError, MemoryError)
"""Errors that keep their kind on other ranks; the rest become RuntimeError."""


class _Failure(NamedTuple):
    kind: type[Exception]
    message: str


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # the connection is lost, so nobody else can be told
        error.__dict__["on_every_rank"] = True
        raise


class Ranks:
    """The processes of a group. Inside `together`, a rank that fails sends its error in place of its next message."""

    def __init__(self, group: Any = None) -> None:
        self._torch, self._group = require("torch.distributed", "distributed", "Evaluating across processes"), group
        if not self._torch.is_initialized():
            raise RuntimeError("call torch.distributed.init_process_group before fastmetrics.distributed")
        self.rank, self.size = self._torch.get_rank(group), self._torch.get_world_size(group)

    def exchange(self, message: Any) -> list[Any]:
        """Every rank's message, in rank order. If any is a failure, every rank raises the first."""
        messages: list[Any] = [None] * self.size
        with _connected():
            self._torch.all_gather_object(messages, message, group=self._group)
        for rank, each in enumerate(messages):
            if isinstance(each, _Failure):
                shared = each.kind(f"on rank {rank}: {each.message}")
                shared.__dict__["on_every_rank"] = True
                raise shared
        return messages

    def broadcast(self, message: Any, source: int) -> Any:
        """The message of the rank `source`. Gathering would take a buffer of its size for every rank."""
        self.exchange(None)  # a rank that has failed says so first
        messages = [message if source == self.rank else None]
        sender = source if self._group is None else self._torch.get_global_rank(self._group, source)
        with _connected():
            self._torch.broadcast_object_list(messages, sender, group=self._group)
        return messages[0]

    @contextmanager
    def together(self) -> Iterator["Ranks"]:
        try:
            yield self
        except Exception as error:
            if getattr(error, "on_every_rank", False):
                raise
            kind = next((kind for kind in _PASSED_ON if isinstance(error, kind)), RuntimeError)
            self.exchange(_Failure(kind, str(error) if kind is not RuntimeError else repr(error)))
        self.exchange(None)

    def agree(self, **settings: Any) -> None:
        everyone = self.exchange(settings)
        for rank, theirs in enumerate(everyone):
            if differences := describe_differences(everyone[0], theirs):
                raise ValueError(f"ranks 0 and {rank} have different settings: {differences}")

    def share(self, count: int) -> slice:
        """This rank's part of `count` things, so that the parts follow each other in rank order."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)
