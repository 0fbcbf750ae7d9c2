"""Rows of probabilities, summed up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints
from fastmetrics.primitives.probabilities import RowSummary
from fastmetrics.primitives.run import Run


def summarise_rows(rows: NDArray[Any], labels: Ints, run: Run) -> RowSummary:
    rows = rows.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = rows.sum(axis=1), np.square(rows).sum(axis=1)
    is_first = (rows.argmax(axis=1) == labels).astype(np.float64)
    return RowSummary(rows.min(axis=1), rows.max(axis=1), *sums, rows[np.arange(len(rows)), labels], is_first)
