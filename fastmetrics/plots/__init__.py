"""Pictures of results. Each function returns a matplotlib figure, which a notebook shows as it is.

None touches pyplot's global state. They need the ``plot`` extra.
"""

from fastmetrics.plots.calibration import reliability
from fastmetrics.plots.comparison import differences
from fastmetrics.plots.confusion import confusion_heat_map
from fastmetrics.plots.figures import check_can_save, save
from fastmetrics.plots.generative import checkpoints
from fastmetrics.plots.masks import MaskRow, mask_errors
from fastmetrics.plots.ranking import cmc_curve, metrics_against_k
from fastmetrics.plots.reid import QueryRow, queries_and_nearest
from fastmetrics.plots.roc import precision_recall_curve, roc_and_precision_recall, roc_curve
from fastmetrics.plots.segmentation import Outlines, cases, outlines
from fastmetrics.plots.verification import det_curve, tar_against_far

__all__ = [
    "MaskRow",
    "Outlines",
    "QueryRow",
    "cases",
    "check_can_save",
    "checkpoints",
    "cmc_curve",
    "confusion_heat_map",
    "det_curve",
    "differences",
    "mask_errors",
    "metrics_against_k",
    "outlines",
    "precision_recall_curve",
    "queries_and_nearest",
    "reliability",
    "roc_and_precision_recall",
    "roc_curve",
    "save",
    "tar_against_far",
]
