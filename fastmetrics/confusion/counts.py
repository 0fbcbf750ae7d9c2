"""A confusion matrix that batches add to."""

from typing import Any

import numpy as np

from fastmetrics.core.arrays import Array, Ints, to_host
from fastmetrics.core.dispatch import Backend
from fastmetrics.primitives.binning import Pairs
from fastmetrics.primitives.run import Run


class Counts:
    """The matrix stays on the device that last counted into it. It can be gigabytes, so it is copied only to change."""

    def __init__(self) -> None:
        self._matrix: Array | None = None
        self._lent = False

    def add(self, backend: Backend, run: Run, pairs: Pairs, per_image: bool = False) -> Ints | None:
        """Count a batch, and return its per-image counts if they are wanted."""
        self._check_classes(pairs.classes)
        matrix = self._matrix.copy() if self._lent and self._matrix is not None else self._matrix
        self._matrix, margins = backend.count_pairs(pairs, matrix, per_image, run)
        self._lent = False
        return margins

    def absorb(self, other: "Counts") -> None:
        if other._matrix is not None:
            self._check_classes(len(other._matrix))
            self._matrix, self._lent = (
                to_host(other._matrix) + (0 if self._matrix is None else to_host(self._matrix)),
                False,
            )

    def lend(self) -> Ints:
        """The matrix on the host, which later batches leave alone. It has no classes before the first batch."""
        if self._matrix is None:
            return np.zeros((0, 0), np.int64)
        matrix = to_host(self._matrix).view()
        matrix.flags.writeable, self._lent = False, isinstance(self._matrix, np.ndarray)
        return matrix

    def __getstate__(self) -> dict[str, Any]:
        return {"_matrix": None if self._matrix is None else to_host(self._matrix), "_lent": True}

    def _check_classes(self, classes: int) -> None:
        if self._matrix is not None and len(self._matrix) != classes:
            raise ValueError(f"scores has {classes:,} classes, but earlier batches had {len(self._matrix):,}")
