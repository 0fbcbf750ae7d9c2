"""Ranking metrics against k."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import InputError
from fastmetrics.plots.figures import by_name, figure_for, legend_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from fastmetrics.recsys import RecsysResult

MARKERS = "os^Dvx+"
"""They differ, so that a line under another can still be seen."""
RANKING_METRICS = "hit_rate", "mrr", "recall", "hit_ratio", "ndcg", "map", "precision"


def cmc_curve(cmc: ArrayLike, title: str = "Cumulative match characteristic", *, ax: "Axes | None" = None) -> "Figure":
    """Draw the share of queries or samples that have a match within each rank.

    Parameters
    ----------
    cmc : ReidResult, TopkResult, array or dict
        A result or its ``cmc``, or several of those by name.
    title : str, optional
        Of the figure.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = fm.plots.cmc_curve({"ours": [0.7, 0.9, 1.0], "theirs": [0.5, 0.8, 1.0]})
    """
    figure, axes = figure_for(ax, 6, 4)
    curves = {name: getattr(each, "cmc", each) for name, each in by_name(cmc).items()}
    longest = max(map(len, curves.values()))
    for name, curve in curves.items():
        marker = "." if longest <= 60 else None
        axes.plot(np.arange(1, len(curve) + 1), curve, marker=marker, clip_on=False, label=legend_text(name))
    axes.set(xlabel="Rank k", ylabel="Share matched within k", ylim=(0, 1.02), title=title)
    if longest > 200:
        axes.set_xscale("log")
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
    axes.grid(alpha=0.3)
    if None not in curves:
        axes.legend(loc="lower right")
    return figure


def metrics_against_k(
    result: "RecsysResult | Mapping[str, RecsysResult]", metric: str | None = None, *, ax: "Axes | None" = None
) -> "Figure":
    """Draw a recommender's metrics against the cutoff k.

    Parameters
    ----------
    result : RecsysResult or dict
        One result, or several by name.
    metric : str, optional
        Draw only this one. Default: all of one result, and NDCG of several.
    ax : matplotlib.axes.Axes, optional
        Draw on these axes, and not on a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> result = fm.recsys.from_lists([[2, 0, 1]], [[0, 1]], k=[1, 2, 3])
    >>> figure = fm.plots.metrics_against_k(result)
    """
    figure, axes = figure_for(ax, 7, 4)
    if isinstance(result, Mapping):
        metric = metric or "ndcg"
        lines = {name: _by_k(each, metric) for name, each in result.items()}
    else:
        lines = {name: _by_k(result, name) for name in ([metric] if metric else RANKING_METRICS)}
    for number, (name, by_k) in enumerate(lines.items()):
        axes.plot(
            list(by_k),
            list(by_k.values()),
            marker=MARKERS[number % len(MARKERS)],
            markersize=5,
            fillstyle="none",
            label=legend_text(name),
        )
    axes.set(xlabel="k", ylim=(0, None), title=f"{metric or 'Ranking metrics'} at k")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    axes.legend(**({"loc": "center left", "bbox_to_anchor": (1, 0.5)} if ax is None else {}))
    return figure


def _by_k(result: "RecsysResult", metric: str) -> dict[float, float]:
    by_k = {each.k: each.value for each in result.headlines() if each.metric == metric and each.k is not None}
    if not by_k:
        raise InputError(f"the result has no {metric!r} at any k; choose one of {', '.join(RANKING_METRICS)}")
    return by_k
