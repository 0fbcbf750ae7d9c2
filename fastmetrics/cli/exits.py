"""Ending quietly, and with the shell's own status, after Ctrl-C or when the reader of the output has gone.

Neither may end in status 1, which means that a metric got worse.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
PIPE_CLOSED = 141


def status_for(error: BaseException | None) -> int | None:
    """Libraries turn both into errors of their own, so the causes count too."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt | BrokenPipeError):
            return INTERRUPTED if isinstance(error, KeyboardInterrupt) else PIPE_CLOSED
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def on_signals() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BaseException as error:
        if (status := status_for(error)) is None:
            raise
        if status == PIPE_CLOSED:  # Python flushes again as it ends
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        sys.exit(status)
