"""Completing the signature and the numpydoc docstring of a public function from the declarations of its options."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, is_typeddict

from fastmetrics.core.options import Declaration, PathLike, declared, members_of

Function = TypeVar("Function", bound=Callable[..., Any])
HEADING = "Parameters\n----------\n"
NEXT_SECTION = re.compile(r"^(?=\w.*\n-{4,}$)|\Z", re.MULTILINE)
ENTRY = re.compile(r"^(?P<names>\w[\w, ]*) : (?P<type>.*)\n(?P<help>(?: {4}.*\n?)+)", re.MULTILINE)
WIDTH = 100


class ParameterHelp(NamedTuple):
    type: str
    text: str


def documented(*like: Callable[..., Any]) -> Callable[[Function], Function]:
    """Lists every parameter, in ``help()`` and in the API reference. The function itself stays as it is.

    A parameter's text is from the function's own docstring, else from its `Option`, else from the functions that it is
    `like`, which may be declarations of keywords too. For a class, the parameters are those of ``__init__``.
    """

    def complete(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        options: dict[str, Declaration] = {}
        if parameters and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD and get_args(parameters[-1].annotation):
            options = declared(*get_args(parameters.pop().annotation))
        parameters += [_parameter(name, each) for name, each in options.items()]
        function.__signature__ = signature.replace(parameters=parameters)
        if function.__doc__:  # python -OO removes them
            known = {name: each for other in like for name, each in parameters_of(other).items()}
            known |= {name: _help_of(each) for name, each in options.items()} | parameters_of(function)
            listed = {each.name: known[each.name] for each in parameters if each.name != "self"}
            function.__doc__ = _with_parameters(inspect.cleandoc(function.__doc__), listed)
        return function

    return complete


def parameters_of(function: Callable[..., Any]) -> dict[str, ParameterHelp]:
    """What its docstring, or its declaration, says of each."""
    if is_typeddict(function):
        return {name: _help_of(each) for name, each in declared(function).items()}
    section = _sections(inspect.cleandoc(function.__doc__ or ""))[1]
    return {
        name: ParameterHelp(entry["type"], " ".join(entry["help"].split()))
        for entry in ENTRY.finditer(section)
        for name in entry["names"].split(", ")
    }


def _sections(docstring: str) -> tuple[str, str, str]:
    """The text before the parameters, their section, and the text after it."""
    before, heading, rest = docstring.partition(HEADING)
    end = NEXT_SECTION.search(rest if heading else docstring).start()  # type: ignore[union-attr]
    return (before, rest[:end], rest[end:]) if heading else (docstring[:end], "", docstring[end:])


def _with_parameters(docstring: str, parameters: Mapping[str, ParameterHelp]) -> str:
    before, _, after = _sections(docstring)
    entries = (f"{name} : {each.type}\n{_indented(each.text)}\n" for name, each in parameters.items())
    return f"{before.rstrip()}\n\n{HEADING}{''.join(entries)}\n{after}"


def _indented(text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)


def _parameter(name: str, declaration: Declaration) -> inspect.Parameter:
    default = declaration.option.default
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=declaration.type)


def _help_of(declaration: Declaration) -> ParameterHelp:
    kinds = " or ".join(dict.fromkeys(map(_type_name, declaration.members)))
    default = declaration.option.default
    if default is None:
        return ParameterHelp(f"{kinds}, optional", declaration.option.help)
    or_none = " or None" if NoneType in get_args(declaration.type) else ""
    return ParameterHelp(f"{kinds}{or_none}, default {default!r}", declaration.option.help)


def _type_name(kind: Any) -> str:
    origin = get_origin(kind)
    if kind == PathLike:
        return "path"
    if origin is Literal:
        return "{" + ", ".join(map(repr, get_args(kind))) + "}"
    if origin is Callable:
        return "callable"
    if origin is Mapping:
        return "dict"
    if origin is not None:
        entries = members_of(get_args(kind)[0])
        return "list" if Any in entries else f"list of {' or '.join(map(_type_name, entries))}"
    return "any" if kind is Any else kind.__name__
