"""Fast, exact evaluation metrics: ``fm.<family>.from_<what you have>(...)`` returns a result."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

_MODULES_OF_FUNCTIONS = {
    "assert_no_regression": "comparison.baselines",
    "compare": "comparison.baselines",
    "compare_models": "comparison.models",
    "release_gpu_memory": "core.dispatch",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Each name is imported when it is first used, so that the command can start before NumPy has."""
        if name not in __all__:
            raise AttributeError(f"module 'fastmetrics' has no attribute {name!r}")
        if name not in _MODULES_OF_FUNCTIONS:
            return importlib.import_module(f"fastmetrics.{name}")
        for family in set(__all__) - _MODULES_OF_FUNCTIONS.keys():  # a saved result may be of any
            importlib.import_module(f"fastmetrics.{family}")
        globals()[name] = getattr(importlib.import_module(f"fastmetrics.{_MODULES_OF_FUNCTIONS[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
