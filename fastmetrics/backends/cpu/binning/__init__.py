"""Pair counts, from labels or from the scores that predict them. May import `runtime`."""

from fastmetrics.backends.cpu.binning.counting import count_pairs

__all__ = ["count_pairs"]
