"""Pair counts, from labels or from the scores that predict them. May import `runtime`."""

from fastmetrics.backends.cpu.binning.columns import count_columns
from fastmetrics.backends.cpu.binning.counting import count_pairs

__all__ = ["count_columns", "count_pairs"]
