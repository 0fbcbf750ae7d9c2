"""Several runs of one model, and the test between the means of two models' runs.

The difference of two means varies for two reasons: with the runs, and with the test samples. Welch's test has the
first. The samples' influences give the second. Both hold the part in which a run is lucky on some samples and not on
others, so that part is taken off once.
"""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.results.estimates import ROUNDING, Method, Test
from fastmetrics.results.result import Headline
from fastmetrics.results.same_data import NamedResult
from fastmetrics.results.samples import Samples, SampleSums
from fastmetrics.results.saved import Comparable
from fastmetrics.results.summary import Summary

OneOrMore: TypeAlias = Comparable | Sequence[Comparable]
"""A result, a list of those of several runs, or a folder of their JSON files."""
JACKKNIFE_GROUPS = 2**11
"""The test counts them in its degrees of freedom, so it stays valid with few."""


class Model(NamedTuple):
    name: str
    """In messages."""
    runs: list[NamedResult]

    @classmethod
    def read(cls, given: OneOrMore, name: str) -> "Model":
        if isinstance(given, str | os.PathLike) and Path(given).is_dir():
            name, given = os.fspath(given), saved_results_in(Path(given))
        if isinstance(given, str) or not isinstance(given, Sequence):
            only = _read_run(given, name)
            return cls(only.name, [only])
        if not given:
            raise InputError(f"{name} has no runs; give a result or a JSON file for each")
        return cls(name, [_read_run(run, f"run {number} of {name}") for number, run in enumerate(given, 1)])

    def of_each_run(self, per_class: bool = False) -> dict[str, list[float]]:
        """The values that every run has."""
        defined = [run.defined(per_class) for run in self.runs]
        return {
            name: [own[name].value for own in defined] for name in defined[0] if all(name in own for own in defined)
        }

    def defined(self, per_class: bool = False) -> dict[str, Headline]:
        """Their means."""
        first = self.runs[0].defined(per_class)
        means = {name: math.fsum(own) / len(own) for name, own in self.of_each_run(per_class).items()}
        return {name: first[name]._replace(value=mean) for name, mean in means.items()}


def _read_run(given: Comparable, name: str) -> NamedResult:
    run = NamedResult.read(given, name)
    if not isinstance(run.result, Summary):
        return run
    if run.result.whole is None:
        raise InputError(f"{run.name} is a baseline without each sample's values; write it again with significant=True")
    return NamedResult.read(run.result.whole, run.name)


def saved_results_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() == ".json" and not path.name.startswith("."))


class Spread(NamedTuple):
    """Of one value of one model."""

    values: Sequence[float]
    influences: Floats | None = None
    """On the mean of the runs."""
    luck: float = 0
    """The part of the variance between runs that comes from single samples."""


def spreads(runs: Sequence[Samples], values: Mapping[str, Sequence[float]], seed: int) -> dict[str, Spread]:
    """One run at a time, so that the memory does not grow with their number."""
    from fastmetrics.results.resampling import Resampler

    total, squares = np.zeros((len(values), 1)), np.zeros(len(values))
    for samples in runs:
        if isinstance(samples, SampleSums):
            influences = Resampler([samples], list(values), seed, 1, JACKKNIFE_GROUPS).influences()
        else:
            influences = np.array([samples.of(name) for name in values])
        total = total + influences
        squares += np.square(influences).sum(axis=1)
    luck = (squares - np.square(total).sum(axis=1) / len(runs)) / max(len(runs) - 1, 1)
    return {name: Spread(own, total[row] / len(runs), luck[row]) for row, (name, own) in enumerate(values.items())}


def over_runs(base: Spread, other: Spread, method: Method) -> Test:
    """At least one has several runs. A single run is taken to vary as much as the other model's do."""
    from scipy.special import stdtr, stdtrit

    several = [each for each in (base, other) if len(each.values) > 1]
    shares = [1 / len(each.values) + (len(several) == 1) for each in several]
    parts = [
        _Variance(float(np.var(each.values, ddof=1)) * share, len(each.values) - 1)
        for each, share in zip(several, shares, strict=True)
    ]
    variance = _Variance.sum_of(parts)
    if base.influences is not None and other.influences is not None:
        # With 3 runs against 10, Welch's own freedom calls equal models different in over 6% of trials.
        of_runs = variance._replace(freedom=min(variance.freedom, 2 * min(each.freedom for each in parts) + 1))
        counted_twice = sum(each.luck * share for each, share in zip(several, shares, strict=True))
        of_samples = float(np.square(other.influences - base.influences).sum()) - counted_twice
        variance = _Variance.sum_of([of_runs, _Variance(max(of_samples, 0), max(len(base.influences) - 1, 1))])
    difference, error = float(np.mean(other.values) - np.mean(base.values)), math.sqrt(variance.size)
    if error <= ROUNDING:
        return Test((difference, difference), float(abs(difference) <= ROUNDING))
    reach = float(stdtrit(variance.freedom, (1 + method.confidence) / 2)) * error
    return Test((difference - reach, difference + reach), float(2 * stdtr(variance.freedom, -abs(difference) / error)))


class _Variance(NamedTuple):
    size: float
    freedom: float

    @classmethod
    def sum_of(cls, parts: Sequence["_Variance"]) -> "_Variance":
        """With Welch and Satterthwaite's degrees of freedom."""
        size = sum(part.size for part in parts)
        return cls(size, 1 / sum((part.size / size) ** 2 / part.freedom for part in parts) if size else 1)
