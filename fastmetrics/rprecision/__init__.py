"""R-precision for text-to-image models: how often an image is closer to its own caption than to wrong ones."""

from fastmetrics.rprecision.embedded import Embedded
from fastmetrics.rprecision.encoding import Encoder, embed
from fastmetrics.rprecision.files import from_files
from fastmetrics.rprecision.functions import draw_candidates, expected, from_candidates, from_embeddings
from fastmetrics.rprecision.result import RPrecisionResult

__all__ = [
    "Embedded",
    "Encoder",
    "RPrecisionResult",
    "draw_candidates",
    "embed",
    "expected",
    "from_candidates",
    "from_embeddings",
    "from_files",
]
