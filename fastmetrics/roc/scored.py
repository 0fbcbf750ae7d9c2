"""The scores and labels that a result keeps, in the order of the samples."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, Floats, Ints
from fastmetrics.primitives.run import spans
from fastmetrics.results.result import ratio
from fastmetrics.results.samples import Influences
from fastmetrics.roc.batches import IGNORED_CLASS, IGNORED_FLAG
from fastmetrics.roc.influences import NAMES, Column

COLUMNS_AT_ONCE = 16
"""A cache line of a row."""


class OneClass(NamedTuple):
    """Of the samples that count."""

    scores: NDArray[Any]
    is_positive: NDArray[np.bool_]
    weights: Floats | None
    counted: Any
    """Their index."""

    def column(self) -> Column:
        return Column.of(self.scores, self.is_positive, self.weights)


@dataclass(frozen=True)
class Scored:
    """As `Ordering.separate` takes them, on their device."""

    scores: Array
    target: Array
    may_ignore: bool
    weights: Floats | None = None

    def column(self, number: int) -> OneClass:
        return self._one_class(arrays.to_host(self.scores[:, number]), number)

    def columns(self) -> Iterator[OneClass]:
        for group in spans(self.scores.shape[1], COLUMNS_AT_ONCE):
            block = np.ascontiguousarray(arrays.to_host(self.scores[:, group]).T)
            for number, scores in enumerate(block, group.start):
                yield self._one_class(scores, number)

    def labels(self) -> NDArray[Any]:
        """The same for class numbers and for their one-hot rows."""
        target = arrays.to_host(self.target)
        if target.ndim == 2 and target.shape[1] > 1 and (target.sum(axis=1) == 1).all():
            return target.argmax(axis=1)
        return target if target.ndim == 1 else np.packbits([target == 1, target == IGNORED_FLAG])

    @property
    def influences(self) -> dict[str, Floats]:
        """On the means over the classes that can be scored."""
        return self._means[1]

    def influences_of_class(self, number: int) -> dict[str, Floats]:
        influences = np.zeros((len(NAMES), len(self.scores)))
        own = self.column(number)
        influences[:, own.counted] = own.column().influences
        return dict(zip(NAMES, influences, strict=True))

    def take(self, samples: Ints) -> tuple[dict[str, float], Influences]:
        scores, target = self._on_host
        weights = None if self.weights is None else self.weights[samples]
        values, influences, pairs = Scored(scores[samples], target[samples], self.may_ignore, weights)._means
        return values, Influences(len(samples), list(NAMES), influences.__getitem__, independent_pairs=pairs)

    @functools.cached_property
    def _means(self) -> tuple[dict[str, float], dict[str, Floats], int]:
        """With the influences on them, and the size of the smallest side."""
        values, total = np.zeros(len(NAMES)), np.zeros((len(NAMES), len(self.scores)))
        sizes = []
        for own in self.columns():
            column = own.column()
            if not np.isnan(column.values[0]):
                values += column.values
                total[:, own.counted] += column.influences
                sizes.append(min(map(int, map(np.count_nonzero, (own.is_positive, ~own.is_positive)))))
        means, influences = ratio(values, len(sizes)).tolist(), ratio(total, len(sizes))
        return dict(zip(NAMES, means, strict=True)), dict(zip(NAMES, influences, strict=True)), min(sizes, default=0)

    @functools.cached_property
    def _on_host(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return arrays.to_host(self.scores), arrays.to_host(self.target)

    def _one_class(self, scores: NDArray[Any], number: int) -> OneClass:
        has_flags = self.target.ndim == 2
        labels = arrays.to_host(self.target[:, number] if has_flags else self.target)
        counted: Any = labels != (IGNORED_FLAG if has_flags else IGNORED_CLASS) if self.may_ignore else slice(None)
        if self.weights is not None and not self.weights.all():
            counted = (self.weights > 0) & (counted if self.may_ignore else True)
        weights = None if self.weights is None else self.weights[counted]
        return OneClass(scores[counted], labels[counted] == (1 if has_flags else number), weights, counted)
