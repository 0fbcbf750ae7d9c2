"""A comparison as the text of a table. The names of models stay text in each format."""

import itertools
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
    "±": r"$\pm$",
    "`": r"\textasciigrave{}",
}


class Cell(NamedTuple):
    text: str
    is_best: bool
    is_significant: bool
    spread: str = ""


class MetricColumn(NamedTuple):
    title: str
    higher_is_better: bool
    cells: list[Cell]
    dataset: str | None = None


class ModelTable(NamedTuple):
    models: list[str]
    columns: list[MetricColumn]
    note: str


def markdown(table: ModelTable) -> str:
    def cell(each: Cell) -> str:
        value = f"**{each.text}**" if each.is_best else each.text
        return value + (each.spread and f" ± {each.spread}") + (r"\*" if each.is_significant else "")

    def title(column: MetricColumn) -> str:
        dataset = "" if column.dataset is None else f"{_in_markdown(column.dataset)}: "
        metric = _in_markdown(column.title) if "/" in column.title else column.title  # only a class is the user's text
        return dataset + metric + ("" if column.higher_is_better else " ↓")

    header = ["Model", *map(title, table.columns)]
    rows = [header, [":--", *["--:"] * len(table.columns)]]
    for number, model in enumerate(table.models):
        rows.append([_in_markdown(model), *(cell(column.cells[number]) for column in table.columns)])
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", _in_markdown(table.note)])


def latex(table: ModelTable) -> str:
    def cell(each: Cell) -> str:
        value = rf"\textbf{{{each.text}}}" if each.is_best else each.text
        return value + (each.spread and rf" $\pm$ {each.spread}") + ("$^{*}$" if each.is_significant else "")

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    titles = [_in_latex(each.title) + ("" if each.higher_is_better else r" $\downarrow$") for each in table.columns]
    rows = [
        line([_in_latex(model), *(cell(column.cells[number]) for column in table.columns)])
        for number, model in enumerate(table.models)
    ]
    top = [rf"\begin{{tabular}}{{l{'l' * len(titles)}}}", r"\toprule", *_dataset_lines(table)]
    top += [line(["Model", *titles]), r"\midrule"]
    return "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}", f"% {_in_latex(table.note)}"])


def _dataset_lines(table: ModelTable) -> list[str]:
    """A title and a rule over each data set's columns."""
    if table.columns[0].dataset is None:
        return []
    titles, rules, last = [], [], 1
    for dataset, columns in itertools.groupby(table.columns, lambda column: column.dataset):
        count = len(list(columns))
        titles.append(rf" & \multicolumn{{{count}}}{{c}}{{{_in_latex(dataset)}}}")
        rules.append(rf"\cmidrule(lr){{{last + 1}-{last + count}}}")
        last += count
    return ["".join(titles).lstrip() + r" \\", " ".join(rules)]


def _in_markdown(text: object) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(str(text)))


def _in_latex(text: object) -> str:
    escaped = "".join(LATEX_SPECIAL.get(letter, letter) for letter in printable(str(text)))
    return re.sub("-(?=-)", "-{}", escaped)  # or two become a dash
