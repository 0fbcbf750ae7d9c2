"""The rates that are asked for, the numbers of pairs, and the result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core.errors import InputError
from fastmetrics.primitives.matching import REMOVED, Labels
from fastmetrics.results.result import Fields, Headline, Result
from fastmetrics.results.samples import NoSamplesError, Samples

DEFAULT_FAR = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
MAX_RATES = 200


@dataclass(frozen=True, repr=False, eq=False)
class VerificationResult(Result, family="verification"):
    HAS_SAMPLES = False
    FREE_SETTINGS = "metric", "far"

    tar: dict[float, float]
    """By FAR: the share of genuine pairs above its threshold. NaN where one impostor alone is more than that rate."""
    threshold: dict[float, float]
    """A score: the cosine, the product, or minus the squared distance."""
    genuine: int
    impostors: int
    """The numbers of pairs."""

    @staticmethod
    def declare(fields: Fields) -> Iterator[Headline]:
        for far, value in fields["tar"].items():
            yield Headline(f"tar@{float(far)}", f"TAR at FAR {float(far)}", value)

    @staticmethod
    def declare_samples(fields: Fields, pairing: Fields) -> Samples:
        raise NoSamplesError("TAR has no interval, groups or paired test: pairs share images, so are not independent")

    def _labels(self) -> list[Any]:
        return [self.genuine, self.impostors]


def rates(far: float | Iterable[float]) -> tuple[float, ...]:
    """One or several, as distinct floats in rising order."""
    given = list(far) if isinstance(far, Iterable) and getattr(far, "ndim", 1) > 0 else [far]
    if not 1 <= len(given) <= MAX_RATES:
        raise InputError(f"far must have from 1 to {MAX_RATES} rates, not {len(given):,}")
    for rate in given:
        if not isinstance(rate, Real) or not 0 < float(rate) < 1:
            raise InputError(f"a far must be a number between 0 and 1, such as 1e-4, not {rate!r}")
    return tuple(sorted({float(str(rate)) if isinstance(rate, np.floating) else float(rate) for rate in given}))  # type: ignore[arg-type]


def allowed_impostors(far: float, impostors: int) -> int:
    """The rate counts as the decimal that was written: 0.29 of 100 is 29, though its float is just below."""
    return int(Fraction(repr(far)) * impostors)


class PairCounts(NamedTuple):
    genuine: int
    impostors: int

    @classmethod
    def of(cls, labels: Labels, is_one_set: bool) -> "PairCounts":
        """`labels` has one rule at most: the cameras or, in one set without those, each row's own number."""
        is_row = labels.of_rows != REMOVED
        is_item = labels.of_items != REMOVED
        same_id = int(labels.same_label.sum())
        removed = 0
        for rule in labels.rules:
            marks = max(rule.of_rows.max(initial=0), rule.of_items.max(initial=0)) + 1
            of_items = np.sort((labels.of_items * marks + rule.of_items)[is_item])
            of_rows = (labels.of_rows * marks + rule.of_rows)[is_row]
            removed = int((of_items.searchsorted(of_rows, "right") - of_items.searchsorted(of_rows)).sum())
        ways = 2 if is_one_set else 1
        return cls((same_id - removed) // ways, (int(is_row.sum()) * int(is_item.sum()) - same_id) // ways)
