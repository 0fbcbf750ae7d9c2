"""The confusion matrix, and the errors in masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.confusion import ConfusionResult
from fastmetrics.core.arrays import Array
from fastmetrics.core.extras import require
from fastmetrics.core.results import ratio
from fastmetrics.plots.figures import figure_for, label_text, new_figure

MAX_NAMED_CLASSES = 60
MAX_ANNOTATED_CLASSES = 20
MAX_CELLS = 512
VOID_COLOUR = "#000000"


def confusion_heat_map(result: ConfusionResult, class_names: Sequence[str] | None = None, *, ax: Any = None) -> Any:
    """Each row as shares of its target class. Past 512 classes, neighbours are pooled."""
    matrix = result.matrix
    classes = len(result.matrix)
    if classes > MAX_CELLS:
        firsts = np.linspace(0, classes, MAX_CELLS, endpoint=False).astype(int)
        matrix = np.add.reduceat(np.add.reduceat(matrix, firsts, axis=1), firsts, axis=0)
    shares = ratio(matrix, matrix.sum(axis=1, keepdims=True))
    side = float(np.clip(3 + 0.35 * classes, 5, 12))
    figure, axes = figure_for(ax, side + 1, side)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, extent=(-0.5, classes - 0.5, classes - 0.5, -0.5))
    axes.set(
        xlabel="Prediction", ylabel="Target", title=f"Accuracy {result.accuracy:.3f}, mean IoU {result.mean_iou:.3f}"
    )
    figure.colorbar(image, ax=axes, label="Share of the target class", shrink=0.7)
    if classes <= MAX_NAMED_CLASSES:
        names = [label_text(name) for name in class_names or range(classes)]
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if class_names else {}
        axes.set_xticks(range(classes), names, **slanted)
        axes.set_yticks(range(classes), names)
    if classes <= MAX_ANNOTATED_CLASSES:
        for row, column in np.argwhere(shares >= 0.005):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, f"{shares[row, column]:.2f}", ha="center", va="center", color=colour, fontsize=8)
    return figure


def mask_errors(images: Sequence[tuple[str, Array, Array]], ignore_index: int | None = None) -> Any:
    """Target, prediction and errors side by side, for each (title, target, prediction) of height x width labels."""
    matplotlib = require("matplotlib", "plot", "Plotting")
    palette = matplotlib.colormaps["tab20"].with_extremes(bad=VOID_COLOUR)
    errors = matplotlib.colors.ListedColormap(["#eeeeee", "#d62728"]).with_extremes(bad=VOID_COLOUR)
    height = float(np.clip(3.2 * np.mean([len(target) / len(target[0]) for _, target, _ in images]), 1, 5)) + 0.4
    figure, panels = new_figure(10, height * len(images), rows=len(images), columns=3)
    for number, (title, target, pred) in enumerate(images):
        target, pred = np.asarray(target, np.int64), np.asarray(pred, np.int64)
        void = target == ignore_index
        # Even entries of the palette come first, since each odd one is a paler copy of its neighbour.
        shown = [(2 * labels + labels // 10 % 2) % 20 for labels in (target, pred)] + [target != pred]
        names = (label_text(title, 48), "Prediction", "Errors in red, ignored in black")
        for axes, values, name, colours in zip(
            panels[3 * number :], shown, names, (palette, palette, errors), strict=False
        ):
            axes.imshow(np.ma.masked_array(values, void), colours, vmin=0, vmax=colours.N - 1, interpolation="nearest")
            axes.set_title(name, fontsize=9)
            axes.set_axis_off()
    return figure
