"""Queries beside their nearest images, and TAR against FAR."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.plots.figures import figure_for, label_text, new_figure
from fastmetrics.verification import VerificationResult

FRAMES = {True: ("#009e73", "solid", "right"), False: ("#d55e00", "dashed", "wrong")}
"""They differ in more than colour."""


class QueryRow(NamedTuple):
    title: str
    query: NDArray[np.uint8]
    nearest: Sequence[NDArray[np.uint8]]
    is_match: Sequence[bool]


def queries_and_nearest(rows: Sequence[QueryRow]) -> Any:
    """A row for each query: its image, and then its nearest in order, each framed as right or wrong."""
    columns = 1 + max(len(row.nearest) for row in rows)
    height, width = rows[0].query.shape[:2]
    row_inches = 0.3 + float(np.clip(height / width, 0.5, 2.5))
    figure, cells = new_figure(1.1 * columns + 0.6, row_inches * len(rows), len(rows), columns)
    for axes in cells:
        axes.set_axis_off()
    for number, row in enumerate(rows):
        first, *others = cells[number * columns : (number + 1) * columns]
        _framed(first, row.query, "query", "grey", "solid")
        first.set_ylabel("\n".join(label_text(line, 16) for line in row.title.split("\n", 2)), fontsize=8)
        for rank, (axes, image, is_match) in enumerate(zip(others, row.nearest, row.is_match, strict=False), 1):
            colour, style, word = FRAMES[bool(is_match)]
            _framed(axes, image, f"{rank}: {word}", colour, style)
    return figure


def _framed(axes: Any, image: NDArray[np.uint8], title: str, colour: str, style: str) -> None:
    axes.set_axis_on()
    axes.imshow(image)
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=8, color=colour, pad=4)
    for spine in axes.spines.values():
        spine.set(color=colour, linewidth=3, linestyle=style)


def tar_against_far(result: VerificationResult, *, ax: Any = None) -> Any:
    """Of the rates in the result that are defined."""
    figure, axes = figure_for(ax, 6, 4)
    axes.plot(list(result.tar), list(result.tar.values()), marker="o", markersize=4, clip_on=False)
    title = f"{result.genuine:,} genuine and {result.impostors:,} impostor pairs"
    axes.set(xlabel="False accept rate", ylabel="True accept rate", ylim=(0, 1), title=title)
    axes.set_xlim(min(result.tar) / 1.5, max(result.tar) * 1.5)
    axes.set_xscale("log")
    axes.grid(alpha=0.3)
    return figure
