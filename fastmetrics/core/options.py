"""Options, each declared once.

A ``TypedDict`` lists the keywords of some functions, each as ``name: Annotated[type, Option(default, help)]``. Editors
and type checkers read it through ``**keywords: Unpack[...]``. The checks of the values, the ``settings`` of a result,
``help()`` and the flags of the command all come from the same declaration.
"""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, Union, get_args, get_origin

from fastmetrics.core import checks

PathLike = str | os.PathLike[str]


class _Usual:
    def __repr__(self) -> str:
        return "<its usual name>"


USUAL = _Usual()
"""The default of a column for which None means that there is none."""


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    least: int | None = None
    most: int | None = None
    """The limits of an integer."""
    in_settings: Literal["always", "if changed", "never"] = "if changed"
    """With "if changed", results that were saved before the option existed still compare with new ones."""
    is_execution: bool = False
    """Whether it only says how to run the job. Such keywords are passed on as they are, and listed last."""


class Declaration(NamedTuple):
    type: Any
    option: Option

    @property
    def members(self) -> list[Any]:
        return members_of(self.type)


@functools.cache
def declared(keywords: type) -> dict[str, Declaration]:
    """The options of a ``TypedDict``, by name."""
    found = {name: Declaration(*get_args(each)) for name, each in keywords.__annotations__.items()}
    return dict(sorted(found.items(), key=lambda entry: entry[1].option.is_execution))


def members_of(annotation: Any) -> list[Any]:
    """The types of a union, without None. A path counts as one type: `PathLike`."""
    members = list(get_args(annotation)) if get_origin(annotation) in {Union, UnionType} else [annotation]
    if os.PathLike[str] in members:
        members = [PathLike, *(each for each in members if each not in get_args(PathLike))]
    return [each for each in members if each is not NoneType]


class BaseOptions:
    """The options of one call, as attributes. A subclass names their declaration, and checks how they go together."""

    KEYWORDS: ClassVar[type]

    def __init__(self, **given: Any) -> None:
        vars(self).update(_defaults(self.KEYWORDS))
        readers = _readers(self.KEYWORDS)
        for name, value in given.items():
            setattr(self, name, readers[name](value))
        self.check()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], taken: type | None = None, **fixed: Any) -> tuple[Self, Any]:
        """These options, and the other `keywords`. A function that has only some of them names those as `taken`."""
        ours = _readers(taken or cls.KEYWORDS)
        others = dict(keywords)
        given = {name: others.pop(name) for name in keywords if name in ours}
        options = cls(**given)
        if fixed:
            vars(options).update(fixed)
            options.check()
        return options, others

    def check(self) -> None:
        """Refuse values that do not go together, and bring each to its usual form."""

    def replaced(self, **changes: Any) -> Self:
        """A copy, which is not checked again."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self) | changes)
        return copy

    def changed(self, *names: str) -> list[str]:
        """Those of the `names` that do not have their default."""
        values, defaults = vars(self), _defaults(self.KEYWORDS)
        return [name for name in names if values[name] is not defaults[name] and _differs(values[name], defaults[name])]

    def settings(self) -> dict[str, Any]:
        """The options that affect the values of a result."""
        always, if_changed = _names_in_settings(self.KEYWORDS)
        values = vars(self)
        return {name: values[name] for name in always + self.changed(*if_changed)}


def _differs(value: Any, default: Any) -> bool:
    """An empty list is as good as None."""
    return not (isinstance(value, list) and not value) if default is None else value != default


@functools.cache
def _defaults(keywords: type) -> dict[str, Any]:
    return {name: option.default for name, (_, option) in declared(keywords).items() if not option.is_execution}


@functools.cache
def _names_in_settings(keywords: type) -> tuple[list[str], list[str]]:
    rules = {name: declared(keywords)[name].option.in_settings for name in _defaults(keywords)}
    always = [name for name, rule in rules.items() if rule == "always"]
    return always, [name for name, rule in rules.items() if rule == "if changed"]


@functools.cache
def _readers(keywords: type) -> dict[str, Callable[[Any], Any]]:
    return {name: _reader(name, declared(keywords)[name]) for name in _defaults(keywords)}


def _reader(name: str, declaration: Declaration) -> Callable[[Any], Any]:
    """Checks a value by its declared type. What a type cannot say is left to `BaseOptions.check`."""
    option = declaration.option
    kind, *others = declaration.members
    takes_none = NoneType in get_args(declaration.type)
    mention = f"`{name}`"

    def read(value: Any) -> Any:
        if value is None and takes_none:
            return None
        if get_origin(kind) is Literal and not others:
            checks.choice(value, mention, kind)
        elif kind is int and not others:
            return checks.integer(value, mention, least=option.least, most=option.most)
        elif kind is bool and not others:
            return bool(value)
        elif kind == PathLike and not others:
            return checks.path(value, mention)
        elif kind != PathLike and [get_origin(each) for each in others] == [Sequence]:
            is_lone = not isinstance(value, Iterable) or isinstance(value, str) or getattr(value, "ndim", 1) == 0
            return [value] if is_lone else list(value)
        elif kind == PathLike and others == [Sequence[PathLike]]:
            return [Path(value)] if isinstance(value, str | os.PathLike) else list(map(Path, value))
        return value

    return read
