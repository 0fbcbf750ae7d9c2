"""Verification: the true accept rate (TAR) at each false accept rate (FAR), exactly, over all pairs.

A metric family: it may import `reid`, for its rules on pairs, and `files`, `core` and `primitives`.
"""

from fastmetrics.verification.evaluation import all_pairs, from_embeddings
from fastmetrics.verification.formulas import VerificationResult

__all__ = ["VerificationResult", "all_pairs", "from_embeddings"]
