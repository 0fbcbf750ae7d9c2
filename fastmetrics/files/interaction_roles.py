"""The roles of the columns of a run, a test or a train set, and the unused columns that could change a result."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace

from fastmetrics.core.roles import Given, Reading, Role, describes_the_row, plain_name
from fastmetrics.files.description import ROLES_OF, column_cure
from fastmetrics.files.layouts import FIRST_UNIX_TIME
from fastmetrics.files.tables import Table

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

_LOWER_MAY_BE_BETTER = re.compile(r"rank|order|pos|place|dist|loss|cost|err|l2|price")


def read_roles(
    table: Table, part: str, given: Given, layout: Mapping[str, int] | None, row_numbers: tuple[str, ...]
) -> Reading:
    """The ids of the roles in `row_numbers` count rows of factors, so no other column can stand in for them."""
    roles = [_as_row_numbers(ROLES[name]) if name in row_numbers else ROLES[name] for name in ROLES_OF[part]]
    if any(given.get(role) is not None for role in ORDERS):
        roles = [role for role in roles if role.name not in ORDERS or role.name in given]
    reading = Reading(table, roles, given, functools.partial(column_cure, part), layout)
    reading.require("user", "item")
    item = reading.found["item"]
    if (
        layout is None
        and "item" not in given
        and plain_name(table.names[item]).endswith("s")
        and not table.holds_lists(item)
    ):
        table.refuse(
            f"regexp_matches({table.id_text(item)}, '[][ ,;|]')", "a cell of text must hold one item; give each its row"
        )
    if part == "test" and reading.is_open("grade"):
        rest = [column for column in reading.unused if not describes_the_row(table.names[column])]
        if [plain_name(table.names[column]) for column in rest] == ["score"]:  # as BEIR calls its grades
            reading.assign("grade", rest[0])
    return reading


def refuse_unused_order(reading: Reading, table: Table) -> None:
    """A run without an order is taken as listed, if no column of numbers disagrees with that."""

    def matters(column: int) -> bool:
        if _range_of_values(table, column) is None:
            return False
        values = f"SELECT c{reading.found['user']} AS user_id, {table.number(column)} AS n FROM {table.cells}"
        steps = "SELECT n - lag(n) OVER (PARTITION BY user_id ORDER BY rowid) AS step"
        rows = table.engine.create("TABLE", values)
        rises, falls = table.ask(f"SELECT bool_or(step > 0), bool_or(step < 0) FROM ({steps} FROM {rows})")
        return bool(rises or (falls and _LOWER_MAY_BE_BETTER.search(plain_name(table.names[column]))))

    if reading.is_open(*ORDERS):
        reading.refuse_unused({"score": "if higher is better", "rank": "if lower is better"}, matters)


def refuse_unused_grades(reading: Reading, table: Table, graded: bool) -> None:
    """Without grades every row is relevant. Unless the metrics are `graded`, only a grade of 0 or less changes that."""

    def matters(column: int) -> bool:
        span = _range_of_values(table, column)
        return span is not None and (graded or span[0] <= 0)

    reading.refuse_unused({"grade": "if it holds the grades"}, matters)


def _range_of_values(table: Table, column: int) -> tuple[float, float] | None:
    """None for a column that cannot be a grade or a score: words, a constant, times, or the rows' own names."""
    span = None if describes_the_row(table.names[column]) else table.ranges([column]).get(column)
    return None if span is None or span[0] == span[1] or span[0] >= FIRST_UNIX_TIME else span


def _as_row_numbers(role: Role) -> Role:
    return replace(role, usual=tuple(" ".join(role.usual).split()), of_labels=False, numeric=True)
