"""ROC and precision-recall curves."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.plots.figures import by_name, figure_for, label_text, legend_text, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fastmetrics.roc import RocResult

MAX_CURVES = 10
MAX_CURVE_POINTS = 4000


Results: TypeAlias = "RocResult | Mapping[str, RocResult]"


def roc_and_precision_recall(
    result: Results, class_names: Sequence[str] | None = None, *, ax: "Sequence[Axes] | None" = None
) -> "Figure":
    """Draw `roc_curve` beside `precision_recall_curve`.

    Parameters
    ----------
    result : RocResult or dict
        One result, or several by name. Of many classes, the 10 with the lowest AUC are shown.
    class_names : list of str, optional
        A name for each class. Default: those of the result.
    ax : pair of matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = fm.roc.from_scores([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> figure = fm.plots.roc_and_precision_recall(result)
    """
    left, right = new_figure(10, 4.8, columns=2)[1] if ax is None else ax
    roc_curve(result, class_names, ax=left)
    return precision_recall_curve(result, class_names, ax=right)


def roc_curve(result: Results, class_names: Sequence[str] | None = None, *, ax: "Axes | None" = None) -> "Figure":
    """Draw the true positive rate against the false positive rate.

    Parameters
    ----------
    result : RocResult or dict
        One result, or several by name. Of many classes, the 10 with the lowest AUC are shown.
    class_names : list of str, optional
        A name for each class. Default: those of the result.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = fm.roc.from_scores([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> figure = fm.plots.roc_curve(result)
    """
    figure, axes = figure_for(ax, 5, 4.8)
    curves, remark = _chosen(result, class_names)
    for name, each, number in curves:
        false_rate, true_rate, _ = each.curve(number)
        axes.plot(*_thinned(false_rate, true_rate), label=f"{name}AUC {each.per_class_auc[number]:.3f}")
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", title=f"ROC{remark}")
    _finish(axes, "lower right")
    return figure


def precision_recall_curve(
    result: Results, class_names: Sequence[str] | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Draw precision against recall.

    Parameters
    ----------
    result : RocResult or dict
        One result, or several by name. Of many classes, the 10 with the lowest AUC are shown.
    class_names : list of str, optional
        A name for each class. Default: those of the result.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = fm.roc.from_scores([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    >>> figure = fm.plots.precision_recall_curve(result)
    """
    figure, axes = figure_for(ax, 5, 4.8)
    for name, each, number in _chosen(result, class_names)[0]:
        precision, recall, _ = each.precision_recall_curve(number)
        steps = _thinned(np.append(0, recall), np.append(precision[0], precision))
        axes.plot(*steps, drawstyle="steps-pre", label=f"{name}AP {each.per_class_average_precision[number]:.3f}")
    axes.set(xlabel="Recall", ylabel="Precision", title="Precision and recall")
    _finish(axes, "lower left")
    return figure


def _chosen(result: Results, class_names: Sequence[str] | None) -> tuple[list[tuple[str, "RocResult", int]], str]:
    """Each curve's name, result and class; and what the title says if some classes are left out."""
    results = by_name(result)
    aucs = np.mean([each.per_class_auc for each in results.values()], axis=0)
    scored = np.flatnonzero(~np.isnan(aucs))
    shown = np.sort(scored[np.argsort(aucs[scored])[: max(1, MAX_CURVES // len(results))]]).tolist()
    curves = []
    for model, each in results.items():
        for number in shown:
            names = class_names or each.class_names
            of_class = "" if len(aucs) == 1 else label_text(names[number] if names else number)
            name = legend_text(model, of_class)
            curves.append((f"{name}: " if name.strip() else name, each, number))
    return curves, f" of the {len(shown)} weakest classes" if len(shown) < len(scored) else ""


def _finish(axes: Any, corner: str) -> None:
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.grid(alpha=0.3)
    axes.legend(loc=corner, fontsize=8)


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Points evenly spaced along the curve, as many as a picture can show."""
    if len(x) <= MAX_CURVE_POINTS:
        return x, y
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], MAX_CURVE_POINTS // 2))
    kept = np.union1d(after, np.maximum(after - 1, 0))
    return x[kept], y[kept]
