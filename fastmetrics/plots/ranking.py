"""Ranking metrics against k."""

from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.plots.figures import new_figure
from fastmetrics.recsys import RecsysResult


def cmc_curve(cmc: Floats, title: str = "Cumulative match characteristic") -> Any:
    figure, (axes,) = new_figure(6, 4)
    axes.plot(np.arange(1, len(cmc) + 1), cmc, marker="." if len(cmc) <= 60 else None, clip_on=False)
    axes.set(xlabel="Rank k", ylabel="Share matched within k", ylim=(0, 1), title=title)
    if len(cmc) > 200:
        axes.set_xscale("log")
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)
    axes.grid(alpha=0.3)
    return figure


def metrics_against_k(result: RecsysResult) -> Any:
    figure, (axes,) = new_figure(7, 4)
    for name in ("hit_rate", "mrr", "recall", "hit_ratio", "ndcg", "map", "precision"):
        by_k = getattr(result, name)
        axes.plot(list(by_k), list(by_k.values()), marker="o", markersize=4, label=name)
    axes.set(xlabel="k", ylim=(0, None), title="Ranking metrics at k")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return figure
