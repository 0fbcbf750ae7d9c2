"""Making two tables' ids comparable, and refusing two that write them in different ways."""

from typing import NamedTuple

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import (
    GROUPED,
    MISSING_WORDS,
    WHOLE_WITH_POINT,
    CompareIds,
    missing_word_error,
    twins_error,
)
from fastmetrics.io.engine import Engine

MANY_IDS = 100
MANY_ROWS = 1000
"""With this many ids or rows on each side, even a bad model has an item in common with the test."""

ITEM_SEPARATORS = r"[][(){}\s,;|\x22\x27]+"
"""Between the items of a list that was saved as text. The last two are the quotes."""

_ROUNDED = "[1-9][.,][0-9]{1,5}E[+][1-9][0-9]"
_MAY_BE_RESPELLED = " OR ".join(["id < '1' AND id <> '0'", *(f"contains(id, '{mark}')" for mark in ".,+-")])


class IdColumn(NamedTuple):
    source: str
    rows: str
    role: str
    """Either user or item."""

    @property
    def column(self) -> str:
        return f"{self.role}_id"

    @property
    def ids(self) -> str:
        return f"(SELECT {self.column} AS id FROM {self.rows})"


def of_one_type(engine: Engine, first: IdColumn, second: IdColumn, compare: CompareIds) -> tuple[IdColumn, IdColumn]:
    """Both sides with integer ids, or else with text."""
    are_integers = [has_integers(engine, side) for side in (first, second)]

    def as_text(side: IdColumn, has_integers: bool) -> IdColumn:
        if all(are_integers) or not (has_integers or compare == "number"):
            return side
        ids = f"{side.column}::TEXT" if has_integers else f"id_as_number({side.column})"
        return side._replace(rows=engine.create("TABLE", f"SELECT * REPLACE ({ids} AS {side.column}) FROM {side.rows}"))

    return as_text(first, are_integers[0]), as_text(second, are_integers[1])


def require_common_id(engine: Engine, first: IdColumn, second: IdColumn, *, by_chance: bool = False) -> None:
    """With `by_chance`, few ids may well have none in common, unless letter case is all that parts them."""
    if _have_common_id(engine, first, second):
        return
    if by_chance and not _are_many(engine, first, second):
        lowered = (f"SELECT lower(id::TEXT) FROM {side.ids}" for side in (first, second))
        if not engine.value(f"SELECT count(*) FROM ({' INTERSECT '.join(lowered)})"):
            return
    starts = (
        engine.value(f"SELECT list(id) FROM (SELECT DISTINCT id FROM {side.ids} ORDER BY id LIMIT 3)")
        for side in (first, second)
    )
    raise InputError(
        f"{first.source} and {second.source} have no {first.role} in common: their ids start with "
        f"{' and '.join(map(str, starts))}. Check that both use the same ids, in the right columns",
        Fix("if they do", compare_ids="text"),
    )


def has_integers(engine: Engine, side: IdColumn) -> bool:
    return engine.types(side.rows)[side.column] == "BIGINT"


def _have_common_id(engine: Engine, first: IdColumn, second: IdColumn) -> bool:
    return bool(engine.value(f"SELECT 1 FROM {first.ids} SEMI JOIN {second.ids} USING (id) LIMIT 1"))


def _are_many(engine: Engine, *sides: IdColumn) -> bool:
    many = f"SELECT count(DISTINCT id) >= {MANY_IDS} OR count(*) >= {MANY_ROWS}"
    return all(engine.value(f"{many} FROM {side.ids}") for side in sides)


