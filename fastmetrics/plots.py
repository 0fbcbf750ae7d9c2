"""Pictures of results. Each function returns a matplotlib figure, and none touches pyplot's global state."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics import storage
from fastmetrics.arrays import Array, Floats
from fastmetrics.confusion import ConfusionResult
from fastmetrics.extras import require
from fastmetrics.recsys import RecsysResult
from fastmetrics.results import ratio
from fastmetrics.roc import RocResult
from fastmetrics.storage import PathLike
from fastmetrics.text import printable

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
MAX_NAMED_CLASSES, MAX_ANNOTATED_CLASSES, MAX_CELLS = 60, 20, 512
MAX_CURVES, MAX_CURVE_POINTS = 10, 4000
VOID_COLOUR = "#000000"


def check_can_save(path: PathLike) -> str:
    """The format for `path`. Calling this first saves finding out after a long evaluation."""
    require("matplotlib", "plot", "Plotting")
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in FORMATS:
        raise ValueError(f"cannot plot to {path}: its name must end in {', '.join(f'.{name}' for name in FORMATS)}")
    return suffix


def save(figure: Any, path: PathLike) -> None:
    image_format = check_can_save(path)
    with storage.whole_file(path) as stream:
        figure.savefig(stream, format=image_format, dpi=150)


def cmc_curve(cmc: Floats, title: str = "Cumulative match characteristic") -> Any:
    figure, (axes,) = _figure(6, 4)
    axes.plot(np.arange(1, len(cmc) + 1), cmc, marker="." if len(cmc) <= 60 else None, clip_on=False)
    axes.set(xlabel="Rank k", ylabel="Share matched within k", ylim=(0, 1), title=title)
    if len(cmc) > 200:
        axes.set_xscale("log")
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
    axes.grid(alpha=0.3)
    return figure


def metrics_against_k(result: RecsysResult) -> Any:
    figure, (axes,) = _figure(7, 4)
    for name in ("hit_rate", "mrr", "recall", "hit_ratio", "ndcg", "map", "precision"):
        by_k = getattr(result, name)
        axes.plot(list(by_k), list(by_k.values()), marker="o", markersize=4, label=name)
    axes.set(xlabel="k", ylim=(0, None), title="Ranking metrics at k")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return figure


def confusion_heat_map(result: ConfusionResult, class_names: Sequence[str] | None = None) -> Any:
    """Each row as shares of its target class. Past 512 classes, neighbours are pooled."""
    matrix, classes = result.matrix, len(result.matrix)
    if classes > MAX_CELLS:
        firsts = np.linspace(0, classes, MAX_CELLS, endpoint=False).astype(int)
        matrix = np.add.reduceat(np.add.reduceat(matrix, firsts, axis=1), firsts, axis=0)
    shares, side = ratio(matrix, matrix.sum(axis=1, keepdims=True)), float(np.clip(3 + 0.35 * classes, 5, 12))
    figure, (axes,) = _figure(side + 1, side)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, extent=(-0.5, classes - 0.5, classes - 0.5, -0.5))
    axes.set(
        xlabel="Prediction", ylabel="Target", title=f"Accuracy {result.accuracy:.3f}, mean IoU {result.mean_iou:.3f}"
    )
    figure.colorbar(image, label="Share of the target class", shrink=0.7)
    if classes <= MAX_NAMED_CLASSES:
        names = [_label(name) for name in class_names or range(classes)]
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if class_names else {}
        axes.set_xticks(range(classes), names, **slanted)
        axes.set_yticks(range(classes), names)
    if classes <= MAX_ANNOTATED_CLASSES:
        for row, column in np.argwhere(shares >= 0.005):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, f"{shares[row, column]:.2f}", ha="center", va="center", color=colour, fontsize=8)
    return figure


def roc_and_precision_recall(result: RocResult, class_names: Sequence[str] | None = None) -> Any:
    """Of many classes, the ten with the lowest AUC."""
    figure, (roc, precise) = _figure(10, 4.8, columns=2)
    aucs = result.per_class_auc
    scored = np.flatnonzero(~np.isnan(aucs))
    for number in np.sort(scored[np.argsort(aucs[scored])[:MAX_CURVES]]):
        name = "" if len(aucs) == 1 else f"{_label(class_names[number] if class_names else number)}: "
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


def mask_errors(images: Sequence[tuple[str, Array, Array]], ignore_index: int | None = None) -> Any:
    """Target, prediction and errors side by side, for each (title, target, prediction) of height x width labels."""
    matplotlib = require("matplotlib", "plot", "Plotting")
    palette = matplotlib.colormaps["tab20"].with_extremes(bad=VOID_COLOUR)
    errors = matplotlib.colors.ListedColormap(["#eeeeee", "#d62728"]).with_extremes(bad=VOID_COLOUR)
    height = float(np.clip(3.2 * np.mean([len(target) / len(target[0]) for _, target, _ in images]), 1, 5)) + 0.4
    figure, panels = _figure(10, height * len(images), rows=len(images), columns=3)
    for number, (title, target, pred) in enumerate(images):
        target, pred = np.asarray(target, np.int64), np.asarray(pred, np.int64)
        void = target == ignore_index
        # Even entries of the palette come first, since each odd one is a paler copy of its neighbour.
        shown = [(2 * labels + labels // 10 % 2) % 20 for labels in (target, pred)] + [target != pred]
        names = (_label(title, 48), "Prediction", "Errors in red, ignored in black")
        for axes, values, name, colours in zip(
            panels[3 * number :], shown, names, (palette, palette, errors), strict=False
        ):
            axes.imshow(np.ma.masked_array(values, void), colours, vmin=0, vmax=colours.N - 1, interpolation="nearest")
            axes.set_title(name, fontsize=9)
            axes.set_axis_off()
    return figure


def _figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Any, list[Any]]:
    figure = require("matplotlib.figure", "plot", "Plotting").Figure(figsize=(width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _label(text: object, longest: int = 28) -> str:
    """A user's text, kept out of matplotlib's formula parser."""
    plain = printable(str(text))
    return (plain if len(plain) <= longest else "…" + plain[1 - longest :]).replace("$", r"\$")


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Points evenly spaced along the curve, as many as a picture can show."""
    if len(x) <= MAX_CURVE_POINTS:
        return x, y
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], MAX_CURVE_POINTS // 2))
    kept = np.union1d(after, np.maximum(after - 1, 0))
    return x[kept], y[kept]
