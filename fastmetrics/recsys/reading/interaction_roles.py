"""The roles of the columns of a run, a test or a train set, and the unused columns that could change a result."""

import re
from collections.abc import Mapping
from dataclasses import replace

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import some
from fastmetrics.io.roles import Given, Reading, Role, RoleFix, describes_the_row, disagreement, plain_name, snake_case
from fastmetrics.io.tables import Table, Taken
from fastmetrics.recsys.reading.description import ROLES_OF
from fastmetrics.recsys.reading.layouts import FIRST_UNIX_TIME

USER = Role(
    "user",
    ("user_id uid user", "query_id qid topic_id query", "customer_id customer", "user_idx user_index"),
    likely=r"(session|visitor|member|reviewer|account|client|question)_?id|topic",
    of_labels=True,
)
ITEM = Role(
    "item",
    (
        "item_id iid item",
        "docno doc_id document_id corpus_id passage_id doc document",
        "movie_id movie",
        "product_id product",
        "item_idx item_index",
    ),
    likely=r"(song|track|book|article|news|video|business|anime|game|artist|recipe|venue|content|p)_?id"
    r"|asin|isbn|sku|(recommended_)?item(s|_?ids)?|docs|doc_?ids|recommendations|recs",
    of_labels=True,
)
GRADE = Role("grade", ("grade", "relevance rel relevant", "rating", "label", "judgement judgment"), numeric=True)
RANK = Role("rank", ("rank position",), numeric=True)
SCORE = Role(
    "score",
    ("score", "prediction"),
    likely=r"scores|pred|y_pred|est|pred(icted)?_(score|rating)|(cosine_)?sim(ilarity)?|prob(a|ability)?",
    numeric=True,
)
DISTANCE = Role("distance", ("distance dist",), numeric=True)
ROLES = {role.name: role for role in (USER, ITEM, GRADE, RANK, SCORE, DISTANCE)}
ORDERS = ("rank", "score", "distance")

BEST_FIRST = {"rank": "rank", "score": "-score", "distance": "distance"}
MOST_GRADE_WORDS = 20

_NAMES_GRADES = re.compile(r"(^|_)(label|grade|relevan(ce|t)|rel|rating|judge?ment|feedback|esci)(_|$)")
_NOT_RELEVANT = re.compile(r"(ir|no[nt]\W?)relevant|negative|disliked?", re.IGNORECASE)
_LISTED_NUMBERS = r"^\[?\d+(,? +|[;|] *)\d+(\W+\d+)*\]?$|^\[\d+(,\d+)*\]$"


def read_roles(
    table: Table, part: str, given: Given, fix: RoleFix, layout: Mapping[str, int] | None, row_numbers: tuple[str, ...]
) -> Reading:
    """The ids of the roles in `row_numbers` count rows of factors, so no other column can stand in for them."""
    roles = [_as_row_numbers(ROLES[name]) if name in row_numbers else ROLES[name] for name in ROLES_OF[part]]
    if any(given.get(role) is not None for role in ORDERS):
        roles = [role for role in roles if role.name not in ORDERS or role.name in given]
    reading = Reading(table, roles, given, fix, layout)
    reading.require("user", "item")
    if part == "test" and reading.is_open("grade"):
        rest = [column for column in reading.unused if not describes_the_row(table.names[column])]
        if [plain_name(table.names[column]) for column in rest] == ["score"]:  # as BEIR calls its grades
            reading.assign("grade", rest[0])
    return reading


def refuse_lists_as_text(table: Table, item: int, is_named: bool) -> None:
    """Cells that list numbers, or any with a separator under a plural name that the user has not chosen."""
    if table.types[item] != "VARCHAR":
        return
    is_plural = not is_named and plain_name(table.names[item]).endswith("s")
    is_list = f"regexp_matches(clean(c{item}), '{'[][ ,;|]' if is_plural else _LISTED_NUMBERS}')"
    starts_with_no_letter = f"c{item} < ':' OR prefix(c{item}, '[') OR c{item} > '{{'"  # cleaning and matching are slow
    condition = f"CASE WHEN {starts_with_no_letter} OR {is_plural} THEN {is_list} END"
    table.refuse(condition, "a cell must hold one item", Fix("if it lists several", split_items=True))


