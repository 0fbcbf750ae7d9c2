"""FID, KID, precision, recall, density and coverage, all from one set of features."""

from fastmetrics.generative.accumulator import Accumulator
from fastmetrics.generative.features import Features
from fastmetrics.generative.files import from_checkpoints
from fastmetrics.generative.functions import features_of_images, from_features, from_images
from fastmetrics.generative.result import Checkpoints, GenerativeResult

__all__ = [
    "Accumulator",
    "Checkpoints",
    "Features",
    "GenerativeResult",
    "features_of_images",
    "from_checkpoints",
    "from_features",
    "from_images",
]
