"""A result again, from its JSON."""

import dataclasses
import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, get_origin

import numpy as np

import fastmetrics
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import PathLike, members_of
from fastmetrics.io.roles import report
from fastmetrics.results import released
from fastmetrics.results.result import PAIRING_VERSION, Result
from fastmetrics.results.samples import NoSamplesError
from fastmetrics.results.slices import Slices
from fastmetrics.results.summary import VERSION_KEY, Summary

REPORT_PARTS = "topk", "roc", "calibration"
Comparable: TypeAlias = Result | Mapping[str, Any] | PathLike
"""A result, its ``to_dict()``, or the path of its JSON."""


def load_result(source: PathLike | Mapping[str, Any]) -> Result:
    """Read a result that ``save`` or ``--json`` wrote, in this release or an earlier one.

    It prints, converts and compares as the original does. It does not have the scores, so it has no ROC curve.

    Parameters
    ----------
    source : path or dict
        The JSON file, or the result's ``to_dict()``.

    Returns
    -------
    Result
        Of the same class as the one that was saved.

    Examples
    --------
    >>> fm.topk.from_scores([[0.9, 0.1], [0.6, 0.4]], [0, 1], k=1).save("model.json")
    >>> fm.load_result("model.json").accuracy
    {1: 0.5}
    """
    return as_result(source, "the dict")


def as_result(source: Comparable, name: str) -> Result:
    """Messages call it `name`, unless it is a file."""
    if isinstance(source, Result):
        return source
    is_file = isinstance(source, str | os.PathLike)
    name = name_of(source, name)
    with damage_in(name):
        saved: Any = json.loads(Path(name).read_bytes()) if is_file else source
        version = saved.get("pairing", {}).get("version", PAIRING_VERSION)
    if version != PAIRING_VERSION:
        raise InputError(f"{name} has version {version}, and this release reads {PAIRING_VERSION}; upgrade")
    if "settings" not in saved:
        _refuse_several_results(saved, name)
    with damage_in(name):
        result = _rebuilt(saved)
        result.flat()
    if is_file:
        report(name, f"a {result.settings['family']} result")
    return result


def name_of(source: Comparable, otherwise: str) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


@contextmanager
def damage_in(name: str) -> Iterator[None]:
    try:
        yield
    except NoSamplesError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{name} is not a saved result, or is damaged: {type(error).__name__}: {error}") from error


def _refuse_several_results(saved: Mapping[str, Any], name: str) -> None:
    """Comparisons and sets of checkpoints are saved as JSON too, and are not damaged."""
    entries = [entry if isinstance(entry, Mapping) else {} for entry in saved.values()]
    if "p_value" in saved or "datasets" in saved or any("worse" in entry for entry in entries):
        raise InputError(f"{name} holds a comparison, and no result; give the saved result of each model")
    if any("settings" in entry for entry in entries):
        raise InputError(f"{name} holds a result for each of {len(saved)} sets; save each set's result by itself")


def _rebuilt(saved: Mapping[str, Any]) -> Result:
    if VERSION_KEY in saved:
        return Summary.of(saved)
    if "classes" in saved:  # a classifier's report is a confusion result with more keys
        parts = {name: _rebuilt(saved[name]) for name in REPORT_PARTS if name in saved}
        confusion = _of_one_family({**saved, "class_names": saved["classes"], "slices": None})
        slices = Slices.from_dict(saved["slices"]) if "slices" in saved else None
        named = {"settings": confusion.settings, "slices": slices, "class_names": confusion.class_names}
        return _result_class("classification").of_fields({**named, "confusion": confusion, **parts})
    return _of_one_family(saved)


def _of_one_family(saved: Mapping[str, Any]) -> Result:
    saved = released.with_later_fields(saved)
    kind = _result_class(saved["settings"]["family"])
    public = [each for each in dataclasses.fields(kind) if not each.name.startswith("_")]
    result = kind.of_fields({each.name: _field(saved[each.name], each) for each in public if each.name in saved})
    pairing = dict(saved.get("pairing", {}))
    vars(result).update({name: pairing.pop(name, None) for name in ("digest", "unordered_digest")}, pairing=pairing)
    return result


def _result_class(family: str) -> type[Result]:
    """A family registers its result when it is imported. The file's own text never names a module."""
    if family not in Result.BY_FAMILY:
        for name in fastmetrics.__all__:
            getattr(fastmetrics, name)
    return Result.BY_FAMILY[family]


def _field(value: Any, field: dataclasses.Field[Any]) -> Any:
    kind = members_of(field.type)[0]
    if field.name == "settings" or get_origin(kind) in {list, tuple}:
        return value
    if value is not None and kind is Slices:
        return Slices.from_dict(value)
    if value is not None and kind in Result.BY_FAMILY.values():
        return _of_one_family(value)
    return None if value is None and field.type is not float else _revived(value)


def _revived(value: Any) -> Any:
    """JSON has lists for arrays, strings for numeric keys, and null for NaN."""
    if isinstance(value, dict):
        return {_key(key): _revived(entry) for key, entry in value.items()}
    if isinstance(value, list):
        array = np.array(value)
        return array.astype(np.float64) if array.dtype == object and None in array else array
    return math.nan if value is None else value


def _key(text: str) -> int | float | str:
    """A cutoff, a rate or a name."""
    if not text[:1].isdecimal():
        return text
    return int(text) if text.isdecimal() else float(text)
