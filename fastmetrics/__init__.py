"""Fast, exact evaluation metrics: ``fm.<family>.from_<what you have>(...)`` returns a result."""

from fastmetrics import (
    confusion,
    distributed,
    fid,
    generative,
    lanes,
    plots,
    recsys,
    reid,
    roc,
    rprecision,
    topk,
    verification,
)
from fastmetrics.comparison.baselines import assert_no_regression, compare
from fastmetrics.comparison.models import compare_models
from fastmetrics.core.dispatch import release_gpu_memory

__all__ = [
    "assert_no_regression",
    "compare",
    "compare_models",
    "confusion",
    "distributed",
    "fid",
    "generative",
    "lanes",
    "plots",
    "recsys",
    "reid",
    "release_gpu_memory",
    "roc",
    "rprecision",
    "topk",
    "verification",
]
__version__ = "0.1.0"
