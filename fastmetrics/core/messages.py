"""What the library tells people beside its results and errors."""

import logging

from fastmetrics.core.errors import Fix, worded

LOG = logging.getLogger("fastmetrics")
"""Gets one line for each input that is read, at level INFO."""


def note(remark: str, *choices: Fix) -> None:
    """Something that the user should know of a result. Python prints it on standard error, unless logging is set up."""
    LOG.warning("%s", worded(remark, choices), extra={"remark": remark, "choices": choices})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 8) -> str:
    """A list that may be long, in a line."""
    shown = ", ".join(name[:60] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
