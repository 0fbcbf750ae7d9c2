"""The scores and labels that a result keeps, in the order of the samples."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.core.results import ratio
from fastmetrics.primitives.run import spans
from fastmetrics.roc.influences import NAMES, Column

COLUMNS_AT_ONCE = 16
"""A cache line of a row."""


@dataclass(frozen=True)
class Scored:
    """As `Ordering.separate` takes them, on their device."""

    scores: Array
    target: Array

    def column(self, number: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """One class's scores, and which samples have that class."""
        return arrays.to_host(self.scores[:, number]), self._is_positive(number)

    def labels(self) -> NDArray[Any]:
        """The same for class numbers and for their one-hot rows."""
        target = arrays.to_host(self.target)
        if target.ndim == 2 and target.shape[1] > 1 and (target.sum(axis=1) == 1).all():
            return target.argmax(axis=1)
        return target if target.ndim == 1 else np.packbits(target == 1)

    @functools.cached_property
    def influences(self) -> dict[str, Floats]:
        """On the means over the classes that can be scored."""
        total = np.zeros((len(NAMES), len(self.scores)))
        classes = 0
        for column in self._columns():
            total += column.influences
            classes += not np.isnan(column.values[0])
        total /= classes
        return dict(zip(NAMES, total, strict=True))

    def flat_of(self, samples: Ints) -> dict[str, float]:
        chosen = Scored(self.scores[samples], self.target[samples])
        values = np.array([column.values for column in chosen._columns()])
        means = ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
        return dict(zip(NAMES, means.tolist(), strict=True))

    def _is_positive(self, number: int) -> NDArray[np.bool_]:
        return arrays.to_host(self.target[:, number] == 1 if self.target.ndim == 2 else self.target == number)

    def _columns(self) -> Iterator[Column]:
        for group in spans(self.scores.shape[1], COLUMNS_AT_ONCE):
            block = np.ascontiguousarray(arrays.to_host(self.scores[:, group]).T)
            for number, scores in enumerate(block, group.start):
                yield Column.of(scores, self._is_positive(number))
