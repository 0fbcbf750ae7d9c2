"""Exact ROC curves, AUC and average precision."""

from fastmetrics.roc.accumulator import Accumulator
from fastmetrics.roc.files import from_files, from_folders
from fastmetrics.roc.functions import from_batches, from_scores
from fastmetrics.roc.places import OperatingPoint
from fastmetrics.roc.result import RocResult

__all__ = ["Accumulator", "OperatingPoint", "RocResult", "from_batches", "from_files", "from_folders", "from_scores"]
