"""A result's values for each group of its samples."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

from numpy.typing import NDArray

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.options import Option
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Printable, Report

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT_VERSION = 1
NO_INTERVAL = math.nan, math.nan


class SliceKeywords(TypedDict, total=False):
    by: Annotated[str | Sequence[str] | None, Option(None, "Also give the values for each label of these columns.")]
    intervals: Annotated[bool, Option(True, "With `by`, give each value its 95% interval.")]


def require_one_case(columns: Mapping[str, NDArray[Any]], fix: Fix) -> None:
    """South and south would be two groups, and each would have a wrong value."""
    for name, values in columns.items():
        spellings: dict[str, str] = {}
        for label in sorted(map(str, set(values.tolist()))):
            if (twin := spellings.setdefault(label.casefold(), label)) != label:
                raise InputError(f"{name!r} has the labels {twin!r} and {label!r}; write each group in one way", fix)


class Slices(Printable, dict[Any, dict[str, float]]):
    """A dict of each group's values, which prints as a table. With several columns, a group is a tuple of labels."""

    columns: list[str]
    """The names of what the samples are grouped by."""
    sizes: dict[Any, int]
    """The number of scored samples in each group."""
    intervals: dict[Any, dict[str, tuple[float, float]]]
    """By group and then by metric, if they were asked for. It is NaN for a group that is too small."""

    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self.sizes = {}
        self.intervals = {}

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a row for each group. An interval is two columns: ``map_low`` and ``map_high``."""
        columns: dict[Any, Any] = dict(enumerate(zip(*map(self._labels_of, self), strict=True)))
        columns["size"] = list(self.sizes.values())
        for metric in self._metrics:
            columns[metric] = [values[metric] for values in self.values()]
            if self.intervals:
                ends = zip(*(own[metric] for own in self.intervals.values()), strict=True)
                columns[f"{metric}_low"], columns[f"{metric}_high"] = ends
        return Rows(columns).to_frame().set_index(list(range(len(self.columns)))).rename_axis(self.columns)

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON values: the ``columns``, and a list of ``groups``."""

        def number(value: float) -> float | None:
            return value if math.isfinite(value) else None

        groups = [
            {
                "labels": [
                    each if isinstance(each, str | int | float) else str(each) for each in self._labels_of(group)
                ],
                "size": self.sizes[group],
                "values": {name: number(value) for name, value in values.items()},
                "intervals": {name: list(map(number, ends)) for name, ends in self.intervals.get(group, {}).items()},
            }
            for group, values in self.items()
        ]
        return {"format_version": FORMAT_VERSION, "columns": self.columns, "groups": groups}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """From `to_dict`."""

        def number(value: float | None) -> float:
            return math.nan if value is None else value

        slices = cls(saved["columns"])
        for each in saved["groups"]:
            group = tuple(each["labels"]) if len(slices.columns) > 1 else each["labels"][0]
            slices[group] = {name: number(value) for name, value in each["values"].items()}
            slices.sizes[group] = each["size"]
            if each["intervals"]:
                slices.intervals[group] = {
                    name: (number(low), number(high)) for name, (low, high) in each["intervals"].items()
                }
        return slices

    def report(self) -> Report:
        """With intervals there is a row for each value, since a terminal is narrow."""
        starts = {group: (*map(str, self._labels_of(group)), self.sizes[group]) for group in self}
        if not self.intervals:
            rows = [(*starts[group], *values.values()) for group, values in self.items()]
            return [Grid((*self.columns, "size", *self._metrics), rows)]
        rows = [
            (*(start if metric == self._metrics[0] else [""] * len(start)), metric, self[group][metric], *ends)
            for group, start in starts.items()
            for metric, ends in self.intervals[group].items()
        ]
        return [Grid((*self.columns, "size", "metric", "value", "low", "high"), rows)]

    @property
    def _metrics(self) -> list[str]:
        return list(next(iter(self.values())))

    def _labels_of(self, group: Any) -> tuple[Any, ...]:
        return group if len(self.columns) > 1 else (group,)
