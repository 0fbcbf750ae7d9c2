"""The cases of a segmentation, and the outlines of single ones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.plots.figures import label_text, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fastmetrics.segmentation import SegmentationResult

MOST_CLASSES = 60
MOST_COLUMNS = 4
COLOURS = {"target": "#0072b2", "prediction": "#e69f00"}
MARGIN = 0.3
"""Around the outlines, as a share of their size."""


class Outlines(NamedTuple):
    """One panel of `outlines`."""

    title: str
    """Such as the case's name."""
    target: Any
    """height x width, and true inside."""
    pred: Any
    """The prediction, in the same shape."""
    photo: Any = None
    """Grey or RGB, of any size."""
    spacing: Sequence[float] = (1.0, 1.0)
    """The height and the width of a pixel."""


def cases(result: "SegmentationResult", metrics: Sequence[str] | None = None) -> "Figure":
    """Draw a point for each case of each class, over a box from the first quartile to the third.

    Parameters
    ----------
    result : SegmentationResult
        Of many classes, the 60 that are worst in the first metric are shown.
    metrics : list of str, optional
        A panel for each. Default: those of Dice, HD95, NSD and PQ that the result has.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = fm.segmentation.from_masks(target=[[[1, 1, 0]], [[1, 0, 0]]], pred=[[[1, 1, 1]], [[1, 0, 0]]])
    >>> figure = fm.plots.cases(result, ["dice", "hd95"])
    """
    headlines = {each.name: each for each in result.headlines()}
    usual = [name for name in headlines if name in {"dice", "nsd", "pq"} or (name.startswith("hd") and name != "hd")]
    if unknown := [name for name in metrics or () if name not in headlines]:
        raise InputError(f"the result has no {unknown[0]!r}; it has {', '.join(headlines)}")
    chosen = [headlines[name] for name in metrics or usual]
    sign = 1 if chosen[0].higher_is_better else -1
    shown = np.sort(np.argsort(sign * result.per_class[chosen[0].name])[:MOST_CLASSES])
    figure, panels = new_figure(1.5 + 3.2 * len(chosen), 1.2 + 0.3 * len(shown), columns=len(chosen))
    for axes, headline in zip(panels, chosen, strict=True):
        for row, values in enumerate(result.per_case[headline.name].T[shown]):
            known = values[~np.isnan(values)]
            if len(known):
                low, middle, high = np.percentile(known, [25, 50, 75])
                axes.barh(row, high - low, 0.7, low, color="0.88")
                axes.vlines(middle, row - 0.35, row + 0.35, "black")
                heights = row + np.random.default_rng(0).uniform(-0.25, 0.25, len(known))
                axes.scatter(known, heights, 10, "C0", alpha=0.6, linewidths=0, zorder=3)
        names = [label_text(result.classes[number]) if axes is panels[0] else "" for number in shown]
        axes.set_yticks(range(len(shown)), names)
        axes.set(xlabel=headline.title + ("" if headline.higher_is_better else " (lower is better)"))
        axes.set_ylim(len(shown) - 0.5, -0.5)
        axes.use_sticky_edges = False
        axes.grid(alpha=0.3, axis="x")
    if len(shown) < len(result.classes):
        figure.suptitle(f"The {len(shown)} weakest classes")
    return figure


def outlines(images: Sequence[Any]) -> "Figure":
    """Draw the outline of the target and that of the prediction, for some images.

    Parameters
    ----------
    images : list of Outlines
        Each is a title, a target, a prediction and perhaps a photo. A plain tuple works too.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = fm.plots.outlines([("liver", [[0, 1], [1, 1]], [[0, 0], [1, 1]])])
    """
    line = require("matplotlib.lines", "plot", "Plotting").Line2D
    columns = min(len(images), MOST_COLUMNS)
    rows = -(-len(images) // columns)
    figure, panels = new_figure(3.4 * columns, 3.4 * rows + 0.4, rows, columns)
    for axes, each in zip(panels, images, strict=False):
        _draw(axes, Outlines(*each))
    for axes in panels[len(images) :]:
        axes.set_axis_off()
    handles = [line([], [], color=colour, label=name) for name, colour in COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw(axes: Any, image: Outlines) -> None:
    sides = [np.pad(np.asarray(side, bool), 1) for side in (image.target, image.pred)]  # so that outlines close
    height, width = np.shape(image.target)
    if image.photo is not None:
        axes.imshow(image.photo, "grey", extent=(0.5, width + 0.5, height + 0.5, 0.5))
    for side, colour, thickness in zip(sides, COLOURS.values(), (2.2, 1.2), strict=True):
        if side.any():
            axes.contour(side, [0.5], colors=colour, linewidths=thickness)
    if len(inside := np.argwhere(sides[0] | sides[1])):
        low, high = inside.min(axis=0), inside.max(axis=0)
        reach = (0.5 + MARGIN) * ((high - low + 2) * image.spacing).max() / np.asarray(image.spacing)
        (top, left), (bottom, right) = (low + high) / 2 - reach, (low + high) / 2 + reach
        axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set(aspect=image.spacing[0] / image.spacing[1], xticks=[], yticks=[])
    axes.set_title(label_text(image.title, 44), fontsize=9)
