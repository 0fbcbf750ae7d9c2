"""Verification: TAR at FAR, EER and minDCF, over all pairs or over a list of pairs; and open-set identification."""

from fastmetrics.verification.files import from_files
from fastmetrics.verification.functions import all_pairs, from_embeddings
from fastmetrics.verification.listed import from_pairs, from_scores
from fastmetrics.verification.listed_result import PairsResult
from fastmetrics.verification.open_sets import OpenSetResult, open_set
from fastmetrics.verification.result import VerificationResult

__all__ = [
    "OpenSetResult",
    "PairsResult",
    "VerificationResult",
    "all_pairs",
    "from_embeddings",
    "from_files",
    "from_pairs",
    "from_scores",
    "open_set",
]
