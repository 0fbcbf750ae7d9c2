"""For tests that call primitives themselves."""

from contextlib import contextmanager, nullcontext

from fastmetrics import dispatch
from fastmetrics.primitives.run import Run


@contextmanager
def started(backend, threads=2, memory_limit=None):
    """Gives the backend and a run, inside its session."""
    opened = dispatch.open_backend(backend)
    with nullcontext() if opened.ON_HOST else opened.session():
        yield opened, Run(threads, memory_limit)
