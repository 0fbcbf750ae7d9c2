"""Comparing a result with a stored baseline."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from fastmetrics.core.results import Headline, Result, describe_differences, plain
from fastmetrics.core.roles import report
from fastmetrics.files.storage import PathLike

Comparable: TypeAlias = Result | Mapping[str, Any] | PathLike
"""A result, its ``to_dict()``, or a file from ``--json``."""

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
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance}")
    old_settings, old = _read(baseline, "the baseline")
    new_settings, current = _read(new, "the new result")
    if old_settings["family"] != new_settings["family"]:
        raise ValueError(f"cannot compare a {old_settings['family']} result with a {new_settings['family']} result")
    if differences := describe_differences(old_settings, new_settings):
        raise ValueError(f"the results were made with different settings: {differences}")
    values = {headline.name: headline.value for headline in current}
    changes = []
    for headline in old:
        after = values.get(headline.name, math.nan)
        gain = after - headline.value if headline.higher_is_better else headline.value - after
        changes.append(Change(headline.name, headline.value, after, not gain >= -tolerance))
    return changes


def assert_no_regression(baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE) -> None:
    """`compare` for a test: raise AssertionError if any value is worse."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    if worse := [change for change in compare(baseline, new, tolerance=tolerance) if change.worse]:
        listed = ", ".join(f"{change.metric} {change.baseline:.6g} -> {change.new:.6g}" for change in worse)
        raise AssertionError(f"worse than the baseline by more than {tolerance:g}: {listed}")


def _read(source: Comparable, name: str) -> tuple[dict[str, Any], list[Headline]]:
    """The settings, as JSON has them, and the headlines that are defined."""
    try:
        if isinstance(source, str | os.PathLike):
            name = str(source)
            fields = json.loads(Path(source).read_bytes())
        else:
            fields = vars(source) if isinstance(source, Result) else source
        family = fields["settings"]["family"]
        declared = Result.BY_FAMILY[family].declare(fields)
        headlines = [each._replace(value=float(each.value)) for each in declared if each.value is not None]
        if isinstance(source, str | os.PathLike):
            report(source, f"a {family} result")
        return plain(fields["settings"]), [each for each in headlines if not math.isnan(each.value)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"{name} is not a result saved by --json or to_dict(): {type(error).__name__}: {error}"
        ) from error