def require_one_order(reading: Reading, table: Table, taken: Taken, roles: list[str]) -> None:
    """Of a run's rank, score and distance, no one may put an item before another that a second puts first."""
    keys = [BEST_FIRST[role] for role in roles]
    steps = ", ".join(f"{key} < lag({key}) OVER own AS back_{number}" for number, key in enumerate(keys))
    goes_back = " OR ".join(f"back_{number}" for number in range(len(keys)))

    # Most runs list one user after another, best first, and then need no sort.
    as_listed = f"SELECT user_id = lag(user_id) OVER own AS goes_on, {steps} FROM {taken.rows} WINDOW own AS ()"
    users = f"(SELECT count(*) FROM {taken.groups})"
    is_sound = f"count_if(goes_on IS NOT TRUE) = {users} AND bool_or(goes_on AND ({goes_back})) IS NOT TRUE"
    if table.ask(f"SELECT {is_sound} FROM ({as_listed})")[0]:
        return
    in_order = f"SELECT *, {steps} FROM {taken.rows} WINDOW own AS (PARTITION BY user_id ORDER BY {', '.join(keys)})"
    if ids := table.ask(f"SELECT user_id, item_id FROM ({in_order}) WHERE {goes_back} ORDER BY ALL LIMIT 1"):
        names = {role: table.names[reading.found[role]] for role in roles}
        unnamed = {role: None for role in roles if role in reading.given}
        choices = {f"the column {name!r}": unnamed | {role: name} for role, name in names.items()}
        subject = f"the order of item {ids[1]!r} for user {ids[0]!r} in {table.source}"
        raise disagreement(subject, {fix.when: fix for fix in reading.fixes(choices)})


def refuse_unused_order(reading: Reading, table: Table) -> None:
    """A run without an order is taken as listed, unless a column of numbers could be one."""
    if reading.is_open(*ORDERS):
        readings = {"score": "if higher is better", "rank": "if lower is better"}
        reading.refuse_unused(readings, lambda column: _range_of_values(table, column) is not None)


def with_grades(reading: Reading, table: Table, numbers: Mapping[str, float], graded: bool) -> Table:
    """The table with these `numbers` for the words in its column of grades.

    Without grades every row is relevant. Unless the metrics are `graded`, only a grade of 0 or less changes that.
    """
    if numbers:
        return _with_numbers(reading, table, {str(word): number for word, number in numbers.items()})

    def matters(column: int) -> bool:
        span = _range_of_values(table, column)
        return span is not None and (graded or span[0] <= 0)

    reading.refuse_unused({"grade": "if it holds the grades"}, matters)
    for column in reading.unused if reading.is_open("grade") else ():
        words = table.words(column, MOST_GRADE_WORDS) or []
        is_likely = _NAMES_GRADES.search(snake_case(table.names[column])) or any(map(_NOT_RELEVANT.fullmatch, words))
        if len(words) > 1 and is_likely and not table.is_numeric(column):
            raise _words_error(reading, table, column, words)
    grade = reading.found.get("grade")
    if grade is None or _starts_with_a_number(table, grade):
        return table
    if grades := table.words(grade, MOST_GRADE_WORDS):
        raise _words_error(reading, table, grade, grades)
    return table


def _with_numbers(reading: Reading, table: Table, numbers: Mapping[str, float]) -> Table:
    if "grade" not in reading.found:
        fitting = [column for column in reading.unused if set(table.words(column, len(numbers)) or [""]) <= {*numbers}]
        if len(fitting) != 1:
            raise InputError(
                f"{'more than one' if fitting else 'no'} column of {table.source} has only the words "
                f"{some(list(numbers))}. Give each word a number",
                *reading.fixes({"to name the column": {"grade": ...}}),
            )
        reading.assign("grade", fitting[0])
    column = reading.found["grade"]
    cases = " ".join(f"WHEN {table.engine.text(word)} THEN {float(number)}" for word, number in numbers.items())
    grade = f"CASE {table.id_text(column)} {cases} END::DOUBLE"
    table.refuse(f"({grade}) IS NULL", f"`grades` has no number for its {table.names[column]}")
    return table.with_column(column, grade)


def _starts_with_a_number(table: Table, column: int) -> bool:
    """So that a usual table is not read once more."""
    return (table.ask(f"SELECT {table.number(column)} IS NOT NULL FROM {table.cells} LIMIT 1") or [True])[0]


def _words_error(reading: Reading, table: Table, column: int, words: list[str]) -> InputError:
    return InputError(
        f"the column {table.names[column]!r} of {table.source} could hold grades, but as words",
        Fix("with a number for each word", grades=dict.fromkeys(words, ...)),
        *reading.fixes({"to make every row relevant": {"grade": None}}),
    )


def _range_of_values(table: Table, column: int) -> tuple[float, float] | None:
    """None for a column that cannot be a grade or a score: words, a constant, times, or the rows' own names."""
    span = None if describes_the_row(table.names[column]) else table.ranges([column]).get(column)
    return None if span is None or span[0] == span[1] or span[0] >= FIRST_UNIX_TIME else span


def _as_row_numbers(role: Role) -> Role:
    return replace(role, usual=tuple(" ".join(role.usual).split()), of_labels=False, numeric=True)
