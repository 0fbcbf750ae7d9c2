"""Verification: the true accept rate (TAR) at each false accept rate (FAR), exactly, over all pairs."""

from fastmetrics.verification.files import from_files
from fastmetrics.verification.functions import all_pairs, from_embeddings
from fastmetrics.verification.result import VerificationResult

__all__ = ["VerificationResult", "all_pairs", "from_embeddings", "from_files"]
