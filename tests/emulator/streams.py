"""Two GPUs, with a current device and current streams that behave as CuPy's do."""

import threading
import types
from collections import Counter
from contextlib import contextmanager

DEVICES = 2


class WrongPlaceError(BaseException):
    """An array was touched from another device, or out of order. No fallback may hide that, so it is no Exception."""


class Stream:
    """It counts the work that was queued on it, and how much of that the host and other streams have waited for."""

    def __init__(self, device=-1, ptr=0):
        self.device_id, self.ptr = device, ptr
        self.queued = self.finished = 0
        self.waited = Counter()

    @classmethod
    def from_external(cls, given):
        return EXTERNAL[given.__cuda_stream__()[1]]

    def _placed(self):
        """Each device has a null stream of its own."""
        if self is Stream.null:
            return NULL[current.device]
        if self.device_id != current.device:
            raise WrongPlaceError(f"a stream of GPU {self.device_id} was used while GPU {current.device} was current")
        return self

    def use(self):
        current.streams[current.device] = self._placed()

    def __enter__(self):
        self.use()
        current.entered[current.device].append(self._placed())
        return self

    def __exit__(self, *_):
        """As in CuPy, this goes back to the enclosing block's stream, and forgets a use()."""
        entered = current.entered[current.device]
        entered.pop()
        current.streams[current.device] = entered[-1]

    def synchronize(self):
        placed = self._placed()
        placed.finished = placed.queued
        for other, count in placed.waited.items():
            other.finished = max(other.finished, count)

    def record(self):
        return self._placed(), self._placed().queued

    def wait_event(self, event):
        other, count = event
        self._placed().waited[other] = count


class _Current(threading.local):
    def __init__(self):
        self.device = 0
        self.streams = list(NULL)
        self.entered = [[stream] for stream in NULL]

    @property
    def stream(self):
        return self.streams[self.device]


Stream.null = Stream()
NULL = [Stream(number) for number in range(DEVICES)]
EXTERNAL = {77: Stream(1, 77)}
"""torch's side stream, by its handle."""
current = _Current()


@contextmanager
def selecting(number):
    earlier, current.device = current.device, number
    try:
        yield
    finally:
        current.device = earlier


class Block:
    """Memory on the current device, which knows the last work on it."""

    def __init__(self):
        self.device = types.SimpleNamespace(id=current.device)
        self._queue()

    def touch(self):
        if self.device.id != current.device:
            raise WrongPlaceError(f"an array of GPU {self.device.id} was touched from GPU {current.device}")
        is_ready = self._count <= max(self._stream.finished, current.stream.waited[self._stream])
        if self._stream is not current.stream and not is_ready:
            raise WrongPlaceError("an array was touched before the work of another stream on it was waited for")
        self._queue()

    def _queue(self):
        self._stream = current.stream
        self._stream.queued += 1
        self._count = self._stream.queued
