"""Splitting a result's samples into groups by their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import encode, identifiers
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.results import estimates
from fastmetrics.results.estimates import Method
from fastmetrics.results.resampling import GroupTotals
from fastmetrics.results.result import Result
from fastmetrics.results.samples import NoSamplesError, Samples, SampleSums
from fastmetrics.results.slices import NO_INTERVAL, Slices

COUNTED = "samples, skipped ones included"


def slices_of(result: Result, labels: ArrayLike, index: Any, method: Method | None) -> Slices:
    """`index` is that of the result's inputs, if they came from pandas. Without a `method`, there are no intervals."""
    parts = [(part, part.samples()) for part in result.parts()]
    first = parts[0][1]
    scored = first.scored if isinstance(first, SampleSums) else np.ones(first.count, bool)
    _refuse_other_order(labels, first, index)
    columns = _columns(labels)
    for each in columns.values():
        _refuse_other_order(each, first, index)
    keys, groups = _grouped(columns, len(scored))
    starts, members = ItemLists.grouping(groups, len(keys))
    chosen = np.split(members, starts[1:-1])

    slices = Slices(list(columns))
    slices.update({key: {} for key in keys})
    slices.sizes = dict(zip(keys, np.bincount(groups[scored], minlength=len(keys)).tolist(), strict=True))
    for part, samples in parts:
        of_sums = _values_of_sums(part, samples, groups, len(keys)) if isinstance(samples, SampleSums) else []
        for number, key in enumerate(keys):
            own: Samples
            if isinstance(samples, SampleSums):
                values, own = of_sums[number], samples.take(chosen[number]) if method else samples
            elif samples.take is None:
                raise NoSamplesError("a saved result does not have its scores, so it has no values by group")
            else:
                values, own = samples.take(chosen[number])
            slices[key] |= values
            if method:
                slices.intervals.setdefault(key, {}).update(_intervals(own, values, method))
    return slices


def _values_of_sums(result: Result, samples: SampleSums, groups: Ints, count: int) -> list[dict[str, float]]:
    totals = GroupTotals([samples], [np.where(samples.scored, groups, -1)], count, result.flat())
    values = totals.values(0, *totals.of_each_model(totals.matrix))
    names = [name for name in result.flat() if name in values]
    return [{name: float(values[name][group]) for name in names} for group in range(count)]


def _intervals(samples: Samples, values: dict[str, float], method: Method) -> dict[str, tuple[float, float]]:
    try:
        return estimates.intervals(samples, values, method)
    except NoSamplesError:
        return dict.fromkeys(values, NO_INTERVAL)


def _columns(labels: ArrayLike) -> dict[str, Any]:
    if isinstance(labels, Mapping):
        columns = dict(labels)
    elif arrays.is_pandas(labels) and labels.ndim == 2:
        columns = dict(labels.items())
    elif arrays.is_frame(labels):
        columns = {name: labels[name] for name in getattr(labels, "column_names", None) or labels.columns}
    else:
        columns = {getattr(labels, "name", None) or "group": labels}
    if not columns:
        raise InputError("labels has no column")
    return {str(name): values for name, values in columns.items()}


def _grouped(columns: Mapping[str, Any], count: int) -> tuple[list[Any], Ints]:
    """The combinations of labels that occur, in order, and each sample's place among them."""
    distinct, codes = zip(*(_coded(values, name, count) for name, values in columns.items()), strict=True)
    groups = np.zeros(count, np.int64)
    for labels, own in zip(distinct, codes, strict=True):
        _, firsts, groups = np.unique(groups * len(labels) + own, return_index=True, return_inverse=True)
    keys = [tuple(labels[own[first]] for labels, own in zip(distinct, codes, strict=True)) for first in firsts]
    return keys if len(columns) > 1 else [key for (key,) in keys], groups


def _coded(values: Any, name: str, count: int) -> tuple[list[Any], Ints]:
    name = "labels" if name == "group" else name
    categorical = getattr(values, "cat", values) if str(getattr(values, "dtype", "")) == "category" else None
    if categorical is not None:
        codes = identifiers(np.asarray(categorical.codes), name, count, COUNTED)
        if (is_missing := codes < 0).any():
            raise InputError(f"{name} has no value in row {is_missing.argmax()}; give those samples a label too")
        return categorical.categories.tolist(), codes
    distinct, (codes,) = encode({name: identifiers(values, name, count, COUNTED)}, "text")
    is_boolean = str(getattr(values, "dtype", "")).lower().startswith("bool")
    return (distinct.astype(bool) if is_boolean else distinct).tolist(), codes


def _refuse_other_order(labels: ArrayLike, samples: Samples, index: Any) -> None:
    if index is not None and arrays.is_pandas(labels) and arrays.are_reordered(index, labels.index):
        raise InputError(
            "labels has the pandas index of the result's samples in another order; pass labels.loc[target.index] to "
            "go by it, or labels.to_numpy() to go by position"
        )
    ids = samples.ids if isinstance(samples, SampleSums) else None
    if ids is None or not arrays.is_pandas(labels) or np.array_equal(labels.index, ids):
        return
    if labels.index.isin(ids).all():
        raise InputError(
            "the index of labels has the result's users in another order; pass labels.loc[result.users] to go by "
            "it, or labels.to_numpy() to go by position"
        )
