"""Items at each Hamming distance, one query at a time."""

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.hamming import Tagged
from fastmetrics.primitives.run import Run


def count_distances(queries: Tagged, items: Tagged, run: Run) -> Ints:
    counts = np.zeros((queries.codes.shape[1], 64 * len(queries.codes) + 1, 2), np.int64)
    for own, code, tags in zip(counts, queries.codes.T, queries.tags.T, strict=True):
        distances = np.bitwise_count((items.codes ^ code[:, None]).view(np.uint64)).sum(axis=0, dtype=np.int64)
        shares_a_tag = (items.tags & tags[:, None]).any(axis=0)
        own[:] = np.bincount(2 * distances + shares_a_tag, minlength=own.size).reshape(-1, 2)
    return counts
