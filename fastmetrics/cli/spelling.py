"""Keywords as flags, for the options themselves and for the messages that name them."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fastmetrics.core.errors import Fix, worded

RENAMED = {"exclude_classes": "--exclude-class", "exclude_items": "--exclude-item"}
NEGATED = {"match_case": "--ignore-case", "same_data": "--any-data"}
"""The flag for False, where that does not start with ``--no-``."""
CAPTION_ROLES = {"image", "caption", "group"}


def flag_of(keyword: str) -> str:
    return RENAMED.get(keyword, f"--{keyword.replace('_', '-')}")


def negated_flag_of(keyword: str) -> str:
    return NEGATED.get(keyword, flag_of(f"no_{keyword}"))


def in_a_shell(text: str, choices: Sequence[Fix] = ()) -> str:
    """A message with flags in place of its keywords."""
    return worded(text, choices, as_flags, flag_of)


def as_flags(keywords: Mapping[str, Any]) -> str:
    return " ".join(flag for keyword, value in keywords.items() for flag in _flags(keyword, value))


def _flags(keyword: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag_of(keyword) if value else negated_flag_of(keyword)
    elif isinstance(value, list | tuple):
        yield from (_with_value(keyword, each) for each in value)
    elif keyword in {"query_labels", "gallery_labels"} and isinstance(value, Mapping):  # one file for each flag
        yield from (_with_value(keyword, {name: file}) for name, file in value.items())
    elif keyword == "formats":
        yield from (_with_value(f"{part}_format", name) for part, name in value.items())
    elif keyword == "columns" and value.keys() <= CAPTION_ROLES:
        yield _with_value("caption_columns", value)
    elif keyword == "columns":
        for key, names in value.items():
            yield _with_value(f"{key}_columns" if isinstance(names, Mapping) else f"{key}_column", names)
    else:
        yield _with_value(keyword, value)


def _with_value(keyword: str, value: Any) -> str:
    text = (
        ",".join(f"{key}={_text(each)}" for key, each in value.items()) if isinstance(value, Mapping) else _text(value)
    )
    separator = "=" if text.startswith("-") and not text[1:].isdecimal() else " "  # or it would pass for a flag
    return f"{flag_of(keyword)}{separator}{shlex.quote(text)}"


def _text(value: Any) -> str:
    if value is ...:
        return "..."
    return "none" if value is None else str(value)
