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
    from fastmetrics.core.errors import InputError
    from fastmetrics.dispatch import release_gpu_memory
    from fastmetrics.results.baselines import assert_no_regression, compare
    from fastmetrics.results.models import compare_models

__all__ = [
    "InputError",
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
    "InputError": "core.errors",
    "assert_no_regression": "results.baselines",
    "compare": "results.baselines",
    "compare_models": "results.models",
    "release_gpu_memory": "dispatch",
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
