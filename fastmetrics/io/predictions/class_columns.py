"""The columns of class scores: those that are numbered, or that the labels name."""

import re
from collections import defaultdict
from typing import NamedTuple

from fastmetrics.core import one_hot
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import NUMBER, as_number
from fastmetrics.io.class_names import places_of
from fastmetrics.io.roles import describes_the_row, plain_name, snake_case
from fastmetrics.io.tables import Table

_WORDS = "scores?|probs?|probas?|probability|logits?|pred|output|class|c|p|s"
_LONG_WORDS = "scores?|probs?|probas?|probabilit(?:y|ies)|logits?|softmax|confidence|pred|predicted|predictions?"
_PHRASE = rf"(?:[a-z]+_)*?(?:(?:{_LONG_WORDS})_)+(?:(?:class|label|of)_)*"
"""Such as prediction_score_ and model_probability_of_."""
_NUMBERED = re.compile(rf"((?:y_)?(?:(?:{_WORDS})_?){{0,2}}|{_PHRASE})([0-9]+)")
_AFFIXED = (re.compile(rf"({_PHRASE}|(?:{_WORDS})_)(.+)()"), re.compile(rf"()(.+)(_(?:{_WORDS}))"))


class ClassColumns(NamedTuple):
    columns: list[int]
    of_labels: list[int] | None = None
    """The class of each distinct label. Without these, labels are class numbers."""


def find(table: Table, free: list[int], labels: list[str]) -> ClassColumns | None:
    """Among the `free` columns."""
    are_numbers = all(NUMBER.fullmatch(label) for label in labels)
    groups = _numbered(table, free, labels) if are_numbers else _named(table, free, labels, complete=True)
    if len(groups) > 1:
        fixes = (listing(table, group.columns) for group in groups)
        raise InputError(f"{table.source} has more than one set of columns for the classes", *fixes)
    return groups[0] if groups else None


def in_order_of_names(table: Table, columns: list[int]) -> list[int]:
    """As they stand, unless their names number them from 0 in another order."""
    places = places_of([table.names[column] for column in columns], range(len(columns)))
    return columns if places is None else [columns[place] for place in places]


def as_listed(table: Table, columns: list[int], labels: list[str]) -> ClassColumns:
    """The user's columns, in class order. Labels are their names, or else class numbers."""
    named = _named(table, columns, labels, complete=False) if len(columns) > 1 else []
    are_numbers = all(NUMBER.fullmatch(label) for label in labels)
    if not named or (are_numbers and not set(labels) <= {table.names[column] for column in columns}):
        return ClassColumns(columns)
    group = named[0]
    places = {column: place for place, column in enumerate(columns)}
    return ClassColumns(columns, [places[group.columns[number]] for number in group.of_labels or []])


def numeric(table: Table, columns: list[int]) -> list[int]:
    """Those that could hold scores."""
    return list(table.ranges([column for column in columns if not describes_the_row(table.names[column])]))


def listing(table: Table, columns: list[int], when: str = "") -> Fix:
    """The fix that names these columns."""
    names = [table.names[column] for column in columns]
    first, last = min(columns), max(columns)
    if len(columns) > 4 and columns == in_order_of_names(table, list(range(first, last + 1))):
        names = [f"{table.names[first]}..{table.names[last]}"]
    return Fix(when, score_column=names)


def _numbered(table: Table, free: list[int], labels: list[str]) -> list[ClassColumns]:
    """Such as p0, p1 and p2. Numbers that do not count from 0 must be the labels themselves."""
    groups: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for column in free:
        if found := _NUMBERED.fullmatch(snake_case(table.names[column])):
            groups[plain_name(found[1])].append((int(found[2]), column))
    classes = []
    for group in (sorted(group) for group in groups.values() if len(group) > 1):
        numbers = [number for number, _ in group]
        columns = [column for _, column in group]
        places = {str(number): place for place, number in enumerate(numbers)}
        wanted = [as_number(label) for label in labels]
        if numbers == list(range(len(numbers))):
            classes.append(ClassColumns(columns))
        elif len(places) == len(numbers) and set(wanted) <= places.keys() and max(map(int, wanted)) >= len(numbers):
            classes.append(ClassColumns(columns, [places[label] for label in wanted]))
        else:
            raise InputError(
                f"the numbered score columns of {table.source} neither count from 0 nor match its labels",
                listing(table, columns, "if the labels count them from 0"),
            )
    return classes


def _named(table: Table, free: list[int], labels: list[str], *, complete: bool) -> list[ClassColumns]:
    """Such as cat and dog, or prob_cat and prob_dog. `complete` looks for classes that no label names."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for column in free:
        groups[""][column] = table.names[column]
        for found in filter(None, (pattern.fullmatch(snake_case(table.names[column])) for pattern in _AFFIXED)):
            groups[f"{found[1]}*{found[3]}"][column] = found[2]
    classes = []
    for affix, names in groups.items():
        if (own := _columns_of(labels, names)) is None:
            continue
        columns = _with_absent_classes(table, sorted(set(own)), free) if complete and not affix else list(names)
        places = {column: place for place, column in enumerate(columns)}
        if len(columns) > 1:
            classes.append(ClassColumns(columns, [places[column] for column in own]))
    return classes


def _columns_of(labels: list[str], names: dict[int, str]) -> list[int] | None:
    """The one column that each label names: exactly, else in any letter case, else in any punctuation."""
    for spell in (str, str.casefold, plain_name):
        index = defaultdict(list)
        for column, name in names.items():
            index[spell(name)].append(column)
        if all(len(index[spell(label)]) == 1 for label in labels):
            return [index[spell(label)][0] for label in labels]
    return None


def _with_absent_classes(table: Table, named: list[int], free: list[int]) -> list[int]:
    """Another column of numbers could be a class that is no sample's label. Only probabilities can tell."""
    others = numeric(table, sorted(set(free) - set(named)))
    if not others:
        return named
    for columns in (sorted([*named, *_shares(table, others)]), named):
        if _add_up(table, columns):
            return columns
    raise InputError(
        f"no label of {table.source} names the column {table.names[others[0]]!r}, which could change the result",
        listing(table, named, "to leave it out"),
        listing(table, sorted([*named, *others]), "if all are classes"),
    )


def _shares(table: Table, columns: list[int]) -> list[int]:
    return [column for column, (low, high) in table.ranges(columns).items() if low >= 0 and high <= 1]


def _add_up(table: Table, columns: list[int]) -> bool:
    return _shares(table, columns) == columns and one_hot.are_probabilities(table.numbers(columns), 1)
