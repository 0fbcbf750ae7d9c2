"""Comparing a result with a stored baseline."""

import math
from typing import NamedTuple

from fastmetrics.comparison.records import Comparable, Record, require_one_family
from fastmetrics.core.results import describe_differences

DEFAULT_TOLERANCE = 1e-6


class Change(NamedTuple):
    metric: str
    baseline: float
    new: float
    """NaN if the value is no longer defined, which counts as worse."""
    worse: bool
    """By more than the tolerance."""


def compare(baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE) -> list[Change]:
    """The change in each headline value. `tolerance` is absolute."""
    return changes_between(Record.read(baseline, "the baseline"), Record.read(new, "the new result"), tolerance)


def changes_between(old: Record, new: Record, tolerance: float) -> list[Change]:
    require_one_family(old, new)
    if differences := describe_differences(old.settings, new.settings):
        raise ValueError(f"the results were made with different settings: {differences}")
    return [change_in(name, old, new, tolerance) for name in old.headlines]


def change_in(name: str, old: Record, new: Record, tolerance: float) -> Change:
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance}")
    before = old.headlines[name]
    after = new.headlines[name].value if name in new.headlines else math.nan
    gain = after - before.value if before.higher_is_better else before.value - after
    return Change(name, before.value, after, not gain >= -tolerance)


def assert_no_regression(baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE) -> None:
    """`compare` for a test: raise AssertionError if any value is worse."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    if worse := [change for change in compare(baseline, new, tolerance=tolerance) if change.worse]:
        listed = ", ".join(f"{change.metric} {change.baseline:.6g} -> {change.new:.6g}" for change in worse)
        raise AssertionError(f"worse than the baseline by more than {tolerance:g}: {listed}")
