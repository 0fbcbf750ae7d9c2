"""Segmentation and classification metrics, all from one confusion matrix: IoU, Dice, precision, recall and MCC."""

from fastmetrics.confusion.accumulator import Accumulator
from fastmetrics.confusion.files import from_folders
from fastmetrics.confusion.functions import from_labels, from_scores
from fastmetrics.confusion.multilabel import MultilabelAccumulator, MultilabelResult
from fastmetrics.confusion.result import ConfusionResult

__all__ = [
    "Accumulator",
    "ConfusionResult",
    "MultilabelAccumulator",
    "MultilabelResult",
    "from_folders",
    "from_labels",
    "from_scores",
]
