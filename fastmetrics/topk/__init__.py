"""Top-k accuracy and the classification CMC."""

from fastmetrics.topk.accumulator import Accumulator
from fastmetrics.topk.files import from_files
from fastmetrics.topk.functions import from_scores
from fastmetrics.topk.result import TopkResult

__all__ = ["Accumulator", "TopkResult", "from_files", "from_scores"]
