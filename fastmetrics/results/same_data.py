"""Whether two results can be compared: one family, and the same test data."""

import math
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.results.result import Headline, Result, describe_differences, shortened
from fastmetrics.results.saved import Comparable, as_result, name_of

LISTS_OF_LABELS = "classes", "labels"


class NamedResult(NamedTuple):
    name: str
    """In messages."""
    result: Result

    @classmethod
    def read(cls, source: Comparable, name: str) -> "NamedResult":
        return cls(name_of(source, name), as_result(source, name))

    def defined(self, per_class: bool = False) -> dict[str, Headline]:
        """The headlines that are not NaN, by name."""
        headlines = (each._replace(value=float(each.value)) for each in self.result.headlines(per_class))
        return {each.name: each for each in headlines if not math.isnan(each.value)}


class DifferentDataError(InputError, AssertionError):
    """In a test, this is a failed assertion."""


def require_one_family(first: NamedResult, second: NamedResult) -> None:
    ours, theirs = first.result.settings["family"], second.result.settings["family"]
    if ours != theirs:
        raise InputError(f"cannot compare a {ours} result with a {theirs} result")


def differences_in_settings(first: Result, second: Result, free: Collection[str]) -> str:
    """In words, but for those that are `free`. The labels of the classes count only if both results list them."""
    ours, theirs = shortened(first.settings), shortened(second.settings)
    unlisted = [name for name in LISTS_OF_LABELS if name not in ours or name not in theirs]
    passed_over = dict.fromkeys([*free, *unlisted])
    return describe_differences(ours | passed_over, theirs | passed_over)


def require_same_data(first: NamedResult, second: NamedResult, *, in_one_order: bool) -> None:
    """As far as both results tell."""
    results = first.result, second.result
    digests = [each.unordered_digest for each in results]
    if in_one_order or None in digests:
        digests = [each.digest for each in results]
    if None not in digests and digests[0] != digests[1]:
        raise different_labels(first, second)
    sizes = [[count for count in each.sizes().counts if count is not None] for each in results]
    ours, theirs = map(Counter, sizes)
    if not (ours <= theirs or theirs <= ours):
        counts = [" and ".join(f"{count:,}" for count in each) for each in sizes]
        noun = first.result.sizes().noun
        raise _different_data(first, second, f"one has {counts[0]} {noun}, and the other {counts[1]}")


def different_labels(first: NamedResult, second: NamedResult) -> DifferentDataError:
    return _different_data(first, second, "their labels differ in number, value or order")


def _different_data(first: NamedResult, second: NamedResult, how: str) -> DifferentDataError:
    return DifferentDataError(
        f"{first.name} and {second.name} are results of different data: {how}. Score both on the same samples, in the "
        "same order",
        Fix("to compare the values anyway", same_data=False),
    )
