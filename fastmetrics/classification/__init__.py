"""A classifier's whole report: each class's rates, MCC, top-k accuracy, AUC, calibration and the confusion matrix."""

from fastmetrics.classification.accumulator import Accumulator
from fastmetrics.classification.files import from_table
from fastmetrics.classification.functions import from_labels, from_scores
from fastmetrics.classification.result import ClassificationResult

__all__ = ["Accumulator", "ClassificationResult", "from_labels", "from_scores", "from_table"]
