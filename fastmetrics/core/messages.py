"""How readers speak to people: what they have read, and which option cures a refusal."""

import logging
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fastmetrics.core.errors import Fix, worded

LOG = logging.getLogger("fastmetrics")
"""Gets one line for each input that is read, at level INFO."""

_on_command_line = threading.Event()


def note(remark: str, *choices: Fix) -> None:
    """Something that the user should know of a result. Python prints it on standard error, unless logging is set up."""
    LOG.warning("%s", worded(remark, choices), extra={"remark": remark, "choices": choices})


def option(keyword: str, value: Any) -> str:
    """An option with its value, as this caller would type it."""
    flag = keyword.replace("_", "-")
    if isinstance(value, bool):
        return either(f"{keyword}={value}", f"--{flag}" if value else f"--no-{flag}")
    return either(f"{keyword}={value!r}", f"--{flag} {typed(value)}")


def either(in_python: str, in_a_command: str) -> str:
    return in_a_command if _on_command_line.is_set() else in_python


def typed(value: Any) -> str:
    """A value as one word of a command line."""
    return "none" if value is None else shlex.quote(str(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 8) -> str:
    """A list that may be long, in a line."""
    shown = ", ".join(name[:60] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


@contextmanager
def command_line(show: Callable[[str], None]) -> Iterator[None]:
    """Inside, cures name flags, and what was read goes to `show`."""
    handler = _Forwarder(show)
    _on_command_line.set()
    level = LOG.level
    LOG.addHandler(handler)
    LOG.setLevel(logging.INFO)
    LOG.propagate = False
    try:
        yield
    finally:
        LOG.propagate = True
        LOG.setLevel(level)
        LOG.removeHandler(handler)
        _on_command_line.clear()


class _Forwarder(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record.getMessage())
