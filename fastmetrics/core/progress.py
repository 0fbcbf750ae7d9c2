"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Advance = Callable[[float], None]
"""Reports that a further share of the whole job, between 0 and 1, is done. Any thread may call it."""


def ignore(share: float) -> None:
    """The `Advance` of a job that shows no progress."""


def progress_bar(label: str, shown: bool) -> AbstractContextManager[Advance]:
    """A bar on standard error, if it is wanted and a person is there to see it."""
    may_be_watched = shown and (sys.stderr.isatty() or "IPython" in sys.modules)  # else Rich need not be imported
    return _bar(label) if may_be_watched else nullcontext(ignore)


@contextmanager
def _bar(label: str) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    watched = console.is_jupyter or sys.stderr.isatty()
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not watched) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda share: bar.advance(task, share)
