"""A comparison as the text of a table. The names of models stay text in each format."""

import re
from typing import NamedTuple

from fastmetrics.io.escaping import printable

MARKDOWN_SPECIAL = re.compile(r"[\\`*_{}\[\]<>|~$&#!:@]")
LATEX_SPECIAL = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # after a line's end, these would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


class Cell(NamedTuple):
    text: str
    is_best: bool
    is_significant: bool


class MetricColumn(NamedTuple):
    title: str
    higher_is_better: bool
    cells: list[Cell]


class ModelTable(NamedTuple):
    models: list[str]
    columns: list[MetricColumn]
    note: str


def markdown(table: ModelTable) -> str:
    def cell(each: Cell) -> str:
        return (f"**{each.text}**" if each.is_best else each.text) + (r"\*" if each.is_significant else "")

    header = ["Model", *(printable(each.title) + ("" if each.higher_is_better else " ↓") for each in table.columns)]
    rows = [header, [":--", *["--:"] * len(table.columns)]]
    for number, model in enumerate(table.models):
        rows.append([_in_markdown(model), *(cell(column.cells[number]) for column in table.columns)])
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", _in_markdown(table.note)])


def latex(table: ModelTable) -> str:
    def cell(each: Cell) -> str:
        return (rf"\textbf{{{each.text}}}" if each.is_best else each.text) + ("$^{*}$" if each.is_significant else "")

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    titles = [_in_latex(each.title) + ("" if each.higher_is_better else r" $\downarrow$") for each in table.columns]
    rows = [
        line([_in_latex(model), *(cell(column.cells[number]) for column in table.columns)])
        for number, model in enumerate(table.models)
    ]
    top = [rf"\begin{{tabular}}{{l{'l' * len(titles)}}}", r"\toprule", line(["Model", *titles]), r"\midrule"]
    return "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}", f"% {_in_latex(table.note)}"])


def _in_markdown(text: object) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(str(text)))


def _in_latex(text: object) -> str:
    escaped = "".join(LATEX_SPECIAL.get(letter, letter) for letter in printable(str(text)))
    return re.sub("-(?=-)", "-{}", escaped)  # or two become a dash
