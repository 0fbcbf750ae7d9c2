"""Intervals and paired differences, from either kind of `Samples`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core import checks
from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.weights import effective_size
from fastmetrics.results.result import Result
from fastmetrics.results.samples import Influences, NoSamplesError, Samples, SampleSums

MAX_RESAMPLES = 10**6
ROUNDING = 1e-12
"""Differences that are closer than this are equal, and only summed in another order."""


@dataclass(frozen=True)
class Method:
    confidence: float
    seed: int
    resamples: int

    def __post_init__(self) -> None:
        if not isinstance(self.confidence, Real) or not 0 < float(self.confidence) < 1:
            raise InputError(f"`confidence` must be between 0 and 1, such as 0.95, not {self.confidence!r}")
        object.__setattr__(self, "confidence", float(self.confidence))
        object.__setattr__(self, "seed", checks.integer(self.seed, "seed", least=0))
        object.__setattr__(self, "resamples", checks.integer(self.resamples, "resamples", least=99, most=MAX_RESAMPLES))

    def percentiles(self, resampled: Floats) -> tuple[float, float]:
        """A resample in which the value is not defined is left out."""
        defined = resampled[~np.isnan(resampled)]
        if not len(defined):
            return math.nan, math.nan
        low, high = np.quantile(defined, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        return float(low), float(high)

    def of_a_share(self, hits: int, count: int) -> tuple[float, float]:
        """Clopper and Pearson's exact interval."""
        from scipy.special import betaincinv

        tail = (1 - self.confidence) / 2
        low = betaincinv(hits, count - hits + 1, tail) if hits else 0
        high = betaincinv(hits + 1, count - hits, 1 - tail) if hits < count else 1
        return float(low), float(high)

    def around(self, value: float, variance: float, least: float) -> tuple[float, float]:
        reach = NormalDist().inv_cdf((1 + self.confidence) / 2) * math.sqrt(variance)
        return max(value - reach, least), min(value + reach, 1.0)


class Test(NamedTuple):
    """Of one model's difference from the baseline."""

    interval: tuple[float, float]
    p_value: float


def interval(result: Result, name: str, method: Method) -> tuple[float, float]:
    flat = result.flat(per_class="/" in name)
    samples = result.samples()
    if math.isnan(flat[name]):
        return math.nan, math.nan
    if name not in samples.names:
        raise NoSamplesError(f"{name} has no interval, since the result does not hold each sample's part in it")
    return intervals(samples, {name: flat[name]}, method)[name]


def intervals(samples: Samples, values: Mapping[str, float], method: Method) -> dict[str, tuple[float, float]]:
    defined = {name: value for name, value in values.items() if not math.isnan(value)}
    found = dict.fromkeys(values, (math.nan, math.nan))
    if isinstance(samples, SampleSums):
        return found | _intervals_of_sums(samples, defined, method)
    for name, value in defined.items():
        if value in {0, 1} and samples.independent_pairs:
            found[name] = method.of_a_share(int(value) * samples.independent_pairs, samples.independent_pairs)
        else:
            variance = samples.variances[name] if name in samples.variances else _sum_of_squares(samples.of(name))
            found[name] = method.around(value, variance, 0.0)
    return found


def _intervals_of_sums(samples: SampleSums, values: Mapping[str, float], method: Method) -> dict[str, Any]:
    from fastmetrics.results.resampling import Resampler

    scored = int(np.count_nonzero(samples.scored))
    units = scored if samples.units is None else len(np.unique(samples.units[samples.scored]))
    shares = [name for name in values if units == scored > 1 and samples.is_share(name)]
    found = {name: method.of_a_share(round(values[name] * scored), scored) for name in shares}
    if not (others := [name for name in values if name not in found]):
        return found
    (resampled,) = Resampler([samples], others, method.seed, method.resamples).bootstrap()
    units = units if samples.weights is None else effective_size(samples.weights[samples.scored])
    for name, own in zip(others, resampled, strict=True):
        low, high = found[name] = method.percentiles(own)
        is_certain = high - low <= ROUNDING and min(abs(values[name] - end) for end in (0, 1)) <= ROUNDING
        if is_certain and (
            name in samples.means or name in samples.shares
        ):  # every unit failed, or every one succeeded
            found[name] = method.of_a_share(round(values[name]) * units, units)
    return found


def paired_tests(
    models: Sequence[Any], differences: Sequence[Mapping[str, float]], method: Method
) -> tuple[list[dict[str, Test]], str]:
    """For each model after the first, a test of each of its `differences`; and the method in words.

    The `models` are `Samples` of one kind.
    """
    if isinstance(models[0], SampleSums):
        return _resampled_tests(models, differences, method)
    tests = [_normal_tests(models[0], model, own, method) for model, own in zip(models[1:], differences, strict=True)]
    return tests, models[0].method or f"DeLong's method over {models[0].count:,} samples"


def _normal_tests(
    base: Influences, model: Influences, differences: Mapping[str, float], method: Method
) -> dict[str, Test]:
    tests = {}
    for name, difference in differences.items():
        variance = _sum_of_squares(model.of(name) - base.of(name))
        if abs(difference) <= ROUNDING:
            p_value = 1.0
        else:
            p_value = math.erfc(abs(difference) / math.sqrt(2 * variance)) if variance else 0.0
        tests[name] = Test(method.around(difference, variance, -1.0), p_value)
    return tests


def _resampled_tests(
    models: Sequence[SampleSums], differences: Sequence[Mapping[str, float]], method: Method
) -> tuple[list[dict[str, Test]], str]:
    from fastmetrics.results.resampling import Resampler

    names = list(differences[0])
    resampler = Resampler(models, names, method.seed, method.resamples)
    drawn = resampler.bootstrap()
    gaps = drawn[1:] - drawn[0]
    gaps[np.abs(gaps) <= ROUNDING] = 0
    observed = np.array([list(own.values()) for own in differences])
    swapped = resampler.swapped_differences()
    as_large = np.count_nonzero(~(np.abs(swapped) < np.abs(observed)[..., None] - ROUNDING), axis=-1)
    itself = 0 if resampler.tries_every_swap else 1
    p_values = (as_large + itself) / (swapped.shape[-1] + itself)
    tests = [
        {name: Test(method.percentiles(gap), float(p)) for name, gap, p in zip(names, own_gaps, own_p, strict=True)}
        for own_gaps, own_p in zip(gaps, p_values, strict=True)
    ]
    return tests, f"paired permutation test over {resampler.units:,} {models[0].noun}"


def _sum_of_squares(values: Floats) -> float:
    return float(np.square(values).sum())
