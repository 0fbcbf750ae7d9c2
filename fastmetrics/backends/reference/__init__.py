"""The oracle: plain NumPy, float64 and stable sorts. It shares no code with the backends that it checks."""

from contextlib import nullcontext as session

from fastmetrics.backends.reference.binning import *  # noqa: F403
from fastmetrics.backends.reference.candidates import *  # noqa: F403
from fastmetrics.backends.reference.moments import *  # noqa: F403
from fastmetrics.backends.reference.ordering import *  # noqa: F403
from fastmetrics.backends.reference.ranks import count_ahead
from fastmetrics.backends.reference.scores import norms, score_items
from fastmetrics.backends.reference.top_k import top_k

ON_HOST = True

__all__ = ["ON_HOST", "count_ahead", "norms", "score_items", "session", "top_k"]
