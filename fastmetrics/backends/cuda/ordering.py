"""Pair counts of positives and negatives, from sorted integer keys."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.scores import order_keys
from fastmetrics.core.arrays import Array, Ints, fetched
from fastmetrics.primitives.ordering import Separation, refilled
from fastmetrics.primitives.run import Run


def separate(device: Device, scores: Array, target: Array, run: Run) -> list[Separation]:
    xp = device.xp
    found = []
    labels = device.upload(target, np.int64) if target.ndim == 1 else None
    for number in range(scores.shape[1]):
        column = device.upload(scores[:, number])
        positive = device.upload(target[:, number], bool) if labels is None else labels == number
        keys = order_keys(device, device.stored(column, exactly=True))
        order = xp.argsort(keys)
        keys = keys[order]
        positive = positive[order]
        positives = keys[positive]
        negatives = keys[~positive]
        counts, terms = _place(device, positives, negatives)
        pairs, sums = fetched(counts.sum(axis=1), terms.sum(axis=1))
        found.append(Separation(len(positives), len(negatives), *pairs.tolist(), *sums.tolist()))
        run.advance(1 / scores.shape[1])
    return found


def count_below(device: Device, positives: NDArray[Any], negatives: Iterable[NDArray[Any]], run: Run) -> Ints:
    rising = order_keys(device, device.stored(positives, exactly=True))
    total = device.xp.zeros((2, len(positives)), np.int64)
    buffer = np.empty(max(1, min(device.memory(run) // 64, run.host_memory // 48)), positives.dtype)
    for filled in refilled(negatives, buffer):
        keys = order_keys(device, device.stored(filled, exactly=True))
        total += _place(device, rising, keys[device.xp.argsort(keys)])[0]
    return total.get()


def _place(device: Device, positives: Array, negatives: Array) -> tuple[Array, Array]:
    """The counts and the terms of ``place_positives``, from the rising keys of both sides."""
    counts = device.xp.empty((2, len(positives)), np.int64)
    terms = device.xp.empty((3, len(positives)), np.float64)
    device.launch(
        "place_positives",
        device.blocks_for(len(positives)),
        positives=positives,
        positive_count=len(positives),
        negatives=negatives,
        negative_count=len(negatives),
        counts=counts,
        terms=terms,
    )
    return counts, terms
