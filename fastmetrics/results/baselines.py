"""Comparing a result with a stored baseline."""

import math
from typing import NamedTuple

from fastmetrics.core.errors import InputError
from fastmetrics.results.records import Comparable, Record, require_one_family, require_same_data
from fastmetrics.results.result import describe_differences

DEFAULT_TOLERANCE = 1e-6


class Change(NamedTuple):
    metric: str
    baseline: float
    new: float
    """NaN if the value is no longer defined, which counts as worse."""
    worse: bool
    """By more than the tolerance."""


def compare(
    baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE, same_data: bool = True
) -> list[Change]:
    """The change in each headline value. `tolerance` is absolute. With `same_data`, other test data is an error."""
    old = Record.read(baseline, "the baseline")
    return changes_between(old, Record.read(new, "the new result"), tolerance, same_data)


def changes_between(old: Record, new: Record, tolerance: float, same_data: bool) -> list[Change]:
    require_one_family(old, new)
    idle = ["ties"] if _have_no_ties(old, new) else []
    sides = ({name: value for name, value in each.settings.items() if name not in idle} for each in (old, new))
    if differences := describe_differences(*sides):
        raise InputError(f"the results were made with different settings: {differences}")
    if same_data:
        require_same_data(old, new, in_one_order=False)
    return [change_in(name, old, new, tolerance) for name in old.headlines]


def _have_no_ties(old: Record, new: Record) -> bool:
    """The first release did not count them."""
    return {each.fields.get("tied") for each in (old, new)} - {None} == {0}


def change_in(name: str, old: Record, new: Record, tolerance: float) -> Change:
    if not tolerance >= 0:
        raise InputError(f"tolerance must be 0 or more, not {tolerance}")
    before = old.headlines[name]
    after = new.headlines[name].value if name in new.headlines else math.nan
    gain = after - before.value if before.higher_is_better else before.value - after
    return Change(name, before.value, after, not gain >= -tolerance)


def assert_no_regression(
    baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE, same_data: bool = True
) -> None:
    """`compare` for a test: raise AssertionError if any value is worse, or the data differ."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    changes = compare(baseline, new, tolerance=tolerance, same_data=same_data)
    if worse := [change for change in changes if change.worse]:
        listed = ", ".join(f"{change.metric} {change.baseline:.6g} -> {change.new:.6g}" for change in worse)
        raise AssertionError(f"worse than the baseline by more than {tolerance:g}: {listed}")
