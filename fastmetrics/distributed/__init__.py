"""Evaluation across the processes of ``torch.distributed``.

Every function but `padding_mask` is collective: all ranks of the group call it, and all get the single-process
result. If one rank has bad input or other settings, all raise the same error.

May import the metric families, and all below them.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastmetrics.distributed.processes import Processes
from fastmetrics.distributed.recsys import recsys
from fastmetrics.distributed.reid import reid, reid_distances
from fastmetrics.distributed.roc import roc
from fastmetrics.distributed.rprecision import rprecision
from fastmetrics.distributed.verification import all_pairs, verification
from fastmetrics.results.accumulators import BaseAccumulator

__all__ = [
    "all_pairs",
    "merge",
    "padding_mask",
    "recsys",
    "reid",
    "reid_distances",
    "roc",
    "rprecision",
    "verification",
]

AnyAccumulator = TypeVar("AnyAccumulator", bound=BaseAccumulator)


def merge(accumulator: AnyAccumulator, group: Any = None) -> AnyAccumulator:
    """A new accumulator with the batches of every rank, in rank order. This rank's own is left as it is."""
    return Processes(group).merged(accumulator)


def padding_mask(sampler: Any) -> NDArray[np.bool_]:
    """For each sample that a ``DistributedSampler`` gives this rank, in order: false if it is a repeat, for padding."""
    return np.arange(len(sampler)) * sampler.num_replicas + sampler.rank < len(sampler.dataset)
