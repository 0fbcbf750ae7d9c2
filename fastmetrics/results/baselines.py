"""Comparing a result with a stored baseline."""

import errno
import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict, Unpack

from fastmetrics.core import checks
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import note, some
from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Printable, Report, as_text
from fastmetrics.results.result import Headline, Result, plain
from fastmetrics.results.same_data import NamedResult, differences_in_settings, require_one_family, require_same_data
from fastmetrics.results.saved import Comparable
from fastmetrics.results.summary import Summary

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
            'it names, such as "map", "iou/road", or "iou/*" for every class. The others have that of "*", or else the '
            "default.",
        ),
    ]
    metrics: Annotated[
        str | Sequence[str] | None,
        Option(None, "Compare only these values, such as ndcg@10 or iou/road. Default: all headline values."),
    ]
    same_data: Annotated[bool, Option(True, "Refuse results of different test data.")]
    significant: Annotated[bool, Option(False, "Count a value as worse only if a paired test finds the drop too.")]


class CheckOptions(BaseOptions):
    KEYWORDS = CheckKeywords

    def check(self) -> None:
        self.tolerances: dict[Any, Any] = (
            dict(self.tolerance) if isinstance(self.tolerance, Mapping) else {OTHERS: self.tolerance}
        )
        self.usual_tolerance = self.tolerances.pop(OTHERS, DEFAULT_TOLERANCE)
        for each in (self.usual_tolerance, *self.tolerances.values()):
            if not each >= 0:
                raise InputError(f"`tolerance` must be 0 or more, not {each}")

    @property
    def names_a_class(self) -> bool:
        return any("/" in name for name in (*self.tolerances, *(self.metrics or ())))

    def names_among(self, usual: Iterable[str], known: Collection[str]) -> list[str]:
        """Those that are to be checked. A name that is not `known` is among them, for the caller to refuse."""
        names: list[str] = []
        for name in (*(self.metrics or usual), *self.tolerances):
            of_classes = [each for each in known if _for_every_class(each) == name]
            names += of_classes or [name]
        return list(dict.fromkeys(names))

    def checked_in(self, baseline: "NamedResult | Model") -> list[Headline]:
        """The values of the baseline that are to be checked."""
        known = baseline.defined(self.names_a_class)
        names = self.names_among(baseline.defined(), known)
        if missing := [name for name in names if name not in known]:
            raise InputError(f"{baseline.name} has no value for {missing[0]!r}; it has {some(list(known), 40)}")
        return [known[name] for name in names]

    def changes(self, before: Iterable[Headline], new: "NamedResult | Model") -> "Changes":
        after = new.defined(self.names_a_class)
        changes = Changes()
        for old in before:
            value = after[old.name].value if old.name in after else math.nan
            gain = value - old.value if old.higher_is_better else old.value - value
            tolerance = self.tolerances.get(
                old.name, self.tolerances.get(_for_every_class(old.name), self.usual_tolerance)
            )
            changes.append(Change(old.name, old.value, value, not gain >= -tolerance))
            changes._gains[old.name], changes._tolerances[old.name] = gain, tolerance
        return changes


def _for_every_class(name: str) -> str | None:
    metric, slash, _ = name.partition("/")
    return f"{metric}/{OTHERS}" if slash else None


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

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        super().__init__(changes)
        self._gains: dict[str, float] = {}
        self._tolerances: dict[str, float] = {}

    @property
    def improvements(self) -> list[Change]:
        """The values that are better than the baseline's by more than their tolerance."""
        return [each for each in self if self._gains[each.metric] > self._tolerances[each.metric]]

    def require_none_worse(self) -> None:
        """Raise an AssertionError with a table of the worse values. The furthest past its tolerance is first."""
        __tracebackhide__ = True

        def margin(change: Change) -> float:
            return -math.inf if math.isnan(change.new) else self._gains[change.metric] + self._tolerances[change.metric]

        if worse := sorted((each for each in self if each.worse), key=margin):
            rows = [(name, was, now, f"{now - was:+.6f}", f"{self._tolerances[name]:g}") for name, was, now, _ in worse]
            table = as_text([Grid(("metric", "baseline", "new", "change", "tolerance"), rows)])
            raise AssertionError(f"worse than the baseline by more than the tolerance:\n{table}")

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
    if isinstance(baseline, str | os.PathLike) and not os.path.lexists(baseline):
        cause = "there is no baseline; write it with result.save(path), or from a command's JSON"
        raise FileNotFoundError(errno.ENOENT, cause, os.fspath(baseline))
    old, now = NamedResult.read(baseline, "the baseline"), NamedResult.read(new, "the new result")
    require_one_family(old, now)
    if differences := _differences(old.result, now.result):
        raise InputError(f"the results were made with different settings: {differences}")
    if options.same_data:
        require_same_data(old, now, in_one_order=False)
    unlike = _values_of_unlike_parts(old.result, now.result)
    named = {*options.tolerances, *(options.metrics or ())}
    checked = [each for each in options.checked_in(old) if each.name not in unlike - named]
    changes = options.changes(checked, now)
    if options.significant:
        _keep_significant(changes, baseline, now.result, options)
    return changes


@documented(compare)
def assert_no_regression(baseline: Comparable, new: Comparable, **keywords: Unpack[CheckKeywords]) -> None:
    """`compare` for a test: fail if any value is worse, or if the test data differ.

    Raises
    ------
    AssertionError
        With a table of the values that are worse.

    Examples
    --------
    >>> baseline = fm.confusion.from_labels(target=["road", "road", "car"], pred=["road", "road", "car"])
    >>> new = fm.confusion.from_labels(target=["road", "road", "car"], pred=["road", "car", "car"])
    >>> fm.assert_no_regression(baseline, new, metrics="iou/road", tolerance=0.1)
    Traceback (most recent call last):
    AssertionError: worse than the baseline by more than the tolerance:
    metric     baseline        new      change   tolerance
    ------------------------------------------------------
    iou/road   1.000000   0.500000   -0.500000         0.1
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    compare(baseline, new, **keywords).require_none_worse()


def _keep_significant(changes: Changes, baseline: Comparable, new: Result, options: CheckOptions) -> None:
    """A value that has no test cannot be worse, unless the new result lacks it."""
    from fastmetrics.results.models import compare_models

    names = [each.metric for each in changes if not math.isnan(each.new)]
    tests = compare_models(
        {"baseline": baseline, "new": new}, metrics=names, significant=True, same_data=options.same_data
    )
    for place, each in enumerate(changes):
        if each.metric in names and not tests.is_significant("new", each.metric):
            changes[place] = each._replace(worse=False)


def _differences(old: Result, new: Result) -> str:
    """The rule for ties does not count if neither result has any. The first release did not count them."""
    has_no_ties = {getattr(each, "tied", None) for each in (old, new)} - {None} == {0}
    return differences_in_settings(old, new, ["ties"] if has_no_ties else [])


def _values_of_unlike_parts(old: Result, new: Result) -> set[str]:
    """A classifier's report has top-k and AUC only where its input allows them."""
    partners = {part.settings["family"]: part for part in new.parts()}
    unlike = set()
    for part in old.parts()[1:]:
        family = part.settings["family"]
        if cause := _differences(part, partners[family]) if family in partners else "the new result has none":
            if isinstance(old, Summary):  # a test would pass over a note
                raise InputError(f"the results differ in their {family} part: {cause}")
            note(f"{some(list(part.flat()))}: not checked, since the new result lacks these or has other settings")
            unlike |= set(part.flat())
    return unlike
