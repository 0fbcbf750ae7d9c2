"""The layouts without a header, each known by a signature that every row meets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.io.engine import Engine, reading
from fastmetrics.io.table_files import typed_table
from fastmetrics.io.tables import RowRule, Table
from fastmetrics.io.text import BLANKS, QUOTED_SEPARATORS, Head
from fastmetrics.io.text_tables import open_text, split_lines
from fastmetrics.recsys.reading.description import Format

FIRST_UNIX_TIME = 10**8
"""In 1973. No grade is as large, and no interaction was logged earlier."""
NCF_START = re.compile(r'"?\( *[0-9]+ *, *[0-9]+ *\)')


@dataclass(frozen=True)
class Layout:
    name: str
    format: Format
    """Its name in ``formats``."""
    parts: tuple[str, ...]
    """The inputs that it can be."""
    columns: tuple[str, ...]
    roles: Mapping[str, int]
    each_row: str
    """The signature, as a condition on the cells c0, c1, ..."""
    whole_file: str = "true"
    """And as a condition on all the ``{cells}``, or on the ``{rows}`` that were taken from them."""
    signature: str = ""
    separators: tuple[str, ...] = (BLANKS, *QUOTED_SEPARATORS)
    as_trec_eval: bool = True
    """Whether it follows trec_eval, and not the recommender tools, in ordering ties and in skipping users."""
    comments: bool = False
    open_ended: bool = False

    @property
    def line(self) -> str:
        return f"a line of {self.name} is '{' '.join(self.columns)}'"


_QRELS = {"user": 0, "item": 2, "grade": 3}
_IS_GRADE = f"abs(number(c3)) < {FIRST_UNIX_TIME}"
_TREC_RUN = Layout(
    "a TREC run",
    "trec",
    ("run",),
    ("query", "Q0", "doc", "rank", "score", "tag"),
    {"user": 0, "item": 2, "score": 4},
    each_row="CASE WHEN c1 = 'Q0' THEN true ELSE upper(trim(c1)) IN ('Q0', '0') END",
    signature="whose second field is Q0, or constant",
    comments=True,
    open_ended=True,
)
_ARE_1_TO_N = "min(rank) = 1 AND max(rank) = count(*) AND 2 * sum(rank) = count(*) * (count(*) + 1)"
_MS_MARCO_RUN = Layout(
    "an MS MARCO run",
    "msmarco",
    ("run",),
    ("qid", "pid", "rank"),
    {"user": 0, "item": 1, "rank": 2},
    each_row="number(c2) >= 1",
    whole_file=f"""SELECT bool_and(sound) AND (max(size) = 1 OR NOT bool_and(falls)) FROM (
        SELECT {_ARE_1_TO_N} AS sound, count(*) AS size,
            arg_min(rank, place) = count(*) AND arg_max(rank, place) = 1 AS falls
        FROM (SELECT *, row_number() OVER () AS place FROM {{rows}}) GROUP BY user_id
    )""",
    signature="whose ranks are 1 to n in each query, and do not fall down every list as scores do",
)
LAYOUTS = (
    _TREC_RUN,
    replace(_TREC_RUN, each_row="true", whole_file="SELECT count(DISTINCT c1) = 1 FROM {cells}"),
    _MS_MARCO_RUN,
    replace(
        _MS_MARCO_RUN,
        name="a ColBERT run",
        columns=("qid", "pid", "rank", "score"),
        whole_file=f"SELECT bool_and(sound) FROM (SELECT {_ARE_1_TO_N} AS sound FROM {{rows}} GROUP BY user_id)",
        signature="whose ranks are 1 to n in each query",
    ),
    Layout(
        "TREC qrels",
        "trec",
        ("test", "train"),
        ("query", "iteration", "doc", "grade"),
        _QRELS,
        each_row=f"regexp_full_match(clean(c1), '[A-Za-z]*[0-9]{{0,2}}([.][0-9]+)?') AND {_IS_GRADE}",
        # Some collections keep a round or a subtopic there. Items, which stand there in other files, are many more.
        whole_file="""SELECT bool_and(upper(clean(c1)) IN ('0', 'Q0')) OR (
            count(DISTINCT c1) < count(DISTINCT c2) AND (count(DISTINCT c1) = 1 OR count(DISTINCT c0) < count(*))
        ) OR bool_and(number(c1) IS NOT NULL AND number(c2) IS NULL) FROM {cells}""",
        signature="whose second field is constant, or the number of a round",
        comments=True,
    ),
    Layout(
        "MovieLens ratings",
        "movielens",
        ("test", "train"),
        ("user", "item", "rating", "timestamp"),
        {"user": 0, "item": 1, "grade": 2},
        each_row=f"number(c3) >= {FIRST_UNIX_TIME}",
        signature="whose last field is a Unix time",
        separators=("::", BLANKS, *QUOTED_SEPARATORS),
        as_trec_eval=False,
    ),
)


def layouts_of(part: str, wanted: str) -> list[Layout]:
    """MS MARCO's qrels are TREC's."""
    wanted = "trec" if wanted == "msmarco" and part != "run" else wanted
    return [layout for layout in LAYOUTS if part in layout.parts and wanted in {"auto", layout.format}]


def fitting(engine: Engine, head: Head, layouts: list[Layout], *, told: bool) -> Iterator[tuple[Layout, str]]:
    """Each layout that the first rows fit, with its separator. If the user has `told` it, only their width counts."""
    for layout in layouts:
        width = len(layout.columns)
        for separator in layout.separators:
            rows = [row.cells for row in head.rows(separator, comments=layout.comments)]
            if not rows or any(len(row) < width or (len(row) > width and not layout.open_ended) for row in rows):
                continue
            cells = {f"c{column}": np.array([row[column] for row in rows], object) for column in range(width)}
            has_numbers = [f"number(c{column}) IS NOT NULL" for column in _number_columns(layout)]
            fits = " AND ".join([f"({'true' if told else layout.each_row})", *has_numbers])
            if engine.value(f"SELECT bool_and(({fits}) IS TRUE) FROM {engine.register(cells)}"):
                yield layout, separator


def open_layout(engine: Engine, head: Head, layout: Layout, separator: str, fixes: list[Fix]) -> Table:
    """`fixes` say how else to read the file. Without any, the user has named its layout, so it needs no signature."""
    rules = [RowRule(f"c{len(layout.columns) - 1} IS NOT NULL", layout.line)]
    if fixes:
        rules.append(RowRule(layout.each_row, f"{layout.line}, {layout.signature}", fixes))
    return open_text(
        engine,
        head.path,
        separator,
        list(layout.columns),
        *rules,
        comments=layout.comments,
        open_ended=layout.open_ended,
    )


def looks_like_lists(head: Head) -> bool:
    rows = head.rows(BLANKS)
    return bool(rows) and all(cell.isascii() and cell.isdecimal() for row in rows for cell in row.cells)


def open_lists(engine: Engine, head: Head, fixes: list[Fix]) -> Table:
    """LightGCN's ``user item item ...``. With `fixes`, a file that could be a table is refused."""
    with reading(head.path):
        lines = engine.create("TABLE", split_lines(engine, head.path, BLANKS))
    if fixes and (doubt := _why_not_lists(engine, lines)):
        raise InputError(f"{head.path} {doubt}", *fixes)
    pairs = engine.create("VIEW", f"SELECT fields[1], unnest(fields[2:]) FROM {lines}")
    return typed_table(engine, str(head.path), pairs, ["first field", "other fields"])


