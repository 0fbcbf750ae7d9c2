"""Recommender and search metrics over the whole catalogue: precision, recall, NDCG, MAP, MRR, hit rate and AUC."""

from fastmetrics.recsys.accumulator import Accumulator
from fastmetrics.recsys.files import from_files
from fastmetrics.recsys.functions import from_embeddings, from_lists, from_run, from_scores, top_k
from fastmetrics.recsys.result import RecsysResult

__all__ = [
    "Accumulator",
    "RecsysResult",
    "from_embeddings",
    "from_files",
    "from_lists",
    "from_run",
    "from_scores",
    "top_k",
]
