"""The reliability diagram."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fastmetrics.core.errors import InputError
from fastmetrics.plots.figures import by_name, figure_for, legend_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fastmetrics.calibration import CalibrationResult
    from fastmetrics.classification import ClassificationResult


def reliability(
    result: "CalibrationResult | ClassificationResult | Mapping[str, Any]", *, ax: "Axes | None" = None
) -> "Figure":
    """Draw each bin's accuracy against its confidence. The bars show the share of the samples in each bin.

    Parameters
    ----------
    result : CalibrationResult, ClassificationResult or dict
        One result, or several by name.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = fm.plots.reliability(fm.calibration.from_scores([0.9, 0.7, 0.2], [1, 0, 0]))
    """
    results = {name: getattr(each, "calibration", each) for name, each in by_name(result).items()}
    if None in results.values():
        raise InputError("a reliability diagram needs probabilities, or the confidence in each predicted label")
    figure, axes = figure_for(ax, 5.2, 5)
    axes.plot([0, 1], [0, 1], color="grey", linestyle="dashed", linewidth=1)
    for name, each in results.items():
        bins = each.bins
        is_filled = bins["size"] > 0
        points = bins["confidence"][is_filled], bins["accuracy"][is_filled]
        (line,) = axes.plot(*points, marker="o", clip_on=False, label=legend_text(name, f"ECE {each.ece:.3f}"))
        shares = bins["size"] / bins["size"].sum()
        axes.bar(bins["low"], shares, bins["high"] - bins["low"], align="edge", color=line.get_color(), alpha=0.2)
    axes.set(xlabel="Confidence", ylabel="Accuracy (line); share of the samples (bars)", xlim=(0, 1), ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    return figure
