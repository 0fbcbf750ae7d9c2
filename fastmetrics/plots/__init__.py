"""Pictures of results. Each function returns a matplotlib figure, and none touches pyplot's global state.

May import the metric families, and all below them.
"""

from fastmetrics.plots.confusion import confusion_heat_map, mask_errors
from fastmetrics.plots.figures import check_can_save, save
from fastmetrics.plots.ranking import cmc_curve, metrics_against_k
from fastmetrics.plots.reid import QueryRow, queries_and_nearest, tar_against_far
from fastmetrics.plots.roc import roc_and_precision_recall

__all__ = [
    "QueryRow",
    "check_can_save",
    "cmc_curve",
    "confusion_heat_map",
    "mask_errors",
    "metrics_against_k",
    "queries_and_nearest",
    "roc_and_precision_recall",
    "save",
    "tar_against_far",
]
