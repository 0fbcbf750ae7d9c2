"""Segmentation, case by case: Dice, surface distances such as HD95, surface Dice, and objects."""

from fastmetrics.segmentation.accumulator import Accumulator
from fastmetrics.segmentation.files import from_folders
from fastmetrics.segmentation.functions import from_masks
from fastmetrics.segmentation.result import SegmentationResult

__all__ = ["Accumulator", "SegmentationResult", "from_folders", "from_masks"]
