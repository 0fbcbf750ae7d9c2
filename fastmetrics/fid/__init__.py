"""The Fréchet Inception Distance, from features, statistics or images. It is real, and never negative."""

from fastmetrics.fid.accumulator import Accumulator
from fastmetrics.fid.files import from_images, stats_of_images
from fastmetrics.fid.functions import from_features, from_stats
from fastmetrics.fid.result import FidResult
from fastmetrics.fid.stats import Stats

__all__ = ["Accumulator", "FidResult", "Stats", "from_features", "from_images", "from_stats", "stats_of_images"]
