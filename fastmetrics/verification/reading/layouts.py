"""The layouts of lists without a header. One counts only if it is the only one that every row fits."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.io.engine import Engine
from fastmetrics.io.tables import Table
from fastmetrics.io.text import SEPARATORS, Head
from fastmetrics.io.text_tables import open_text

GENUINE = "1", "1.0", "true", "yes", "target", "tgt", "genuine", "same", "match", "bonafide"
IMPOSTOR = (
    *("0", "0.0", "-1", "-1.0", "false", "no", "nontarget", "imp", "impostor", "imposter"),
    *("different", "diff", "nonmatch", "mismatch", "spoof"),
)
OF_SPOOFING = "bonafide", "spoof"
WORD = "replace(replace(replace(lower(clean({0})), 'non-', 'non'), '_', ''), ' ', '')"

_IS_NAME = "({0} IS NOT NULL AND coalesce(number({0}) = round(number({0})), true))"
_FITS = {
    "label": f"{WORD} IN {(*GENUINE, *IMPOSTOR)}",
    "score": "number({0}) IS NOT NULL AND lower(clean({0})) NOT IN ('true', 'false', 'yes', 'no')",
    "first": _IS_NAME,
    "second": _IS_NAME,
    "-": "true",
}


class Layout(NamedTuple):
    line: str
    """The role of each column. A dash has none."""
    is_of_spoofing: bool = False

    @property
    def roles(self) -> dict[str, int]:
        return {role: column for column, role in enumerate(self.line.split()) if role != "-"}

    @property
    def condition(self) -> str:
        conditions = [_FITS[role].format(f"c{column}") for role, column in self.roles.items()]
        if "label" in self.roles:
            word = WORD.format(f"c{self.roles['label']}")
            conditions += [f"({word} IN {OF_SPOOFING}) = {self.is_of_spoofing}"] if len(self.roles) > 2 else []
        return f"bool_and(({' AND '.join(conditions)}) IS TRUE)"


LAYOUTS = (
    Layout("label first second"),  # VoxCeleb
    Layout("first second label"),  # Kaldi and IJB
    Layout("first second score"),
    Layout("score first second"),
    Layout("label first second score"),
    Layout("first second label score"),
    Layout("first second score label"),
    Layout("score label"),
    Layout("label score"),
    Layout("first score"),
    Layout("score"),
    Layout("first - label score", is_of_spoofing=True),
    Layout("- first - - label", is_of_spoofing=True),
)


def open_layout(engine: Engine, head: Head, needed: Collection[str], keyword: str) -> tuple[Table, Layout] | None:
    """With the `needed` roles. `keyword` is the one that names the columns of this file."""
    for separator in SEPARATORS:
        rows = [row.cells for row in head.rows(separator)]
        if len(widths := set(map(len, rows))) != 1:
            continue
        (width,) = widths
        cells = {f"c{column}": np.array([row[column] for row in rows], object) for column in range(width)}
        wide_enough = [each for each in LAYOUTS if len(each.line.split()) == width and set(needed) <= each.roles.keys()]
        if not (layouts := wide_enough and _fitting(engine, engine.register(cells), wide_enough)):
            continue
        table = open_text(engine, head.path, separator, [str(place + 1) for place in range(width)])
        if len(layouts) > 1:
            layouts = _fitting(engine, table.cells, layouts) or layouts
        if len(layouts) > 1 and layouts[-1].line == "first score":  # a name of 0 or 1 is a label
            layouts.pop()
        if len(layouts) > 1:
            lines = " or ".join(f"'{each.line}'" for each in layouts)
            fixes = (Fix(f"for '{each.line}'", **{keyword: _places(each)}) for each in layouts)
            raise InputError(f"{head.path} has no header, and a line of it could be {lines}", *fixes)
        return table, layouts[0]
    return None


def _fitting(engine: Engine, cells: str, layouts: list[Layout]) -> list[Layout]:
    fits = engine.row(f"SELECT {', '.join(each.condition for each in layouts)} FROM {cells}")
    return [each for each, does_fit in zip(layouts, fits, strict=True) if does_fit]


def _places(layout: Layout) -> dict[str, str]:
    return {role: str(column + 1) for role, column in layout.roles.items()}
