"""Ending quietly, and with the shell's own status: after Ctrl-C or SIGTERM, or when the reader of the output has gone.

None may end in status 1, which means that a metric got worse.
"""

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, NoReturn

INTERRUPTED = 130
PIPE_CLOSED = 141
TERMINATED = 143


class Terminated(BaseException):
    """SIGTERM, as an exception, so that temporary files are removed on the way out."""


STATUSES = {KeyboardInterrupt: INTERRUPTED, BrokenPipeError: PIPE_CLOSED, Terminated: TERMINATED}


def status_for(error: BaseException | None) -> int | None:
    """Libraries turn these into errors of their own, so the causes count too."""
    while error is not None:
        for kind, status in STATUSES.items():
            if isinstance(error, kind):
                return status
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def on_signals() -> Iterator[None]:
    try:
        with _raising_on_sigterm(), redirect_stdout(_Output(sys.stdout)), redirect_stderr(_Output(sys.stderr)):
            yield
            sys.stdout.flush()
    except BaseException as error:
        if (status := status_for(error)) is None:
            raise
        if status == PIPE_CLOSED:  # Python flushes again as it ends
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        sys.exit(status)


@contextmanager
def _raising_on_sigterm() -> Iterator[None]:
    def stop(*_: Any) -> NoReturn:
        raise Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class _Output:
    """A standard stream that behaves on Windows as it does elsewhere.

    There, a file or a pipe has a code page that lacks most characters, and a closed pipe gives EINVAL.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with _naming_a_closed_pipe():
            try:
                return self._stream.write(text)
            except UnicodeEncodeError:
                encoding = self._stream.encoding
                return self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))

    def flush(self) -> None:
        with _naming_a_closed_pipe():
            self._stream.flush()


@contextmanager
def _naming_a_closed_pipe() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        raise BrokenPipeError(errno.EPIPE, "the pipe is closed") from error
