"""The error for input that cannot be scored, and the keywords that would mend the call."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

MENTION = re.compile(r"`([a-z][a-z0-9_]*)`")
Spelling = Callable[[Mapping[str, Any]], str]
"""Writes keywords as their caller would type them."""


class Fix:
    """Keywords that mend a call, and when to pass them. ``...`` stands for a value that only the caller knows.

    For example: ``Fix("if they are one id", compare_ids="number")`` or ``Fix("to name it", target_column=...)``.
    """

    def __init__(self, when: str = "", /, **keywords: Any) -> None:
        self.when = when
        self.keywords = keywords

    def __repr__(self) -> str:
        return f"Fix({self.when!r}, {as_keywords(self.keywords)})"

    def used(self, when: str) -> "Fix":
        """The same keywords, for another case."""
        return Fix(when, **self.keywords)


class InputError(ValueError):
    """The input cannot be scored as it is. The message says why, and what to change.

    Attributes
    ----------
    fix : dict
        Keywords that would mend the call. It is empty if the data must change. If the input has two possible
        meanings, this is the first of `fixes`, so read the message before you use it. A value of ``...`` is for you
        to fill in.
    fixes : list of dict
        The keywords of each choice that the message offers.

    Examples
    --------
    >>> try:
    ...     fm.roc.from_scores([[2.0, 0.5, 1.0], [0.1, 3.0, 0.2], [1.0, 0.0, 4.0]], [0, 1, 2])
    ... except fm.InputError as error:
    ...     print(error.fix)
    {'softmax': True}
    """

    def __init__(self, cause: str, *choices: Fix) -> None:
        """A keyword that the `cause` names stands in backticks, so that the command can show its flag."""
        super().__init__(cause, *choices)
        self.cause = cause
        self.choices = choices

    @property
    def fixes(self) -> list[dict[str, Any]]:
        return [dict(choice.keywords) for choice in self.choices]

    @property
    def fix(self) -> dict[str, Any]:
        return self.fixes[0] if self.choices else {}

    def offering(self, *choices: Fix) -> Self:
        """This error, with more choices after its own."""
        self.choices += choices
        return self

    def __str__(self) -> str:
        return worded(self.cause, self.choices)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class InputTypeError(InputError, TypeError):
    """The input is of a wrong type."""


class UndefinedError(InputError):
    """The input is valid, but too small or too uniform to have a value."""


def as_keywords(keywords: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_literal(value)}" for name, value in keywords.items())


def worded(cause: str, choices: Sequence[Fix], spell: Spelling = as_keywords, name: Callable[[str], str] = str) -> str:
    """`name` writes a keyword that the `cause` only mentions."""
    cause = MENTION.sub(lambda mention: name(mention[1]), cause)
    offers = [f"{spell(choice.keywords)} {choice.when}".rstrip() for choice in choices]
    return f"{cause}; pass {', or '.join(offers)}" if offers else cause


@contextmanager
def located(place: str) -> Iterator[None]:
    """An error in the block starts with the `place`, such as a file's name, and keeps its fixes."""
    try:
        yield
    except InputError as error:
        error.cause = f"in {place}: {error.cause}"
        error.args = error.cause, *error.args[1:]
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"in {place}: {error}") from error


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(entry)}" for key, entry in value.items()) + "}"
    return "..." if value is ... else repr(value)
