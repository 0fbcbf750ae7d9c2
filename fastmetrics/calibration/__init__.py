"""Calibration: whether a classifier's probabilities can be trusted. ECE, MCE, the Brier score and log loss."""

from fastmetrics.calibration.accumulator import Accumulator
from fastmetrics.calibration.functions import from_labels, from_scores
from fastmetrics.calibration.result import CalibrationResult

__all__ = ["Accumulator", "CalibrationResult", "from_labels", "from_scores"]
