"""Targets beside their predictions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmetrics.core.extras import require
from fastmetrics.plots.figures import label_text, legend_text, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VOID_COLOUR = 0, 0, 0
RIGHT_COLOUR = 0.93, 0.93, 0.93
WRONG_COLOUR = 0.84, 0.15, 0.16
MOST_NAMED = 40
MOST_SIDE = 1024
OPACITY = 0.6


class MaskRow(NamedTuple):
    """One row of `mask_errors`."""

    title: str
    """Such as the image's name."""
    target: Any
    """height x width labels. Where it is masked, it is void."""
    pred: Any
    """The predicted labels, in the same shape."""
    photo: Any = None
    """Grey or RGB, of any size."""


def mask_errors(
    images: Sequence[Any], ignore_index: int | None = None, class_names: Sequence[str] | None = None
) -> "Figure":
    """Draw the target, the prediction and the errors of some images, side by side.

    Parameters
    ----------
    images : list of MaskRow
        Each is a title, a target, a prediction and perhaps a photo. A plain tuple works too.
    ignore_index : int, optional
        Pixels with this target are black.
    class_names : list of str, optional
        A name for each class.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = fm.plots.mask_errors([("street", [[0, 1], [1, 1]], [[0, 0], [1, 1]])])
    """
    matplotlib = require("matplotlib", "plot", "Plotting")
    patch = require("matplotlib.patches", "plot", "Plotting").Patch
    rows = [_thinned(MaskRow(*each), ignore_index) for each in images]
    labels, areas = np.unique(
        np.concatenate([side.compressed() for row in rows for side in row[1:3]]), return_counts=True
    )
    by_area = np.argsort(-areas, kind="stable")
    colours = np.empty((max(len(labels), 1), 3))
    colours[by_area] = np.resize(_distinct_colours(matplotlib), (len(labels), 3))
    named = np.sort(by_area[:MOST_NAMED])

    height = float(np.clip(3.2 * np.mean([len(row.target) / len(row.target[0]) for row in rows]), 1, 5)) + 0.4
    figure, panels = new_figure(10, height * len(rows) + 0.3 + 0.035 * len(named), rows=len(rows), columns=3)
    for number, row in enumerate(rows):
        target, pred = (colours.take(labels.searchsorted(side.data), axis=0, mode="clip") for side in row[1:3])
        is_wrong = (row.target != row.pred).filled(False)
        errors = np.where(is_wrong[..., None], WRONG_COLOUR, RIGHT_COLOUR)
        shown = {label_text(row.title, 48): target, "Prediction": pred, "Errors in red, ignored in black": errors}
        for axes, (name, picture) in zip(panels[3 * number :], shown.items(), strict=False):
            picture[row.target.mask] = VOID_COLOUR
            covered = is_wrong | row.target.mask if picture is errors else np.ones(is_wrong.shape, bool)
            opacity = np.ones(covered.shape) if row.photo is None else OPACITY * covered
            extent = 0, covered.shape[1], covered.shape[0], 0
            if row.photo is not None:
                axes.imshow(row.photo, "grey", extent=extent)
            axes.imshow(np.dstack([picture, opacity]), interpolation="nearest", extent=extent)
            axes.set_title(name, fontsize=9)
            axes.set_axis_off()
    handles = [
        patch(color=colours[at], label=legend_text(class_names[labels[at]] if class_names else labels[at]))
        for at in named
    ]
    title = f"The {MOST_NAMED} largest classes" if len(labels) > MOST_NAMED else None
    figure.legend(handles=handles, loc="outside lower center", ncols=6, fontsize=8, title=title, frameon=False)
    return figure


def _thinned(row: MaskRow, ignore_index: int | None) -> MaskRow:
    """No larger than a panel can show, with both sides masked where the target is void."""
    step = -(-max(np.shape(row.target)) // MOST_SIDE)
    target, pred = (np.ma.asarray(side)[::step, ::step].astype(np.int64) for side in row[1:3])
    is_void = np.ma.getmaskarray(target) | (target.data == ignore_index)
    target, pred = (np.ma.masked_array(side.data, is_void, shrink=False) for side in (target, pred))
    return row._replace(target=target, pred=pred)


def _distinct_colours(matplotlib: Any) -> Any:
    """The strong ones come first, since their neighbours in each map are paler copies."""
    paired, shaded = (np.array(matplotlib.colormaps[name].colors) for name in ("tab20", "tab20b"))
    return np.concatenate([paired[::2], shaded[::4], paired[1::2], shaded[2::4], shaded[1::4], shaded[3::4]])
