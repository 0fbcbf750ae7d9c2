"""The bootstrap and the paired permutation test, for any `SampleSums`.

A resample is a weight for each unit, so a batch of them is one matrix product with the terms of every model and every
metric. All of those share the draws, which depend only on the seed and the number of units.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.primitives.run import spans
from fastmetrics.results.samples import NoSamplesError, SampleSums

MOST_UNITS = 2**15
"""More are dealt at random into this many groups, which are as independent as the units were.

That adds noise of 0.4% to an interval's width, where 9,999 resamples leave 1%. It bounds the time and the memory.
"""
BATCH_ELEMENTS = 2**22
DRAWS_AT_ONCE = 2**15
"""They stay in cache."""


class GroupTotals:
    """The terms of some models side by side, summed within each group of samples: groups x columns."""

    def __init__(self, models: Sequence[SampleSums], groups: Sequence[Ints], count: int, names: Iterable[str]) -> None:
        """`groups` has, for each model, each sample's group, or -1. `names` are the values that are wanted."""
        wanted = set(names)
        self._statistics = [[each for each in model.statistics if wanted & set(each.names)] for model in models]
        terms = sorted({term for statistic in self._statistics[0] for term in statistic.terms})
        parts = []
        for model, own in zip(models, groups, strict=True):
            (members,) = (own >= 0).nonzero()
            adder = sparse.csr_array((np.ones(len(members)), (own[members], members)), (count, len(own)))
            parts += [adder @ _as_columns(model.terms[term]) for term in terms]
        edges = itertools.accumulate((part.shape[1] for part in parts[: len(terms)]), initial=0)
        self._columns = dict(zip(terms, itertools.starmap(slice, itertools.pairwise(edges)), strict=True))
        is_sparse = any(map(sparse.issparse, parts))
        self.matrix = sparse.hstack(list(map(sparse.csc_array, parts)), "csc") if is_sparse else np.hstack(parts)

    def of_each_model(self, sums: Any) -> list[Floats]:
        """Sets x all columns, as sets x its own columns for each model."""
        return np.hsplit(sums.toarray() if sparse.issparse(sums) else sums, len(self._statistics))

    def values(self, model: int, sums: Floats) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for names, terms, formula in self._statistics[model]:
            found |= zip(names, formula(*(sums[:, self._columns[term]] for term in terms)), strict=True)
        return found


class Resampler:
    """Of models that were scored on the same samples. The first is the baseline."""

    def __init__(
        self,
        models: Sequence[SampleSums],
        names: Sequence[str],
        seed: int,
        resamples: int,
        most_units: int = MOST_UNITS,
    ) -> None:
        grouping, self._drawing, self._swapping = np.random.default_rng(seed).spawn(3)
        units = [_numbered_units(model) for model in models]
        self.units = int(units[0].max(initial=-1)) + 1
        if self.units < 2:
            raise NoSamplesError(f"an interval or a test needs at least 2 {models[0].noun}, not {self.units}")
        if self.units > most_units:
            dealt = np.append(grouping.permutation(self.units) % most_units, -1)
            units = [dealt[own] for own in units]
        self._groups = min(self.units, most_units)
        self._totals = GroupTotals(models, units, self._groups, names)
        self._names = names
        self._resamples = resamples
        self._batch = BATCH_ELEMENTS // max(self._groups, 16 * self._totals.matrix.shape[1])

    @property
    def tries_every_swap(self) -> bool:
        return self._groups < self._resamples.bit_length()

    def bootstrap(self) -> Floats:
        """models x names x resamples: the values of units that are drawn with replacement."""
        batches = []
        for weights in self._drawn_weights():
            sums = self._totals.of_each_model(weights @ self._totals.matrix)
            batches.append([self._values(model, own) for model, own in enumerate(sums)])
        return np.concatenate(batches, axis=-1)

    def influences(self) -> Floats:
        """names x groups, for the first model: how far each group of units moves each value, by the jackknife."""
        sums = self._totals.of_each_model(self._totals.matrix)[0]
        without_each = self._values(0, sums.sum(axis=0) - sums)
        is_defined = ~np.isnan(without_each)
        means = np.where(is_defined, without_each, 0).sum(axis=1) / np.maximum(is_defined.sum(axis=1), 1)
        return np.where(is_defined, means[:, None] - without_each, 0) * np.sqrt(1 - 1 / self._groups)

    def swapped_differences(self) -> Floats:
        """later models x names x resamples: the difference from the baseline, where half of the units swap models."""
        base, *others = self._totals.of_each_model(np.ones((1, self._groups)) @ self._totals.matrix)
        batches = []
        for swaps in self._swaps():
            base_gives, *others_give = self._totals.of_each_model(swaps @ self._totals.matrix)
            batch = []
            for model, (own, gives) in enumerate(zip(others, others_give, strict=True), 1):
                batch.append(self._values(model, own - gives + base_gives) - self._values(0, base - base_gives + gives))
            batches.append(batch)
        return np.concatenate(batches, axis=-1)

    def _values(self, model: int, sums: Floats) -> Floats:
        found = self._totals.values(model, sums)
        return np.array([found[name] for name in self._names])

    def _drawn_weights(self) -> Iterator[Floats]:
        groups = self._groups
        for weights in self._buffers(self._resamples):
            for rows in spans(len(weights), DRAWS_AT_ONCE // groups):
                part = weights[rows].reshape(-1)
                drawn = self._drawing.integers(groups, size=(rows.stop - rows.start, groups))
                drawn[1:] += np.arange(groups, len(part), groups)[:, None]
                part[:] = np.bincount(drawn.reshape(-1), minlength=len(part))
            yield weights

    def _swaps(self) -> Iterator[Floats]:
        """1 where a unit swaps."""
        groups = self._groups
        done = 0
        for swaps in self._buffers(2**groups if self.tries_every_swap else self._resamples):
            if self.tries_every_swap:
                words = np.arange(done, done + len(swaps))[:, None]
            else:
                words = self._swapping.integers(2**32, size=(len(swaps), -(-groups // 32)))
            swaps[:] = np.unpackbits(words.astype("<u4").view(np.uint8), axis=1, count=groups, bitorder="little")
            done += len(swaps)
            yield swaps

    def _buffers(self, resamples: int) -> Iterator[Floats]:
        buffer = np.empty((min(max(self._batch, 1), resamples), self._groups))
        return (buffer[: rows.stop - rows.start] for rows in spans(resamples, len(buffer)))


def _numbered_units(model: SampleSums) -> Any:
    """Each sample's unit, from 0, or -1 if it is skipped."""
    numbers = np.full(len(model.scored), -1, np.int32)
    if model.units is None:
        numbers[model.scored] = np.arange(np.count_nonzero(model.scored))
    else:
        numbers[model.scored] = np.unique(model.units[model.scored], return_inverse=True)[1]
    return numbers


def _as_columns(term: Any) -> Any:
    if sparse.issparse(term):
        return term
    values = np.asarray(term, np.float64).reshape(len(term), -1)
    return np.where(np.isnan(values), 0, values)
