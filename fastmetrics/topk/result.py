"""The result of top-k accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.weights import with_weights
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result, at
from fastmetrics.results.samples import Samples, SampleSums


@dataclass(frozen=True, repr=False, eq=False)
class TopkResult(Result, family="topk"):
    """How often the true class is among the k highest scores."""

    FREE_SETTINGS = "k", "ties"

    accuracy: dict[int, float]
    """By k."""
    cmc: Floats
    """The accuracy at every k, from 1 to the number of classes."""
    ranks: Floats
    """Of each sample's label, from 1; NaN where it is the ignored one."""
    skipped: int
    """The number of samples with the ignored label."""
    _target: Ints | None
    _weights: Floats | None = None

    def _declare(self) -> Iterator[Headline]:
        for k in self.settings["k"]:
            yield Headline("accuracy", f"top-{k}", at(self.accuracy, k), k, per_sample=partial(self._ranked_within, k))

    def report(self) -> Report:
        sizes = {"classes": len(self.cmc), "samples": len(self.ranks), "skipped": self.skipped}
        return [Grid.of_values(self.titled() | sizes)]

    def samples(self) -> Samples:
        weights = np.asarray(self.pairing["weights"]) if "weights" in self.pairing else None
        return SampleSums.of_means("samples", self.per_sample(), weights)

    def _ranked_within(self, k: int) -> Floats:
        return np.where(np.isnan(self.ranks), np.nan, self.ranks <= k)

    def _sample_rows(self) -> Rows:
        return self._named_samples({"rank": self.ranks} | self.per_sample())

    def _labels(self) -> list[Any] | None:
        return None if self._target is None else [with_weights(self._target, self._weights), len(self.cmc)]

    def _labels_in_any_order(self) -> list[Any] | None:
        return None if self._target is None else [np.sort(with_weights(self._target, self._weights)), len(self.cmc)]

    def _pairing(self) -> dict[str, Any]:
        return {} if self._weights is None else {"weights": self._weights}
