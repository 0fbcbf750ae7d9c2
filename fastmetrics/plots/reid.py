"""Queries beside their nearest images."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.plots.figures import label_text, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FRAMES = {True: ("#009e73", "solid", "right"), False: ("#d55e00", "dashed", "wrong")}
"""They differ in more than colour."""


class QueryRow(NamedTuple):
    """One row of `queries_and_nearest`."""

    title: str
    """Up to three short lines."""
    query: NDArray[np.uint8]
    """The query's image."""
    nearest: Sequence[NDArray[np.uint8]]
    """The images of its nearest items, best first."""
    is_match: Sequence[bool]
    """Whether each of those is a match."""


def queries_and_nearest(rows: Sequence[QueryRow]) -> "Figure":
    """Draw each query's image, and then its nearest gallery images, each framed as right or wrong.

    Parameters
    ----------
    rows : list of QueryRow
        Each is a title, the query's image, the nearest images, and whether each is a match.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> image = np.zeros((16, 8, 3), np.uint8)
    >>> figure = fm.plots.queries_and_nearest([fm.plots.QueryRow("query 0", image, [image], [True])])
    """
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
