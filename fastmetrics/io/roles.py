"""Giving roles to the columns of a table, the keys of a file and the axes of an array, so that no guess decides.

A field gets a role because the user says so, from a known layout, or by a usual name; never by being left over. Two
fields that could both have a role are refused, and so is an unused one that could fill an empty role and change the
result. What an input says twice must agree. Each refusal offers a fix for every reading, and
each reading that goes through is reported in one line.
"""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Protocol, TypeAlias

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import LOG, some

Given: TypeAlias = Mapping[str, str | None]
"""The user's choice of a field for some roles. None leaves a role empty."""

Name: TypeAlias = str | EllipsisType | None
"""Of a field, in a fix. ``...`` is for the user to fill in."""

RoleFix: TypeAlias = Callable[[str, Name], Fix]
"""Returns the keywords that give a role to a field."""


@dataclass(frozen=True)
class Role:
    name: str
    usual: tuple[str, ...]
    """Each entry spells one thing in several ways, best first: ``"item_id item"`` prefers the id to the title."""
    likely: str | None = None
    """A pattern for names in snake case. It is tried only if no usual name is there."""
    of_labels: bool = False
    """Whether its values are only compared for equality, so that two fields which group the rows alike are as one."""
    numeric: bool = False
    """Whether it needs numbers, so that a field of words is no rival for it."""

    def candidates(self, names: Sequence[str], taken: Collection[int] = ()) -> list[int]:
        """The fields whose names fit this role, the likeliest first."""
        taken = set(taken)
        free = {field: plain_name(name) for field, name in enumerate(names) if field not in taken}
        found = []
        for spellings in self.usual:
            best = next((key for key in map(plain_name, spellings.split()) if key in free.values()), None)
            found += [field for field, key in free.items() if key == best]
        if found or self.likely is None:
            return found
        return [field for field in free if re.fullmatch(self.likely, snake_case(names[field]))]

    @property
    def first_name(self) -> str:
        return self.usual[0].split()[0] if self.usual else self.name

    @property
    def examples(self) -> str:
        return some([spellings.split()[0] for spellings in self.usual[:4]])


ROW_NAME = Role(
    "row",
    ("id", "index idx", "name", "file filename fname", "path", "image img", "sample", "row", "fold", "split", "epoch"),
    likely=r"|unnamed_\d+|(index_)?level_\d+|(?!rank|pos|order|label|class).*_id",
)
TIME = Role("time", ("timestamp ts", "time", "date", "datetime"), likely=r".*_(timestamp|ts|date|at)")


class Fields(Protocol):
    """The columns of a table, or the arrays of a file."""

    source: str
    noun: str
    names: list[str]

    def is_numeric(self, field: int) -> bool: ...

    def alike(self, first: int, second: int, as_labels: bool) -> bool:
        """Whether two fields hold the same values or, `as_labels`, group the rows in the same way."""