def open_ncf(engine: Engine, head: Head) -> Table:
    """``(user,test item) item item ...``. The test item stays in the list."""
    with reading(head.path):
        lines = f"SELECT array_to_string(fields, ' ') AS line FROM ({split_lines(engine, head.path, BLANKS)})"
        lines = engine.create("TABLE", f"FROM ({lines}) WHERE regexp_matches(line, '[^,;]')")
    is_plain = f"regexp_full_match(clean(line), '{NCF_START.pattern}[0-9 ,;\"]*')"
    if odd := engine.value(f"SELECT line FROM {lines} WHERE NOT {is_plain} LIMIT 1"):
        raise InputError(f"{head.path} has the line {odd[:80]!r}, but a line of NCF is '(user,item) item item ...'")
    numbers = f"SELECT regexp_extract_all(line, '[0-9]+') AS fields FROM {lines}"
    pairs = engine.create("VIEW", f"SELECT fields[1], unnest(fields[2:]) FROM ({numbers})")
    return typed_table(engine, str(head.path), pairs, ["first field", "other fields"])


def _why_not_lists(engine: Engine, lines: str) -> str | None:
    line = "array_to_string(fields, ' ')"
    if odd := engine.value(f"SELECT {line} FROM {lines} WHERE NOT regexp_full_match({line}, '[0-9 ]+') LIMIT 1"):
        return f"has the line {odd[:80]!r}, but a line of lists is 'user item item ...' in plain digits"
    shortest, longest = engine.row(f"SELECT min(len(fields)), max(len(fields)) FROM {lines}")
    if longest <= 2:
        return None
    if user := engine.value(f"SELECT fields[1] FROM {lines} GROUP BY ALL HAVING count(*) > 1 ORDER BY 1 LIMIT 1"):
        return f"has several lines for user {user}, so it is not lists of 'user item item ...'"
    if shortest != longest or longest > 4:
        return None
    return (
        f"has {longest} numbers on every line, which could be lists of 'user item item' or triples of 'user item grade'"
    )


def _number_columns(layout: Layout) -> list[int]:
    return [column for role, column in layout.roles.items() if role not in {"user", "item"}]
