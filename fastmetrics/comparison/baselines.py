"""Comparing a result with a stored baseline."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from fastmetrics.core.accumulators import describe_differences
from fastmetrics.core.results import Result
from fastmetrics.core.roles import report
from fastmetrics.files.storage import PathLike

Comparable: TypeAlias = Result | Mapping[str, Any] | PathLike
"""A result, its ``to_dict()``, or a file from ``--json``."""

DEFAULT_TOLERANCE = 1e-6
HEADLINES = {
    "reid": ("map", "minp", "cmc"),
    "recsys": ("precision", "recall", "ndcg", "map", "mrr", "hit_rate", "hit_ratio", "auc"),
    "rprecision": ("score", "expected"),
    "confusion": ("accuracy", "mean_precision", "mean_recall", "mean_dice", "mean_iou", "weighted_iou"),
    "topk": ("accuracy",),
    "roc": ("auc", "average_precision"),
    "lanes": ("accuracy", "accuracy_all"),
    "fid": ("value",),
}
CMC_RANKS = (1, 5, 10, 20)


class Change(NamedTuple):
    metric: str
    baseline: float
    new: float
    """NaN if the value is no longer defined, which counts as worse."""
    worse: bool
    """By more than the tolerance."""


def compare(baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE) -> list[Change]:
    """The change in each headline value. Lower is better for FID, higher for the rest; `tolerance` is absolute."""
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be 0 or more, not {tolerance}")
    (old_settings, old), (new_settings, current) = _read(baseline, "the baseline"), _read(new, "the new result")
    if old_settings["family"] != new_settings["family"]:
        raise ValueError(f"cannot compare a {old_settings['family']} result with a {new_settings['family']} result")
    if differences := describe_differences(old_settings, new_settings):
        raise ValueError(f"the results were made with different settings: {differences}")
    sign = -1 if old_settings["family"] == "fid" else 1
    pairs = ((name, before, current.get(name, math.nan)) for name, before in old.items())
    return [Change(name, before, after, not sign * (after - before) >= -tolerance) for name, before, after in pairs]


def assert_no_regression(baseline: Comparable, new: Comparable, *, tolerance: float = DEFAULT_TOLERANCE) -> None:
    """`compare` for a test: raise AssertionError if any value is worse."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    if worse := [change for change in compare(baseline, new, tolerance=tolerance) if change.worse]:
        listed = ", ".join(f"{change.metric} {change.baseline:.6g} -> {change.new:.6g}" for change in worse)
        raise AssertionError(f"worse than the baseline by more than {tolerance:g}: {listed}")


def _read(source: Comparable, name: str) -> tuple[dict[str, Any], dict[str, float]]:
    """The settings, as JSON has them, and the headline values that are defined."""
    try:
        if isinstance(source, str | os.PathLike):
            name, content = str(source), json.loads(Path(source).read_bytes())
        else:
            content = source.to_dict() if isinstance(source, Result) else source
        values: dict[str, Any] = {}
        for field in HEADLINES[content["settings"]["family"]]:
            if field == "cmc":
                values |= {f"rank-{k}": content[field][k - 1] for k in CMC_RANKS if k <= len(content[field])}
            elif isinstance(content[field], dict):
                values |= {f"{field}@{k}": value for k, value in content[field].items()}
            else:
                values[field] = content[field]
        if isinstance(source, str | os.PathLike):
            report(source, f"a {content['settings']['family']} result")
        return content["settings"], {metric: float(value) for metric, value in values.items() if value is not None}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(
            f"{name} is not a result saved by --json or to_dict(): {type(error).__name__}: {error}"
        ) from error
