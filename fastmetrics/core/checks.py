"""Checks of arguments that are not arrays."""

import operator
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from fastmetrics.core.errors import InputError, InputTypeError

MAX_K = 2**62


def choice(value: Any, name: str, options: Any) -> None:
    """Refuse a `value` that is not one of the strings in the ``Literal`` type `options`."""
    if not isinstance(value, str) or value not in options.__args__:
        raise InputError(f"{name} must be one of {', '.join(map(repr, get_args(options)))}, not {value!r}")


def keys(given: Any, name: str, allowed: Collection[str]) -> None:
    """Refuse anything but a dict whose keys are all `allowed`."""
    if not isinstance(given, Mapping):
        raise InputTypeError(f"{name} must be a dict, not {given!r}")
    if unknown := [key for key in given if key not in allowed]:
        raise InputError(f"{name} has {unknown[0]!r}, but takes only {', '.join(allowed)}")


def integer(value: Any, name: str, *, least: int | None = None, most: int | None = None) -> int:
    """`value` as a Python int within the given limits."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InputTypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if least is not None and number < least:
        raise InputError(f"{name} must be at least {least:,}, not {number:,}")
    if most is not None and number > most:
        raise InputError(f"{name} must be at most {most:,}, not {number:,}")
    return number


def path(value: Any, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputTypeError(f"{name} must be the path of a file or a folder, not a {type(value).__name__}")
    return Path(value)


def no_keywords(unknown: Collection[str]) -> None:
    if unknown:
        raise InputTypeError(f"unexpected keyword argument {min(unknown)!r}")


def cutoffs(k: int | Iterable[int], name: str = "`k`") -> tuple[int, ...]:
    """One k or several, as distinct positive ints in rising order."""
    several = isinstance(k, Iterable) and getattr(k, "ndim", 1) > 0
    values = {integer(value, name, least=1, most=MAX_K) for value in (k if several else [k])}  # type: ignore[union-attr]
    if not values:
        raise InputError(f"{name} is empty; give at least one cutoff, such as 10")
    return tuple(sorted(values))
