"""Re-identification and retrieval: CMC, mAP, mINP and MAP@R, with protocols and re-ranking."""

from fastmetrics.reid.accumulator import Accumulator
from fastmetrics.reid.expansion import expand_queries
from fastmetrics.reid.files import from_files
from fastmetrics.reid.functions import from_distances, from_embeddings, leave_one_out, nearest
from fastmetrics.reid.options import KReciprocal
from fastmetrics.reid.result import ReidResult

__all__ = [
    "Accumulator",
    "KReciprocal",
    "ReidResult",
    "expand_queries",
    "from_distances",
    "from_embeddings",
    "from_files",
    "leave_one_out",
    "nearest",
]
