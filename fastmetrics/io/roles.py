"""Giving roles to the columns of a table, the keys of a file and the axes of an array, so that no guess decides.

A field gets a role because the user says so, from a known layout, or by a usual name; never by being left over. Two
fields that could both have a role are refused, and so is an unused one that could fill an empty role and change the
result. What an input says twice must agree. Each refusal names the option for every reading, and
each reading that goes through is reported in one line.
"""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import LOG, some

Given: TypeAlias = Mapping[str, str | None]
"""The user's choice of a field for some roles. None leaves a role empty."""

Cure: TypeAlias = Callable[[str, str | None], str]
"""Spells the option that gives a role to a field."""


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
        self, fields: Fields, roles: Iterable[Role], given: Given, cure: Cure, layout: Mapping[str, int] | None = None
    ) -> None:
        self.fields = fields
        self.found: dict[str, int] = {}
        self._role_of: dict[int, str] = {}
        self._roles = {role.name: role for role in roles}
        self._given = {role: name for role, name in given.items() if role in self._roles}
        self._cure = cure
        for role, name in self._given.items():
            if name is not None:
                self.assign(role, self.named(name))
        for each in self._roles.values():
            if each.name in self._given:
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
        return not any(role in self.found or role in self._given for role in roles)

    def require(self, *roles: str) -> None:
        if missing := [role for role in roles if role not in self.found]:
            names = " or ".join(self._roles[role].first_name for role in missing)
            raise InputError(
                f"{self.fields.source} has no {self.fields.noun} named {names}; it has: {self._all_names}. "
                f"Say which is which with {' and '.join(self._cure(role, 'NAME') for role in missing)}"
            )

    def refuse_unused(self, readings: Mapping[str, str], matters: Callable[[int], bool]) -> None:
        """If the roles of `readings` are open, refuse an unused field that `matters`. Each role says when it fits."""
        if not self.is_open(*readings):
            return
        for field in self.unused:
            if matters(field):
                name = self.fields.names[field]
                cures = [f"{self._cure(role, name)} {when}" for role, when in readings.items()]
                raise InputError(
                    f"{self.fields.source} has the unused {self._described(field)}, which could change the result; "
                    f"pass {', '.join(cures)}, or {self._cure(next(iter(readings)), None)} to leave it out"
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
            raise InputError(
                f"{first!r} and {second!r} in {self.fields.source} differ, and either could be the {role.name}; "
                f"pass {self._cure(role.name, first)} or {self._cure(role.name, second)}"
            )
        return best

    def _described(self, field: int) -> str:
        return f"{self.fields.noun} {self.fields.names[field]!r}"

    @property
    def _all_names(self) -> str:
        return some(self.fields.names, 20) or "none"


def disagreement(subject: str, readings: Mapping[str, str]) -> InputError:
    """For what an input says twice, and differently. `readings` has the option that picks each statement."""
    cures = ", or ".join(f"{cure} to go by {statement}" for statement, cure in readings.items())
    return InputError(f"{' and '.join(readings)} disagree on {subject}; pass {cures}")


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
