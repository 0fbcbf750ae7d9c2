"""ROC and precision-recall curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.plots.figures import label_text, new_figure
from fastmetrics.roc import RocResult

MAX_CURVES = 10
MAX_CURVE_POINTS = 4000


def roc_and_precision_recall(result: RocResult, class_names: Sequence[str] | None = None) -> Any:
    """Of many classes, the ten with the lowest AUC."""
    figure, (roc, precise) = new_figure(10, 4.8, columns=2)
    aucs = result.per_class_auc
    scored = np.flatnonzero(~np.isnan(aucs))
    for number in np.sort(scored[np.argsort(aucs[scored])[:MAX_CURVES]]):
        name = "" if len(aucs) == 1 else f"{label_text(class_names[number] if class_names else number)}: "
        false_rate, true_rate, _ = result.curve(number)
        precision, recall, _ = result.precision_recall_curve(number)
        roc.plot(*_thinned(false_rate, true_rate), label=f" {name}AUC {aucs[number]:.3f}")
        steps = _thinned(np.append(0, recall), np.append(precision[0], precision))
        precise.plot(*steps, drawstyle="steps-pre", label=f" {name}AP {result.per_class_average_precision[number]:.3f}")
    roc.plot([0, 1], [0, 1], color="grey", linestyle=":")
    chosen = f" of the {MAX_CURVES} weakest classes" if len(scored) > MAX_CURVES else ""
    roc.set(xlabel="False positive rate", ylabel="True positive rate", title=f"ROC{chosen}")
    precise.set(xlabel="Recall", ylabel="Precision", title="Precision and recall")
    for axes, corner in ((roc, "lower right"), (precise, "lower left")):
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        axes.grid(alpha=0.3)
        axes.legend(loc=corner, fontsize=8)
    return figure


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Points evenly spaced along the curve, as many as a picture can show."""
    if len(x) <= MAX_CURVE_POINTS:
        return x, y
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], MAX_CURVE_POINTS // 2))
    kept = np.union1d(after, np.maximum(after - 1, 0))
    return x[kept], y[kept]
