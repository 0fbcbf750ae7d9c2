"""Intervals, groups and paired differences, from either kind of `Samples`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import encode, identifiers
from fastmetrics.primitives.ranking import ItemLists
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
    if isinstance(samples, SampleSums):
        return _interval_of_sums(samples, name, flat[name], method)
    if flat[name] in {0, 1} and samples.independent_pairs:
        return method.of_a_share(int(flat[name]) * samples.independent_pairs, samples.independent_pairs)
    variance = samples.variances[name] if name in samples.variances else _sum_of_squares(samples.of(name))
    return method.around(flat[name], variance, 0.0)


def _interval_of_sums(samples: SampleSums, name: str, value: float, method: Method) -> tuple[float, float]:
    from fastmetrics.results.resampling import Resampler

    scored = int(np.count_nonzero(samples.scored))
    units = scored if samples.units is None else len(np.unique(samples.units[samples.scored]))
    if units == scored > 1 and samples.is_share(name):
        return method.of_a_share(round(value * scored), scored)
    low, high = method.percentiles(Resampler([samples], [name], method.seed, method.resamples).bootstrap()[0, 0])
    if low == high and value in {0, 1} and name in samples.means:  # every unit failed, or every one succeeded
        return method.of_a_share(int(value) * units, units)
    return low, high


def by_group(result: Result, labels: ArrayLike, index: Any) -> dict[Any, dict[str, float]]:
    """`index` is that of the result's inputs, if they came from pandas."""
    from fastmetrics.results.resampling import GroupTotals

    samples = result.samples()
    count = len(samples.scored) if isinstance(samples, SampleSums) else samples.count
    _refuse_other_order(labels, samples, index)
    distinct, (groups,) = encode(
        {"labels": identifiers(labels, "labels", count, "samples, skipped ones included")}, "text"
    )
    if isinstance(samples, SampleSums):
        totals = GroupTotals([samples], [np.where(samples.scored, groups, -1)], len(distinct), result.flat())
        values = totals.values(0, *totals.of_each_model(totals.matrix))
        names = [name for name in result.flat() if name in values]
        flats = [{name: float(values[name][group]) for name in names} for group in range(len(distinct))]
    else:
        if samples.flat_of is None:
            raise NoSamplesError("a saved result does not have its scores, so it has no values by group")
        starts, members = ItemLists.grouping(groups, len(distinct))
        flats = list(map(samples.flat_of, np.split(members, starts[1:-1])))
    return dict(zip(distinct.tolist(), flats, strict=True))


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


def _refuse_other_order(labels: ArrayLike, samples: Samples, index: Any) -> None:
    if index is not None and arrays.is_pandas(labels) and arrays.are_reordered(index, labels.index):
        raise InputError(
            "labels has the pandas index of the result's samples in another order; pass labels.loc[target.index] to "
            "go by it, or labels.to_numpy() to go by position"
        )
    ids = samples.ids if isinstance(samples, SampleSums) else None
    if ids is None or not arrays.is_pandas(labels) or np.array_equal(labels.index, ids):
        return
    if labels.index.isin(ids).all():
        raise InputError(
            "the index of labels has the result's users in another order; pass labels.loc[result.users] to go by "
            "it, or labels.to_numpy() to go by position"
        )
