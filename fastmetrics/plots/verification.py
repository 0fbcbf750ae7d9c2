"""TAR against FAR, and the DET curve."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.plots.figures import by_name, figure_for, legend_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fastmetrics.verification import PairsResult, VerificationResult

DET_TICKS = 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8


def det_curve(result: "PairsResult | Mapping[str, PairsResult]", *, ax: "Axes | None" = None) -> "Figure":
    """Draw the miss rate against the false accept rate, on normal scales. A point marks the EER.

    Parameters
    ----------
    result : PairsResult or dict
        Of a list of pairs; or several by name.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = fm.plots.det_curve(fm.verification.from_scores([0.9, 0.4, 0.5, 0.1], [1, 1, 0, 0]))
    """
    from scipy.special import ndtri

    figure, axes = figure_for(ax, 5.5, 5)
    results = by_name(result)
    least = min(0.01, *(0.5 / max(each.genuine, each.impostors) for each in results.values()))
    for name, each in results.items():
        false, missed, _ = each.det_curve()
        places = ndtri(np.clip([np.append(1, false), np.append(0, missed)], least, 1 - least))
        (line,) = axes.plot(*places, label=legend_text(name, f"EER {each.eer:.2%}"))
        axes.plot(*ndtri([max(each.eer, least)] * 2), "o", color=line.get_color())
    ticks = [tick for tick in DET_TICKS if tick >= least]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(ticks), [f"{100 * tick:g}" for tick in ticks])
    limits = ndtri([least, DET_TICKS[-1]])
    axes.set(xlabel="False accept rate (%)", ylabel="Miss rate (%)", xlim=limits, ylim=limits)
    axes.grid(alpha=0.3)
    axes.legend(loc="upper right")
    return figure


def tar_against_far(result: "VerificationResult", *, ax: "Axes | None" = None) -> "Figure":
    """Draw the true accept rate against the false accept rate.

    Parameters
    ----------
    result : VerificationResult
        Its rates are the points of the curve.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> embeddings = np.random.default_rng(0).normal(size=(60, 8))
    >>> result = fm.verification.all_pairs(embeddings, np.arange(60) % 20, far=[0.01, 0.1])
    >>> figure = fm.plots.tar_against_far(result)
    """
    figure, axes = figure_for(ax, 6, 4)
    axes.plot(list(result.tar), list(result.tar.values()), marker="o", markersize=4, clip_on=False)
    title = f"{result.genuine:,} genuine and {result.impostors:,} impostor pairs"
    axes.set(xlabel="False accept rate", ylabel="True accept rate", ylim=(0, 1), title=title)
    axes.set_xlim(min(result.tar) / 1.5, max(result.tar) * 1.5)
    axes.set_xscale("log")
    axes.grid(alpha=0.3)
    return figure
