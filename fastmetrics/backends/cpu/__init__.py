"""Numba kernels, run on all cores."""

from contextlib import nullcontext as session

from fastmetrics.backends.cpu.binning import *  # noqa: F403
from fastmetrics.backends.cpu.candidates import *  # noqa: F403
from fastmetrics.backends.cpu.moments import *  # noqa: F403
from fastmetrics.backends.cpu.ordering import *  # noqa: F403
from fastmetrics.backends.cpu.ranks import count_ahead
from fastmetrics.backends.cpu.scores import norms, score_items
from fastmetrics.backends.cpu.top_k import top_k

ON_HOST = True

__all__ = ["ON_HOST", "count_ahead", "norms", "score_items", "session", "top_k"]
