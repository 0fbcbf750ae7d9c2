"""How models differ from a baseline."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastmetrics.plots.figures import figure_for, label_text, legend_text
from fastmetrics.results.comparison import Comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def differences(comparison: Comparison, *, ax: "Axes | None" = None) -> "Figure":
    """Draw each model's difference from the baseline, with its interval. A filled point is significant.

    Where a model has several runs, each is a small point. Those of the baseline are grey.

    Parameters
    ----------
    comparison : Comparison
        From `fm.compare_models`.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> a = fm.topk.from_scores([[1, 0], [1, 0], [0, 1]], [0, 1, 1], k=1)
    >>> b = fm.topk.from_scores([[1, 0], [0, 1], [0, 1]], [0, 1, 1], k=1)
    >>> figure = fm.plots.differences(fm.compare_models({"a": a, "b": b}))
    """
    metrics = comparison.tested_metrics or comparison.metrics
    shares = [metric for metric in metrics if comparison.value[comparison.baseline][metric] <= 1]
    metrics = shares or metrics  # one value on another scale would flatten the rest
    models = list(comparison.difference)
    figure, axes = figure_for(ax, 7.5, 1.2 + len(metrics) * (0.2 + 0.12 * len(models)))
    for number, model in enumerate(models):
        heights = np.arange(len(metrics)) + 0.7 * ((number + 0.5) / len(models) - 0.5)
        colour = f"C{number}"
        lows, highs = np.transpose([comparison.interval[model][metric] for metric in metrics])
        axes.hlines(heights, lows, highs, colour, label=legend_text(model))
        fills = [colour if comparison.is_significant(model, metric) else "white" for metric in metrics]
        values = [comparison.difference[model][metric] for metric in metrics]
        axes.scatter(values, heights, 24, fills, edgecolors=colour, zorder=3)
        _draw_runs(axes, comparison, model, metrics, heights, colour)
    _draw_runs(axes, comparison, comparison.baseline, metrics, np.arange(len(metrics)) - 0.42, "grey")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(metrics)), [label_text(metric) for metric in metrics])
    axes.set(xlabel=f"Difference from {label_text(comparison.baseline)}", ylim=(len(metrics) - 0.5, -0.5))
    if comparison.tested_metrics:
        axes.set_title(f"{comparison.confidence * 100:g}% intervals; filled points are significant")
    axes.grid(alpha=0.3, axis="x")
    axes.legend(**({"loc": "center left", "bbox_to_anchor": (1, 0.5)} if ax is None else {}))
    return figure


def _draw_runs(axes: Any, comparison: Comparison, model: str, metrics: list[str], heights: Any, colour: str) -> None:
    if (count := comparison.run_counts[model]) > 1:
        base = comparison.value[comparison.baseline]
        gaps = [value - base[metric] for metric in metrics for value in comparison.runs[model][metric]]
        axes.scatter(gaps, heights.repeat(count) + 0.08, 9, colour, alpha=0.6, linewidths=0)
