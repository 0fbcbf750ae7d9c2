"""The scores and labels that a result keeps, in the order of the samples."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.run import spans
from fastmetrics.results.result import ratio
from fastmetrics.roc.batches import IGNORED_CLASS, IGNORED_FLAG
from fastmetrics.roc.influences import NAMES, Column

COLUMNS_AT_ONCE = 16
"""A cache line of a row."""


@dataclass(frozen=True)
class Scored:
    """As `Ordering.separate` takes them, on their device."""

    scores: Array
    target: Array
    may_ignore: bool

    def column(self, number: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """One class's scores of the samples that count, and which of those have that class."""
        is_positive, counted = self._labels_of(number)
        return arrays.to_host(self.scores[:, number])[counted], is_positive

    def labels(self) -> NDArray[Any]:
        """The same for class numbers and for their one-hot rows."""
        target = arrays.to_host(self.target)
        if target.ndim == 2 and target.shape[1] > 1 and (target.sum(axis=1) == 1).all():
            return target.argmax(axis=1)
        return target if target.ndim == 1 else np.packbits([target == 1, target == IGNORED_FLAG])

    @functools.cached_property
    def influences(self) -> dict[str, Floats]:
        """On the means over the classes that can be scored."""
        total = np.zeros((len(NAMES), len(self.scores)))
        classes = 0
        for column, counted in self._columns():
            total[:, counted] += column.influences
            classes += not np.isnan(column.values[0])
        total /= classes
        return dict(zip(NAMES, total, strict=True))

    def influences_of_class(self, number: int) -> dict[str, Floats]:
        influences = np.zeros((len(NAMES), len(self.scores)))
        influences[:, self._labels_of(number)[1]] = Column.of(*self.column(number)).influences
        return dict(zip(NAMES, influences, strict=True))

    def flat_of(self, samples: Ints) -> dict[str, float]:
        scores, target = self._on_host
        chosen = Scored(scores[samples], target[samples], self.may_ignore)
        values = np.array([column.values for column, _ in chosen._columns()])
        means = ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
        return dict(zip(NAMES, means.tolist(), strict=True))

    @functools.cached_property
    def _on_host(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return arrays.to_host(self.scores), arrays.to_host(self.target)

    def _labels_of(self, number: int) -> tuple[NDArray[np.bool_], Any]:
        """Whether each sample that counts has this class, and the index of those samples."""
        has_flags = self.target.ndim == 2
        labels = arrays.to_host(self.target[:, number] if has_flags else self.target)
        counted: Any = labels != (IGNORED_FLAG if has_flags else IGNORED_CLASS) if self.may_ignore else slice(None)
        return labels[counted] == (1 if has_flags else number), counted

    def _columns(self) -> Iterator[tuple[Column, Any]]:
        for group in spans(self.scores.shape[1], COLUMNS_AT_ONCE):
            block = np.ascontiguousarray(arrays.to_host(self.scores[:, group]).T)
            for number, scores in enumerate(block, group.start):
                is_positive, counted = self._labels_of(number)
                yield Column.of(scores[counted], is_positive), counted
