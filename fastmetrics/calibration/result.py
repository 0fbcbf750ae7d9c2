"""The result of calibration."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmetrics.calibration.batches import IGNORED, Predictions
from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError, UndefinedError
from fastmetrics.core.weights import require_some_weight, with_weights
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline, Result, ratio
from fastmetrics.results.samples import Samples, SampleSums, Statistic, packed, unpacked

LOSSES = "brier", "log_loss"


@dataclass(frozen=True, repr=False, eq=False)
class CalibrationResult(Result, family="calibration"):
    """How far a classifier's confidence is from its accuracy. Lower is better for each value."""

    ece: float
    """The expected calibration error: the mean over the samples of the gap in their bin."""
    mce: float
    """The maximum calibration error: the largest gap of any bin."""
    brier: float | None
    """The mean squared error of the probabilities. This and `log_loss` are None where only confidences are known."""
    log_loss: float | None
    """The mean of minus the logarithm of the true class's probability."""
    bins: dict[str, Floats]
    """For each bin: its ``low`` and ``high`` edge, its mean ``confidence``, its ``accuracy`` and its ``size``."""
    _predictions: Predictions
    _weights: Floats | None

    @classmethod
    def of(cls, predictions: Predictions, weights: Floats | None, settings: dict[str, Any]) -> Self:
        is_counted = predictions.bins != IGNORED
        if not is_counted.any():
            raise UndefinedError(
                "there is nothing to score: no samples were given, or every target is the ignored label"
            )
        count = settings["bins"]
        places = predictions.bins - IGNORED

        def by_bin(values: Any) -> Any:
            return np.bincount(places, values if weights is None else values * weights, count + 1)[1:]

        sizes, confidence, hits = map(by_bin, (is_counted, predictions.confidence, predictions.is_right))
        require_some_weight(sizes.sum())
        ece, mce = map(float, _errors(hits - confidence, sizes))
        brier, log_loss = (float(by_bin(getattr(predictions, name)).sum() / sizes.sum()) for name in LOSSES)
        edges = np.arange(count + 1) / count
        means = {"confidence": ratio(confidence, sizes), "accuracy": ratio(hits, sizes)}
        bins = {"low": edges[:-1], "high": edges[1:], **means, "size": sizes}
        if math.isnan(brier):
            return cls(settings, ece, mce, None, None, bins, predictions, weights)
        return cls(settings, ece, mce, brier, log_loss, bins, predictions, weights)

    @classmethod
    def aligned(cls, results: Sequence[Self]) -> Sequence[Self]:
        if len(counts := {result.settings["bins"] for result in results}) > 1:
            raise InputError(f"the results have different numbers of `bins`: {sorted(counts)}")
        return results

    def report(self) -> Report:
        return [Grid.of_values(self.titled() | {"bins": self.settings["bins"]})]

    def samples(self) -> Samples:
        from scipy import sparse

        values = {name: unpacked(text) for name, text in self.pairing["values"].items()}
        bins = np.asarray(self.pairing["bins"], np.int64)
        weights = values.pop("weights", None)
        sums = SampleSums.of_means(
            "samples", {name: np.where(bins == IGNORED, np.nan, own) for name, own in values.items()}, weights
        )
        (rows,) = sums.scored.nonzero()
        shape = len(bins), self.settings["bins"]
        binned = {
            name: sparse.csr_array((np.asarray(sums.terms[term][rows], np.float64), (rows, bins[rows])), shape)
            for name, term in (("gaps", "gap"), ("sizes", "scored"))
        }
        statistics = [Statistic(("ece", "mce"), ("gaps", "sizes"), _errors), *sums.statistics[1:]]
        return SampleSums("samples", sums.scored, {**sums.terms, **binned}, statistics, weights=weights)

    def _declare(self) -> Iterator[Headline]:
        for name, title in {"ece": "ECE", "mce": "MCE", "brier": "Brier score", "log_loss": "log loss"}.items():
            yield Headline(name, title, getattr(self, name), higher_is_better=False)

    def _rows(self) -> Rows:
        return Rows(self.bins, "bin")

    def _sample_rows(self) -> Rows:
        is_counted = np.asarray(self.pairing["bins"]) != IGNORED
        values = {name: np.where(is_counted, unpacked(text), np.nan) for name, text in self.pairing["values"].items()}
        return self._named_samples(values)

    def _labels(self) -> list[Any]:
        return [with_weights(self._predictions.keys, self._weights)]

    def _labels_in_any_order(self) -> list[Any]:
        return [np.sort(*self._labels())]

    def _pairing(self) -> dict[str, Any]:
        """A sample's gap is 1 for a right prediction, or else 0, minus its confidence."""
        predictions = self._predictions
        values = {"gap": predictions.is_right - predictions.confidence}
        values |= {} if self.brier is None else {name: getattr(predictions, name) for name in LOSSES}
        values |= {} if self._weights is None else {"weights": self._weights}
        return {"bins": predictions.bins, "values": {name: packed(own) for name, own in values.items()}}


def _errors(gaps: Floats, sizes: Floats) -> list[Floats]:
    """ECE and MCE, from sums with the bins on the last axis. A bin that resampling has emptied may miss 0 slightly."""
    total = sizes.sum(axis=-1)
    is_filled = sizes > 1e-14 * total[..., None]
    of_bins = np.divide(np.abs(gaps), sizes, out=np.zeros(gaps.shape), where=is_filled)
    return [ratio(np.abs(gaps).sum(axis=-1), total), np.where(total > 0, of_bins.max(axis=-1), np.nan)]