class Reading:
    """Which field has which role. A `layout` gives roles by position; the user's word wins over it."""

    def __init__(
        self,
        fields: Fields,
        roles: Iterable[Role],
        given: Given,
        fix: RoleFix | None,
        layout: Mapping[str, int] | None = None,
    ) -> None:
        """`fix` is None where no keyword names a field, so that the file has to change."""
        self.fields = fields
        self.found: dict[str, int] = {}
        self._role_of: dict[int, str] = {}
        self._roles = {role.name: role for role in roles}
        self.given = {role: name for role, name in given.items() if role in self._roles}
        self._fix = fix
        for role, name in self.given.items():
            if name is not None:
                self.assign(role, self.named(name))
        for each in self._roles.values():
            if each.name in self.given:
                continue
            field = self._by_usual_name(each) if layout is None else layout.get(each.name)
            if field is not None and field not in self.found.values():
                self.assign(each.name, field)

    def assign(self, role: str, field: int) -> None:
        if (other := self._role_of.setdefault(field, role)) != role:
            raise InputError(f"{self._described(field)} of {self.fields.source} cannot be both {other} and {role}")
        self.found[role] = field

    def named(self, name: str) -> int:
        fields = find_name(self.fields.names, name)
        if len(fields) != 1:
            how_many = "more than one" if fields else "no"
            raise InputError(
                f"{self.fields.source} has {how_many} {self.fields.noun} named {name!r}; it has: {self._all_names}"
            )
        return fields[0]

    @property
    def unused(self) -> list[int]:
        return [field for field in range(len(self.fields.names)) if field not in self._role_of]

    def is_open(self, *roles: str) -> bool:
        """Whether these roles are all empty, and not because the user said so."""
        return not any(role in self.found or role in self.given for role in roles)

    def fixes(self, choices: Mapping[str, Mapping[str, Name]]) -> list[Fix]:
        """Each choice says when it fits, and has a field's name for some roles."""
        if (fix := self._fix) is None:
            return []
        parts = {when: [fix(*each).keywords for each in names.items()] for when, names in choices.items()}
        return [Fix(when, **functools.reduce(_merged, keywords)) for when, keywords in parts.items()]

    def require(self, *roles: str) -> None:
        if missing := [role for role in roles if role not in self.found]:
            names = " or ".join(self._roles[role].first_name for role in missing)
            raise self._error(
                f"{self.fields.source} has no {self.fields.noun} named {names}; it has: {self._all_names}",
                {"to say which to use": dict.fromkeys(missing, ...)},
                f"Rename the right {self.fields.noun}",
            )

    def refuse_unused(self, readings: Mapping[str, str], matters: Callable[[int], bool]) -> None:
        """If the roles of `readings` are open, refuse an unused field that `matters`. Each role says when it fits."""
        if not self.is_open(*readings):
            return
        role, when = next(iter(readings.items()))
        for field in filter(matters, self.unused):
            choices = {case: {each: self.fields.names[field]} for each, case in readings.items()}
            raise self._error(
                f"{self.fields.source} has the unused {self._described(field)}, which could change the result",
                {**choices, "to leave it out": {role: None}},
                f"Rename it to {role!r} {when}, or remove it",
            )

    def report(self, size: str, *remarks: str) -> None:
        names = self.fields.names
        parts = [size, some([f"{role} = {names[field]}" for role, field in self.found.items()]), *remarks]
        if self.unused:
            parts.append(f"unused: {some([names[field] or '(unnamed)' for field in self.unused])}")
        report(self.fields.source, *parts)

    def _by_usual_name(self, role: Role) -> int | None:
        candidates = role.candidates(self.fields.names, self.found.values())
        if not candidates:
            return None
        if role.numeric and len(candidates) > 1:
            candidates = list(filter(self.fields.is_numeric, candidates)) or candidates
        best, *others = candidates
        for other in others:
            if self.fields.alike(best, other, role.of_labels):
                continue
            first, second = self.fields.names[best], self.fields.names[other]
            if first == second:
                raise InputError(f"{self.fields.source} has more than one {self._described(best)}; rename one")
            raise self._error(
                f"{first!r} and {second!r} in {self.fields.source} differ, and either could be the {role.name}",
                {"for the first": {role.name: first}, "for the second": {role.name: second}},
                "Keep only one of them in the file",
            )
        return best

    def _error(self, cause: str, choices: Mapping[str, Mapping[str, Name]], change_of_file: str) -> InputError:
        return InputError(cause, *self.fixes(choices)) if self._fix else InputError(f"{cause}. {change_of_file}")

    def _described(self, field: int) -> str:
        return f"{self.fields.noun} {self.fields.names[field]!r}"

    @property
    def _all_names(self) -> str:
        return some(self.fields.names, 20) or "none"


def keys_fix(role: str, name: Name) -> Fix:
    return Fix(keys={role: name})


def disagreement(subject: str, readings: Mapping[str, Fix]) -> InputError:
    """For what an input says twice, and differently. `readings` has the fix that picks each statement."""
    fixes = (fix.used(f"to use {statement}") for statement, fix in readings.items())
    return InputError(f"{' and '.join(readings)} disagree on {subject}", *fixes)


@contextmanager
def keeping(**given: Mapping[str, Any]) -> Iterator[None]:
    """A fix replaces a keyword of the call. So if it sets one of these dicts, it gets the entries that were `given`."""
    try:
        yield
    except InputError as error:
        for fix in error.choices:
            fix.keywords = _merged({name: given[name] for name in fix.keywords if name in given}, fix.keywords)
        raise


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    nested = {key: _merged(old[key], new[key]) for key in new if isinstance(old.get(key), Mapping)}
    return {**old, **new, **nested}


def report(source: object, *parts: str) -> None:
    LOG.info("read %s: %s", source, "; ".join(filter(None, parts)))


def find_name(names: Sequence[str], name: str) -> list[int]:
    """The fields with exactly this name, or else with it in any letter case and punctuation."""
    exact = [field for field, each in enumerate(names) if each == name]
    return exact or [field for field, each in enumerate(names) if plain_name(each) == plain_name(name)]


def describes_the_row(name: str) -> bool:
    """Whether a column is known by its name to number, name or date its rows, and so holds no scores or grades."""
    return any(role.candidates([name]) for role in (ROW_NAME, TIME))


def fitting_axes(shape: Sequence[int], lengths: Collection[int], among: Iterable[int] | None = None) -> list[int]:
    """The axes that could have a role which needs one of `lengths`."""
    return [axis for axis in (range(len(shape)) if among is None else among) if shape[axis] in lengths]


@functools.lru_cache(2**16)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def snake_case(name: str) -> str:
    with_gaps = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", with_gaps).strip("_").casefold()
