"""An order of re-ranking's pooled rows that the caller's order has no part in.

Equally near neighbours go by their places in the pool, and the mean over all such orders has no closed form. In the
caller's order, a dead model would gain from a gallery that is sorted by identity. So the rows are shuffled by a hash
of their values and labels.
"""

import numpy as np

from fastmetrics.core import arrays, digests
from fastmetrics.core.arrays import Array, Ints
from fastmetrics.primitives.run import spans

HASHED_COLUMNS = 128
ROWS_AT_ONCE = 256


def shuffled(rows: Array, labels: list[Ints]) -> Ints:
    """Rows that are equal in all of this can take each other's places. They are spread out, and not kept together."""
    keys = _keys_of(rows[:, :HASHED_COLUMNS])
    for values in labels:
        keys = digests.mixed(keys + values)
    order = np.argsort(keys, kind="stable")
    rising = keys[order]
    nth_copy = np.arange(len(order)) - rising.searchsorted(rising)
    return order[np.argsort(digests.mixed(rising + nth_copy), kind="stable")]


def _keys_of(rows: Array) -> Ints:
    """The same for equal values of any type."""
    factors = digests.mixed(np.arange(rows.shape[1])) | 1
    keys = np.empty(len(rows), np.int64)
    on_host = arrays.to_host(rows) if arrays.on_gpu(rows) else rows
    for span in spans(len(rows), ROWS_AT_ONCE):
        with np.errstate(over="ignore"):
            values = arrays.to_host(on_host[span]).astype(np.float32) + np.float32(0)  # without negative zeros
        keys[span] = values.view(np.int32) @ factors
    return keys
