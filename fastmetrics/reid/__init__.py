"""Re-identification and retrieval: CMC, mAP, mINP and MAP@R, with protocols and re-ranking.

A metric family: it may import `files`, `core` and `primitives`, and no other family or backend.
"""

from fastmetrics.reid.accumulator import Accumulator
from fastmetrics.reid.evaluation import from_distances, from_embeddings, leave_one_out, nearest
from fastmetrics.reid.expansion import expand_queries
from fastmetrics.reid.formulas import ReidResult
from fastmetrics.reid.options import KReciprocal

__all__ = [
    "Accumulator",
    "KReciprocal",
    "ReidResult",
    "expand_queries",
    "from_distances",
    "from_embeddings",
    "leave_one_out",
    "nearest",
]
