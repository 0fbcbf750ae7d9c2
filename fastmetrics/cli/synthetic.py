"""Seeded stand-ins for a model's output, for the demo and the benchmarks."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.run import spans

TRAINED_NOISE = 2.2
"""Gives an mAP near 0.75 at Market-1501's size, as a trained model has."""


def market_labels(rng: np.random.Generator) -> dict[str, Ints]:
    """Ids and cameras in Market-1501's numbers: 3,368 queries of 750 people, 15,913 items, 6 cameras.

    Id 0 marks distractors, which match no query.
    """
    gallery_ids = np.sort(np.concatenate([np.zeros(2798, np.int64), rng.integers(1, 751, 13115)]))
    return {
        "query_ids": np.sort(rng.integers(1, 751, 3368)),
        "gallery_ids": gallery_ids,
        "query_cams": rng.integers(0, 6, 3368),
        "gallery_cams": rng.integers(0, 6, 15913),
    }


def clustered_embeddings(
    rng: np.random.Generator, *id_arrays: Ints, width: int = 512, noise: float = TRAINED_NOISE
) -> list[NDArray[np.float32]]:
    """Unit vectors scattered around one centre for each id. Ids of 0 or less, and infinite `noise`, have no centre."""
    centres = rng.standard_normal((max(ids.max() for ids in id_arrays) + 1, width), np.float32) / np.float32(noise)
    centres[0] = 0
    sets = [rng.standard_normal((len(ids), width), np.float32) for ids in id_arrays]
    for ids, rows in zip(id_arrays, sets, strict=True):
        for span in spans(len(ids), 4096):
            rows[span] += centres[ids[span].clip(0)]
            rows[span] /= np.linalg.norm(rows[span], axis=1, keepdims=True)
    return sets
