"""Pair counts of positives and negatives, from sorted integer keys."""

import numpy as np

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.scores import order_keys
from fastmetrics.core.arrays import Array, fetched
from fastmetrics.primitives.ordering import Separation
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
        counts = xp.empty((2, len(positives)), np.int64)
        terms = xp.empty((3, len(positives)), np.float64)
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
        pairs, sums = fetched(counts.sum(axis=1), terms.sum(axis=1))
        found.append(Separation(len(positives), len(negatives), *pairs.tolist(), *sums.tolist()))
        run.advance(1 / scores.shape[1])
    return found
