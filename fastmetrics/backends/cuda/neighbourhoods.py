"""Neighbourhoods: the card finds the nearest and the farthest, and the sparse lists that follow stay on the host."""

from typing import Any

import numpy as np

from fastmetrics.backends.cuda.centring import prepare
from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.top_k import extreme_items
from fastmetrics.primitives.neighbourhoods import Neighbours
from fastmetrics.primitives.ranking import Embeddings, ItemLists
from fastmetrics.primitives.run import Run


def neighbours(device: Device, scores: Embeddings, k: int, run: Run, farthest: bool = True) -> Neighbours:
    """The fused screen has floors only for the rows, so it meets each pair twice, and again for the farthest."""
    scores = prepare(device, scores, run)
    themselves = ItemLists.one_each(np.arange(scores.shape[0]))
    items, best = extreme_items(device, scores, k, themselves, 1, run.part(0.5 if farthest else 1))
    if not farthest:
        return Neighbours(items, best, np.full(len(best), -np.inf))
    _, negated = extreme_items(device, scores, 1, themselves, -1, run.part(0.5))
    return Neighbours(items, best, -negated[:, 0])


def on_host(primitive: str, *arguments: Any) -> Any:
    from fastmetrics.backends import cpu

    return getattr(cpu, primitive)(*arguments)
