"""Evaluation across the processes of ``torch.distributed``.

Every function but `padding_mask` and `team` is collective: all ranks of the group call it, and all get the result of
one process. If one rank has bad input or other settings, all raise the same error.
"""

from fastmetrics.distributed.functions import all_pairs, recsys, reid, reid_distances, roc, rprecision, verification
from fastmetrics.distributed.helpers import merge, padding_mask, team

__all__ = [
    "all_pairs",
    "merge",
    "padding_mask",
    "recsys",
    "reid",
    "reid_distances",
    "roc",
    "rprecision",
    "team",
    "verification",
]
