"""What the user has said about the inputs of a recommender evaluation: their formats, and their columns' roles."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, TypeAlias

from fastmetrics.core import checks
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.io.roles import Given, Name, find_name

Format = Literal["auto", "table", "no-header", "trec", "msmarco", "movielens", "lists"]
UnknownIds = Literal["error", "miss", "drop"]
IdenticalIds = Literal["drop", "keep"]
Columns: TypeAlias = Mapping[str, Any]
"""Roles and their columns, as in ``{"item": "movieId"}``; or for one input, ``{"test": {"item": "movieId"}}``."""

ROLES_OF = {
    "run": ("user", "item", "rank", "score", "distance"),
    "test": ("user", "item", "grade"),
    "train": ("user", "item"),
    "candidates": ("user", "item"),
}
ROLES = ("user", "item", "grade", "rank", "score", "distance")


@dataclass
class Description:
    """A shared name counts in each input that has such a column, and at least one must. An input's own always does."""

    columns: Columns = field(default_factory=dict)
    formats: Mapping[str, Format] = field(default_factory=dict)
    header: bool = True
    """If False, a table without a known header or layout is read by position."""
    grades: Mapping[str, float] = field(default_factory=dict)
    """The number for each word in a column of grades."""
    split_items: bool = False
    _found: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for name, given, allowed in (
            ("columns", self.columns, (*ROLES, *ROLES_OF)),
            ("formats", self.formats, ROLES_OF),
        ):
            checks.keys(given, name, allowed)
        if not isinstance(self.grades, Mapping) or not all(map(_is_number, self.grades.values())):
            raise InputError(f"grades must give a number for each word, as in {{'E': 1, 'I': 0}}, not {self.grades!r}")
        for part, roles in ROLES_OF.items():
            checks.keys(self.columns.get(part, {}), f"the columns of {part}", roles)
            checks.choice(self.format_of(part), f"the format of {part}", Format)

    def format_of(self, part: str) -> Format:
        return self.formats.get(part, "auto")

    def names_columns_of(self, part: str) -> bool:
        return bool(self.columns.get(part)) or any(self.columns.get(role) is not None for role in ROLES_OF[part])

    def given(self, part: str, names: list[str]) -> Given:
        """The choices that apply to an input with these columns."""
        shared = {role: _as_name(self.columns[role]) for role in ROLES_OF[part] if role in self.columns}
        present = {role: name for role, name in shared.items() if name is None or find_name(names, name)}
        return present | {role: _as_name(name) for role, name in self.columns.get(part, {}).items()}

    @property
    def keywords(self) -> dict[str, Mapping[str, Any]]:
        """The columns and formats, without the entries that say nothing."""
        return {
            "columns": {key: names for key, names in self.columns.items() if names != {}},
            "formats": {part: name for part, name in self.formats.items() if name != "auto"},
        }

    def column_fix(self, part: str, role: str, name: Name) -> Fix:
        is_own = role in {"user", "item"} or role in self.columns.get(part, {})
        return Fix(columns={part: {role: name}} if is_own else {role: name})

    def mark_found(self, given: Given) -> None:
        self._found.update(given)

    def require_all_found(self) -> None:
        for role in ROLES:
            if self.columns.get(role) is not None and role not in self._found:
                raise InputError(f"no input that takes a {role} has a column named {self.columns[role]!r}")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _as_name(column: Any) -> str | None:
    return None if column is None else str(column)
