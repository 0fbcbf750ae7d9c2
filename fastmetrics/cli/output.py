"""Printing results and messages."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastmetrics.cli import launch, spelling
from fastmetrics.core.messages import LOG
from fastmetrics.io.escaping import printable
from fastmetrics.results.report import Printable, Report, as_text


def print_result(work: Callable[[], Printable | None], as_json: bool) -> None:
    """The result is printed even if one of the files beside it cannot be written."""
    try:
        result = work()
    except OSError as error:
        show(getattr(error, "result", None), as_json)
        raise
    show(result, as_json)


def show(result: Printable | None, as_json: bool) -> None:
    if result is None or not launch.team().is_main:
        return
    if as_json:
        print(result.to_json())
    else:
        print_report(result.report())


def print_report(report: Report) -> None:
    print(as_text(report, styled=sys.stdout.isatty() and os.environ.get("TERM") != "dumb"))


def print_markdown(text: str) -> None:
    """Where the output's encoding lacks a character, Markdown can name it by its number."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "xmlcharrefreplace").decode(encoding))


def say(line: str) -> None:
    if launch.team().is_main:
        print(printable(line), file=sys.stderr)


@contextmanager
def saying_the_log() -> Iterator[None]:
    """Inside, what was read and every note go to standard error."""
    handler = _Sayer()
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


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "remark"):
            say(f"note: {spelling.in_a_shell(record.remark, vars(record)['choices'])}")
        else:
            say(record.getMessage())
