"""Lane accuracy for row-anchor detectors: how often the best cell is near the right one."""

from fastmetrics.lanes.accumulator import Accumulator
from fastmetrics.lanes.functions import from_scores
from fastmetrics.lanes.result import LanesResult

__all__ = ["Accumulator", "LanesResult", "from_scores"]
