"""Fast, exact evaluation metrics: ``fm.<family>.from_<what you have>(...)`` returns a result."""

from fastmetrics import confusion, distributed, fid, lanes, plots, recsys, reid, roc, rprecision, topk
from fastmetrics.comparison.baselines import assert_no_regression, compare
from fastmetrics.core.dispatch import release_gpu_memory

__all__ = [
    "assert_no_regression",
    "compare",
    "confusion",
    "distributed",
    "fid",
    "lanes",
    "plots",
    "recsys",
    "reid",
    "release_gpu_memory",
    "roc",
    "rprecision",
    "topk",
]
__version__ = "0.1.0"
