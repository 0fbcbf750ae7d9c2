"""Comparing a result with a stored baseline."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict, Unpack

from fastmetrics.core import checks
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import note, some
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Printable, Report
from fastmetrics.results.result import Headline, Result, plain
from fastmetrics.results.same_data import NamedResult, differences_in_settings, require_one_family, require_same_data
from fastmetrics.results.saved import Comparable

if TYPE_CHECKING:
    from pandas import DataFrame

    from fastmetrics.results.runs import Model

DEFAULT_TOLERANCE = 1e-6
OTHERS = "*"


class CheckKeywords(TypedDict, total=False):
    tolerance: Annotated[
        float | Mapping[str, float],
        Option(
            DEFAULT_TOLERANCE,
            "How much worse a value may get, as an absolute difference. A dict gives a tolerance to each metric that "
            'it names, such as "map" or "iou/road". The others have that of "*", or else the default.',
        ),
    ]
    metrics: Annotated[
        str | Sequence[str] | None,
        Option(None, "Compare only these values, such as ndcg@10 or iou/road. Default: all headline values."),
    ]
    same_data: Annotated[bool, Option(True, "Refuse results of different test data.")]


class CheckOptions(BaseOptions):
    KEYWORDS = CheckKeywords

    def check(self) -> None:
        self.tolerances = dict(self.tolerance) if isinstance(self.tolerance, Mapping) else {OTHERS: self.tolerance}
        self.usual_tolerance = self.tolerances.pop(OTHERS, DEFAULT_TOLERANCE)
        for each in (self.usual_tolerance, *self.tolerances.values()):
            if not each >= 0:
                raise InputError(f"`tolerance` must be 0 or more, not {each}")

    @property
    def names_a_class(self) -> bool:
        return any("/" in name for name in (*self.tolerances, *(self.metrics or ())))

    def checked_in(self, baseline: "NamedResult | Model") -> list[Headline]:
        """The values of the baseline that are to be checked."""
        known = baseline.defined(self.names_a_class)
        names = list(dict.fromkeys([*(self.metrics or baseline.defined()), *self.tolerances]))
        if missing := [name for name in names if name not in known]:
            raise InputError(f"{baseline.name} has no value for {missing[0]!r}; it has {some(list(known), 40)}")
        return [known[name] for name in names]

    def changes(self, before: Iterable[Headline], new: "NamedResult | Model") -> "Changes":
        after = new.defined(self.names_a_class)
        changes = Changes()
        for old in before:
            value = after[old.name].value if old.name in after else math.nan
            gain = value - old.value if old.higher_is_better else old.value - value
            is_worse = not gain >= -self.tolerances.get(old.name, self.usual_tolerance)
            changes.append(Change(old.name, old.value, value, is_worse))
        return changes


class Change(NamedTuple):
    """How one value differs from the baseline's."""

    metric: str
    """Its name."""
    baseline: float
    """The baseline's value."""
    new: float
    """NaN if the value is no longer defined, which counts as worse."""
    worse: bool
    """By more than the tolerance."""


class Changes(Printable, list[Change]):
    """A list of `Change`, which prints as a table."""

    def report(self) -> Report:
        rows = [(name, was, now, f"{now - was:+.6f}", "WORSE" if worse else "") for name, was, now, worse in self]
        return [Grid(("metric", "baseline", "new", "change", ""), rows)]

    def to_dict(self) -> dict[str, Any]:
        """By metric: its ``baseline``, its ``new`` value, and whether it is ``worse``."""
        return plain({name: {"baseline": was, "new": now, "worse": worse} for name, was, now, worse in self})

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a row for each metric."""
        columns = {name: [getattr(change, name) for change in self] for name in Change._fields}
        names = columns.pop("metric")
        return Rows(columns, "metric", names).to_frame()


@documented()
def compare(baseline: Comparable, new: Comparable, **keywords: Unpack[CheckKeywords]) -> Changes:
    """List how each value of a new result differs from a baseline.

    Parameters
    ----------
    baseline, new : Result, dict or path
        A result, its ``to_dict()``, or its JSON file. Both must have the same settings.

    Returns
    -------
    Changes
        A list with the metric, both values and whether it got worse, for each value of the baseline.

    Examples
    --------
    >>> old = fm.roc.from_scores([0.1, 0.4, 0.5, 0.9], [0, 0, 1, 1])
    >>> new = fm.roc.from_scores([0.1, 0.6, 0.5, 0.9], [0, 0, 1, 1])
    >>> fm.compare(old, new)[0]
    Change(metric='auc', baseline=1.0, new=0.75, worse=True)
    """
    options, unknown = CheckOptions.from_keywords(keywords)
    checks.no_keywords(unknown)
    old, now = NamedResult.read(baseline, "the baseline"), NamedResult.read(new, "the new result")
    require_one_family(old, now)
    if differences := _differences(old.result, now.result):
        raise InputError(f"the results were made with different settings: {differences}")
    if options.same_data:
        require_same_data(old, now, in_one_order=False)
    unlike = _values_of_unlike_parts(old.result, now.result)
    named = {*options.tolerances, *(options.metrics or ())}
    checked = [each for each in options.checked_in(old) if each.name not in unlike - named]
    return options.changes(checked, now)


@documented(compare)
def assert_no_regression(baseline: Comparable, new: Comparable, **keywords: Unpack[CheckKeywords]) -> None:
    """`compare` for a test: fail if any value is worse, or if the test data differ.

    Raises
    ------
    AssertionError
        With each value that is worse.

    Examples
    --------
    >>> baseline = fm.confusion.from_labels(target=["road", "road", "car"], pred=["road", "road", "car"])
    >>> new = fm.confusion.from_labels(target=["road", "road", "car"], pred=["road", "car", "car"])
    >>> fm.assert_no_regression(baseline, new, metrics="iou/road", tolerance=0.1)
    Traceback (most recent call last):
    AssertionError: worse than the baseline by more than the tolerance: iou/road 1 -> 0.5
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if worse := [change for change in compare(baseline, new, **keywords) if change.worse]:
        listed = ", ".join(f"{change.metric} {change.baseline:.6g} -> {change.new:.6g}" for change in worse)
        raise AssertionError(f"worse than the baseline by more than the tolerance: {listed}")


def _differences(old: Result, new: Result) -> str:
    """The rule for ties does not count if neither result has any. The first release did not count them."""
    has_no_ties = {getattr(each, "tied", None) for each in (old, new)} - {None} == {0}
    return differences_in_settings(old, new, ["ties"] if has_no_ties else [])


def _values_of_unlike_parts(old: Result, new: Result) -> set[str]:
    """A classifier's report has top-k and AUC only where its input allows them."""
    partners = {type(part): part for part in new.parts()}
    unlike = set()
    for part in old.parts()[1:]:
        if type(part) not in partners or _differences(part, partners[type(part)]):
            note(f"{some(list(part.flat()))}: not checked, since the new result lacks these or has other settings")
            unlike |= set(part.flat())
    return unlike