def refuse_misspelled(engine: Engine, first: IdColumn, second: IdColumn) -> None:
    """Refuse text that would pass for an id of its own, but is a missing value, a list, or another id respelled.

    `second` is the smaller side.
    """
    if has_integers(engine, first):
        return
    in_both = f"FROM {second.ids} WHERE id IN {MISSING_WORDS} AND id IN (FROM {first.ids} WHERE id IN {MISSING_WORDS})"
    if engine.value(f"FROM {second.ids} WHERE id IN {MISSING_WORDS} LIMIT 1") and (word := engine.value(in_both)):
        raise missing_word_error(f"{first.source} and {second.source}", word)
    if first.role == "item":
        _refuse_lists(engine, first, second)
    _refuse_twins(engine, first, second)


def _refuse_lists(engine: Engine, *sides: IdColumn) -> None:
    """Only one side has ids with separators, and a part of one is an id of the other. Titles are on both sides."""
    has_separator = f"regexp_matches(id, '{ITEM_SEPARATORS}')"
    have_some = [bool(engine.value(f"SELECT 1 FROM {side.ids} WHERE {has_separator} LIMIT 1")) for side in sides]
    if have_some[0] == have_some[1]:
        return
    listing, other = sides if have_some[0] else sides[::-1]
    parts = f"SELECT id AS whole, unnest(regexp_split_to_array(id, '{ITEM_SEPARATORS}')) AS id FROM {listing.ids}"
    is_list = f"{has_separator} AND NOT is_numeric_id(id)"
    if cell := engine.value(f"SELECT min(whole) FROM ({parts} WHERE {is_list}) SEMI JOIN {other.ids} USING (id)"):
        raise InputError(
            f"{listing.source} has the item {cell[:80]!r}, of which a part is an item of {other.source}",
            Fix("if it lists several", split_items=True),
            Fix("if it is one id", compare_ids="text"),
        )


def _refuse_twins(engine: Engine, first: IdColumn, second: IdColumn) -> None:
    """Refuse an id without a partner that equals one of the other side as a number.

    A side may hold both 007 and 7: they stay apart if one has its partner. No one keeps 7 and 7.0 apart, though.
    """
    is_respelled = f"CASE WHEN id >= ':' THEN false WHEN {_MAY_BE_RESPELLED} THEN is_numeric_id(id) END"
    if not any(engine.value(f"SELECT 1 FROM {side.ids} WHERE {is_respelled} LIMIT 1") for side in (second, first)):
        return
    for side in (first, second):
        if rounded := engine.value(f"SELECT id FROM {side.ids} WHERE id ~ '{_ROUNDED}' LIMIT 1"):
            raise InputError(
                f"{side.source} has the {side.role} {rounded!r}, which a spreadsheet seems to have rounded. "
                "Save the ids as text",
                Fix("if that is the id", compare_ids="text"),
            )
    rough = f"try_cast(CASE WHEN id ~ '{GROUPED.pattern}' THEN replace(id, ',', '') ELSE with_point(id) END AS DOUBLE)"
    near = f"SELECT DISTINCT id FROM {first.ids} WHERE id < ':' AND {rough} IN (SELECT {rough} FROM {second.ids})"
    ours, theirs = (
        engine.create("TABLE", f"SELECT id, id_as_number(id) AS number FROM ({ids}) WHERE is_numeric_id(id)")
        for ids in (near, f"SELECT DISTINCT id FROM {second.ids}")
    )
    alone = f"a.id NOT IN (SELECT id FROM {theirs})", f"b.id NOT IN (SELECT id FROM {ours})"
    has_point = " OR ".join(f"regexp_full_match({side}.id, '{WHOLE_WITH_POINT.pattern}')" for side in "ab")
    is_mistake = f"({' AND '.join(alone)}) OR (({' OR '.join(alone)}) AND ({has_point}))"
    pairs = f"{ours} a JOIN {theirs} b ON a.number = b.number AND a.id <> b.id"
    if twins := engine.row(f"SELECT a.id, b.id FROM {pairs} WHERE {is_mistake} ORDER BY ALL LIMIT 1"):
        error = twins_error(first.source, twins[0], second.source, twins[1])
        if not _have_common_id(engine, first, second):
            error.cause = f"there is no {first.role} in common: {error.cause}"
        raise error
