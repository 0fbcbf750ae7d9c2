"""How a result's values come from its independent samples. Intervals, groups and paired tests need no more."""

import base64
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError

SCORED = "scored"


class NoSamplesError(InputError):
    """A result has nothing to resample. The message says why, and names the option if there is one."""


class Statistic(NamedTuple):
    """Headline values as a function of sums over the samples."""

    names: tuple[str, ...]
    terms: tuple[str, ...]
    formula: Callable[..., Iterable[Floats]]
    """From each term's sums, sets x the term's width, to one value a set for each name."""

    @classmethod
    def ratio(cls, name: str, numerator: str, denominator: str = SCORED, factor: float = 1) -> "Statistic":
        def formula(above: Floats, below: Floats) -> list[Floats]:
            return [factor * above[:, 0] / np.where(below[:, 0] > 0, below[:, 0], np.nan)]

        return cls((name,), (numerator, denominator), formula)


@dataclass(frozen=True)
class SampleSums:
    """Samples whose terms add up."""

    noun: str
    """What the independent units are called, in the plural."""
    scored: NDArray[np.bool_]
    """For each sample, whether it counts."""
    terms: Mapping[str, Any]
    """Each has one number a sample, or one row, dense or sparse. NaN counts as 0."""
    statistics: list[Statistic]
    units: Ints | None = None
    """Samples with one key are resampled together, and pair by it. Without keys, samples pair by position."""
    ids: NDArray[Any] | None = None
    """The caller's names for the samples."""
    truth: Any = None
    """A term that only the labels decide, where the digest does not cover their order."""
    means: Collection[str] = ()
    """The values that are plain means of a number from 0 to 1 for each sample."""
    shares: Collection[str] = ()
    """Other values that are the share of the samples that succeed."""
    weights: Floats | None = None
    """The terms have been multiplied by these."""

    def __post_init__(self) -> None:
        if {term.shape[0] for term in self.terms.values()} != {len(self.scored)}:
            raise ValueError("the lists of the samples differ in length")

    @classmethod
    def of_means(
        cls, noun: str, values: Mapping[str, Floats], weights: Floats | None = None, **more: Any
    ) -> "SampleSums":
        """For values that are means. A skipped sample is NaN in the first."""
        scored = ~np.isnan(next(iter(values.values())))
        statistics = [Statistic.ratio(name, name) for name in values]
        terms = {**values, SCORED: scored}
        if weights is not None:
            terms = {name: term * weights for name, term in terms.items()}
            scored = scored & (weights > 0)
        return cls(noun, scored, terms, statistics, means=list(values), weights=weights, **more)

    def take(self, chosen: Ints) -> "SampleSums":
        terms = {name: term[chosen] for name, term in self.terms.items()}
        units = None if self.units is None else self.units[chosen]
        weights = None if self.weights is None else self.weights[chosen]
        return replace(
            self, scored=self.scored[chosen], terms=terms, units=units, weights=weights, ids=None, truth=None
        )

    def is_share(self, name: str) -> bool:
        """Whether a value is the share of the samples that succeed."""
        if self.weights is not None:
            return False
        if name not in self.means or name not in self.terms:
            return name in self.shares
        return bool(np.isin(self.terms[name][self.scored], (0, 1)).all())

    @property
    def names(self) -> list[str]:
        return [name for statistic in self.statistics for name in statistic.names]


@dataclass(frozen=True)
class Influences:
    """Samples of values that come from their order, such as AUC.

    Each sample has an influence on each value. The squares of those add up to the value's variance, and the squares of
    their differences to the variance of a paired difference. For AUC this is DeLong's method.
    """

    count: int
    names: list[str]
    of: Callable[[str], Floats]
    """The influences on one value. It raises `NoSamplesError` if there are too few samples."""
    take: Callable[[Ints], tuple[dict[str, float], "Influences"]] | None = None
    """The headline values of some samples alone, and their influences on those."""
    variances: Mapping[str, float] = field(default_factory=dict)
    """Those that are known without the influences."""
    independent_pairs: int = 0
    """Of a positive and a negative, with no sample in two. A perfect order has that many successes behind it."""
    method: str = ""
    """In words, if the influences are those of groups of samples."""


def packed(values: Floats) -> str:
    """For JSON."""
    return base64.b64encode(values.astype("<f8").data).decode()


def unpacked(text: str) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f8")


Samples: TypeAlias = SampleSums | Influences
