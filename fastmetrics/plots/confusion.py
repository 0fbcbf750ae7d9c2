"""The confusion matrix."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.core.extras import require
from fastmetrics.plots.figures import figure_for, label_text
from fastmetrics.results.result import ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fastmetrics.confusion import ConfusionResult

MAX_NAMED_CLASSES = 200
MAX_SLANTED_CLASSES = 40
MAX_ANNOTATED_CLASSES = 20
MAX_CELLS = 512


def confusion_heat_map(
    result: "ConfusionResult", class_names: Sequence[str] | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Draw the confusion matrix, with each row as shares of its true class. Past 512 classes, neighbours are pooled.

    Parameters
    ----------
    result : ConfusionResult
        From `fm.confusion`.
    class_names : list of str, optional
        A name for each class. Default: those of the result.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = fm.confusion.from_labels(target=["cat", "dog", "dog"], pred=["cat", "dog", "cat"])
    >>> figure = fm.plots.confusion_heat_map(result)
    """
    matrix = result.matrix
    classes = len(result.matrix)
    if classes > MAX_CELLS:
        firsts = np.linspace(0, classes, MAX_CELLS, endpoint=False).astype(int)
        matrix = np.add.reduceat(np.add.reduceat(matrix, firsts, axis=1), firsts, axis=0)
    shares = ratio(matrix, matrix.sum(axis=1, keepdims=True))
    is_named = classes <= MAX_NAMED_CLASSES
    side = max(float(np.clip(3 + 0.35 * classes, 5, 12)), 2 + 0.11 * classes if is_named else 0)
    class_names = class_names or result.class_names or result.settings.get("classes")
    figure, axes = figure_for(ax, side + 1, side)
    # Many classes share out their errors thinly, and a root keeps those visible.
    scale = require("matplotlib.colors", "plot", "Plotting").PowerNorm(
        1 if classes <= MAX_ANNOTATED_CLASSES else 0.5, 0, 1
    )
    image = axes.imshow(shares, "Blues", scale, extent=(-0.5, classes - 0.5, classes - 0.5, -0.5))
    axes.set(
        xlabel="Prediction", ylabel="Target", title=f"Accuracy {result.accuracy:.3f}, mean IoU {result.mean_iou:.3f}"
    )
    figure.colorbar(image, ax=axes, label="Share of the target class", shrink=0.7)
    if is_named:
        names = [label_text(name) for name in class_names or range(classes)]
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if class_names else {}
        if classes > MAX_SLANTED_CLASSES:
            slanted = {"rotation": 90}
            axes.tick_params(labelsize=7, length=2, top=True, right=True)
            for edge in np.arange(10, classes, 10) - 0.5:  # lines to follow a row or a column by
                axes.axhline(edge, color="lightgrey", linewidth=0.5)
                axes.axvline(edge, color="lightgrey", linewidth=0.5)
        axes.set_xticks(range(classes), names, **slanted)
        axes.set_yticks(range(classes), names)
    if classes <= MAX_ANNOTATED_CLASSES:
        for row, column in np.argwhere(shares >= 0.005):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, f"{shares[row, column]:.2f}", ha="center", va="center", color=colour, fontsize=8)
    return figure
