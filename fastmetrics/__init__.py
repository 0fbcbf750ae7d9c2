"""Fast, exact evaluation metrics: ``fm.<family>.from_<what you have>(...)`` returns a result."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastmetrics import (
        calibration,
        classification,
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
        segmentation,
        topk,
        verification,
    )
    from fastmetrics.core.errors import InputError
    from fastmetrics.dispatch import release_gpu_memory
    from fastmetrics.environment import info
    from fastmetrics.results.baselines import Changes, assert_no_regression, compare
    from fastmetrics.results.comparison import Comparison
    from fastmetrics.results.datasets import DatasetComparison, compare_datasets
    from fastmetrics.results.models import compare_models
    from fastmetrics.results.result import Result
    from fastmetrics.results.saved import load_result
    from fastmetrics.results.slices import Slices

__all__ = [
    "Changes",
    "Comparison",
    "DatasetComparison",
    "InputError",
    "Result",
    "Slices",
    "assert_no_regression",
    "calibration",
    "classification",
    "compare",
    "compare_datasets",
    "compare_models",
    "confusion",
    "distributed",
    "fid",
    "generative",
    "info",
    "lanes",
    "load_result",
    "plots",
    "recsys",
    "reid",
    "release_gpu_memory",
    "roc",
    "rprecision",
    "segmentation",
    "topk",
    "verification",
]
__version__ = "0.2.0"

_MODULES_OF_FUNCTIONS = {
    "Changes": "results.baselines",
    "Comparison": "results.comparison",
    "InputError": "core.errors",
    "assert_no_regression": "results.baselines",
    "compare": "results.baselines",
    "compare_models": "results.models",
    "compare_datasets": "results.datasets",
    "DatasetComparison": "results.datasets",
    "Slices": "results.slices",
    "Result": "results.result",
    "info": "environment",
    "load_result": "results.saved",
    "release_gpu_memory": "dispatch",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Each name is imported when it is first used, so that the command can start before NumPy has."""
        if name not in __all__:
            raise AttributeError(f"module 'fastmetrics' has no attribute {name!r}")
        if name not in _MODULES_OF_FUNCTIONS:
            return importlib.import_module(f"fastmetrics.{name}")
        globals()[name] = getattr(importlib.import_module(f"fastmetrics.{_MODULES_OF_FUNCTIONS[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
