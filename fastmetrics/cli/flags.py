"""A command's flags, made from the parameters of the public function that it calls."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import typer

import fastmetrics as fm
from fastmetrics.cli import launch, output, spelling
from fastmetrics.cli.text_forms import PAIRS, SEVERAL, TEXT_FORMS, TextForm, name_or_none, roles_and_names
from fastmetrics.core.docstrings import parameters_of
from fastmetrics.core.options import USUAL, PathLike, members_of
from fastmetrics.dispatch import Execution
from fastmetrics.results.report import Printable

PYTHON_ONLY = {"team", "extractor"}
SHORT_FLAGS = {"k": "-k", "r": "-r"}
FOLDERS = {"valid", "photos", "image_root", "images", "save_features"}
METAVARS = {int: "N", float: "X", str: "TEXT", Path: "FILE"}
PYTHON_SENTENCES = re.compile(r" In Python .*")
Body = Callable[..., Printable | None]


class Command(NamedTuple):
    name: str
    build: Callable[[], Callable[..., None]]
    """Imports the command's family, and makes the function that Typer reads and calls."""


def command_of(
    *functions: str,
    only: Collection[str] = (),
    without: Collection[str] = (),
    forms: Mapping[str, TextForm] = {},
) -> Callable[[Body], Command]:
    """Gives a command a flag for each keyword of the public `functions`, and prints the result that it returns.

    The command's own parameters stay as they are. Its ``**keywords`` get only the flags that the user typed, as Python
    values. `forms` say how to type those whose text is not the usual one.
    """

    def build(body: Body) -> Callable[..., None]:
        if not functions:
            return body  # type: ignore[return-value]
        called = [attrgetter(name)(fm) for name in functions]
        own = [each for each in inspect.signature(body).parameters.values() if each.kind is not each.VAR_KEYWORD]
        taken = {each.name for each in own} | PYTHON_ONLY | set(without)
        flags: dict[str, Flag] = {}
        for function in called:
            texts = parameters_of(function)
            for name, parameter in inspect.signature(function).parameters.items():
                if name not in taken and name not in flags and (name in only or not only):
                    form = forms.get(name) or TEXT_FORMS.get(name) or _usual_form(parameter)
                    flags[name] = Flag(name, parameter.default, form, texts[name].text if name in texts else "")
        return _with_flags(body, own, flags, is_shared="team" in inspect.signature(called[0]).parameters)

    return lambda body: Command(body.__name__, partial(build, body))


def _with_flags(
    body: Body, own: list[inspect.Parameter], flags: Mapping[str, "Flag"], is_shared: bool
) -> Callable[..., None]:
    def run(**typed: Any) -> None:
        keywords = {name: flags[name].form.parse(typed[name]) for name in flags if typed[name] is not None}
        keywords |= {each.name: typed[each.name] for each in own}
        if "progress" in flags:
            keywords["progress"] = keywords.get("progress", True) and launch.team().is_main
        if is_shared:
            keywords["team"] = launch.team()
        else:
            launch.leave_to_main()
        output.print_result(lambda: body(**keywords), typed["as_json"])

    as_json = _parameter("as_json", bool, typer.Option("--json", help="Print only the result, as JSON."), False)
    in_order = sorted(flags.values(), key=lambda flag: flag.name in Execution.__optional_keys__)
    first = [each for each in own if each.kind is not each.KEYWORD_ONLY]
    parameters = [*first, *(flag.parameter() for flag in in_order), *own[len(first) :]]
    parameters += [] if any(each.name == "as_json" for each in own) else [as_json]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__doc__ = body.__doc__
    return run


class Flag:
    def __init__(self, name: str, default: Any, form: TextForm, text: str) -> None:
        self.name = name
        self.form = form
        self._default = True if name == "progress" else default
        self._text = form.help or text

    def parameter(self) -> inspect.Parameter:
        """Unless it is required, its default is None, which stands for a flag that was not typed."""
        kind = self.form.type
        entry = get_args(kind)[0] if get_origin(kind) is list else kind
        metavar = self.form.metavar or METAVARS.get(entry)
        option = typer.Option(*self._names(), help=self._help(), metavar=metavar, show_default=False)
        if self._default is inspect.Parameter.empty:
            return _parameter(self.name, kind, option, self._default)
        return _parameter(self.name, kind | None, option, None)

    def _names(self) -> list[str]:
        flag = self.form.flag or spelling.flag_of(self.name)
        if self.form.type is bool and self._default is not False:
            return [f"{flag}/{spelling.negated_flag_of(self.name)}"]
        return [SHORT_FLAGS[self.name], flag] if self.name in SHORT_FLAGS else [flag]

    def _help(self) -> str:
        text = spelling.in_a_shell(PYTHON_SENTENCES.sub("", self._text)).replace("None", "'none'")
        if get_origin(self.form.type) is list and not self.form.metavar:
            text += " Give the flag once for each."
        if self._default is True:
            return f"{text} Default: on."
        defaults = self._default if isinstance(self._default, tuple) else [self._default]
        is_shown = all(isinstance(each, str | int | float) and each not in ("", False) for each in defaults)
        is_shown = is_shown or type(self._default) is int
        return f"{text} Default: {', '.join(map(str, defaults))}." if is_shown else text


def _usual_form(parameter: inspect.Parameter) -> TextForm:
    """One value, or one for each time that the flag is given. Types that only Python has are passed over."""
    name = parameter.name
    if parameter.default is USUAL:
        return TextForm(str, name_or_none)
    if name.endswith("_columns"):
        return TextForm(SEVERAL, partial(roles_and_names, name), PAIRS)
    first, *others = members_of(parameter.annotation)
    kind = Path if first == PathLike else first
    if get_origin(kind) is not Literal and kind not in {bool, *METAVARS}:
        raise TypeError(f"the keyword {name} needs a TextForm")
    return TextForm(list[kind] if Sequence[first] in others else kind, metavar="DIR" if name in FOLDERS else None)  # type: ignore[valid-type]


def _parameter(name: str, kind: Any, option: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
