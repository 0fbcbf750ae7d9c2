"""Ids, cameras and groups: integers or strings that are only ever compared for equality."""

import itertools
import re
import string
from decimal import Decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import Fix, InputError, InputTypeError

Identifiers = NDArray[Any]
"""One axis of int64, of uint64 or of strings."""

CompareIds = Literal["auto", "text", "number"]
"""``"auto"`` compares as text too, but refuses two inputs that write ids in different ways, such as "3" and "3.0"."""

NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:[eE][+-][0-9]{1,2})?|[0-9]+[.,][0-9]*(?:[eE][+-]?[0-9]{1,2})?)")
"""A number as programs print one. "1e5" is not, but is a common hexadecimal id."""
GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+")
WHOLE_WITH_POINT = re.compile(r"[+-]?[0-9]+[.,]0*")
_SPREADSHEET_ERRORS = "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"
MISSING_WORDS = ("nan", "NaN", "NAN", "NA", "<NA>", "N/A", "n/a", "null", "NULL", "None", *_SPREADSHEET_ERRORS)
"""What NumPy, pandas, R, spreadsheets and databases write for a missing value."""
_WRAPPED = re.compile(r"[\w.]*[(\['\"]+([^\])'\",]+).*")
"""As a program prints a label that it has not unpacked: tensor(1), [1], b'1'."""


def identifiers(value: ArrayLike, name: str, count: int, counted: str) -> Identifiers:
    """`value`, or a list of its batches, as one identifier for each of `count` things, called `counted`."""
    if type(value) is np.ndarray and value.dtype == np.int64 and value.shape == (count,):
        return value
    value = unbatched(value)
    array = arrays.to_host(arrays.view(value, name, host=True))
    if array.size != count or sum(length != 1 for length in array.shape) > 1:
        raise InputError(f"{name} must have one value for each of the {count:,} {counted}, but has shape {array.shape}")
    if array.dtype.kind in "OT" or (array.dtype.kind in "Uf" and isinstance(value, list | tuple)):
        array = _of_one_kind(np.asarray(value, object).ravel().tolist(), name)
    array = array.reshape(count)
    if array.dtype.kind in "SU":
        return np.strings.decode(array, "utf-8", "surrogateescape") if array.dtype.kind == "S" else array
    return array if array.dtype == np.uint64 else arrays.integers(array, name)


def unbatched(value: ArrayLike) -> ArrayLike:
    """A list of batches of labels as one list; anything else as it is."""
    if not isinstance(value, list | tuple) or not len(value):
        return value
    if not (isinstance(value[0], list | tuple) or hasattr(value[0], "tolist")) or isinstance(value[0], np.generic):
        return value
    batches = (batch.tolist() if hasattr(batch, "tolist") else batch for batch in value)
    return [label for batch in batches for label in (batch if isinstance(batch, list | tuple) else [batch])]


def encode(named: dict[str, Identifiers], compare: CompareIds = "auto") -> tuple[NDArray[Any], list[Ints]]:
    """The distinct identifiers in rising order, and each array as positions among them."""
    filled = {name: array for name, array in named.items() if len(array)}
    text = [name for name, array in filled.items() if array.dtype.kind == "U"]
    if text and len(text) < len(filled) and compare == "auto":
        numeric = next(name for name in filled if name not in text)
        raise InputTypeError(
            f"{text[0]} holds strings and {numeric} holds numbers, so none would match. Use one type",
            Fix("to compare them as numbers", compare_ids="number"),
        )
    sides = [array.astype(str) if text else array for array in filled.values()]
    # NumPy would join int64 and uint64 as float64, which merges large ids.
    exact = object if {array.dtype.kind for array in sides} == {"i", "u"} else None
    joined = np.concatenate(sides, dtype=exact) if sides else np.zeros(0, np.int64)
    distinct, codes = distinct_and_codes(joined)
    if text and compare == "number":
        distinct, merged = np.unique([as_number(each) for each in distinct.tolist()], return_inverse=True)
        codes = merged[codes]
    ends = itertools.accumulate(map(len, named.values()), initial=0)
    split = [codes[first:stop] for first, stop in itertools.pairwise(ends)]
    if text and compare != "text" and (words := np.intersect1d(distinct, MISSING_WORDS, assume_unique=True).tolist()):
        raise missing_word_error(" or ".join(text), words[0])
    if text and compare == "auto" and len(filled) == 2:
        _require_one_spelling(distinct, dict(zip(named, split, strict=True)))
    return distinct, split


def position_of(wanted: int | str, name: str, distinct: Identifiers, compare: CompareIds) -> int | None:
    """Where one id lies among the `distinct` ones. Ids from file names are strings, so -1 finds "-1" as well."""
    if isinstance(wanted, int) and distinct.dtype == np.int64 and abs(wanted) < 2**63:
        place = int(distinct.searchsorted(wanted))
        return place if place < len(distinct) and distinct[place] == wanted else None
    spelled = as_number(str(wanted)) if compare == "number" else str(wanted)
    number = as_number(spelled)
    if distinct.dtype.kind != "U":
        if not number.removeprefix("-").isdecimal():
            return None
        found = np.flatnonzero(distinct == int(number))
        return int(found[0]) if len(found) else None
    found = np.flatnonzero(distinct == spelled)
    if compare == "auto" and NUMBER.fullmatch(spelled):
        for other in distinct[_may_be_respelled(distinct) | (distinct == number)].tolist():
            is_twin = other != spelled and as_number(other) == number
            if is_twin and (not len(found) or WHOLE_WITH_POINT.fullmatch(other)):
                raise twins_error(name, spelled, "the ids", other)
    return int(found[0]) if len(found) else None


def as_number(text: str) -> str:
    """The one spelling of a number: "007", "7.0" and "7e+00" give "7". Other text stays as it is."""
    bare = text.strip()
    if GROUPED.fullmatch(bare):
        return bare.replace(",", "")
    if not NUMBER.fullmatch(bare):
        return text
    digits = format(Decimal(bare.replace(",", ".")), "f")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def missing_word_error(where: str, word: str) -> InputError:
    return InputError(
        f"{word!r} in {where} stands for a missing value, and would match itself. Leave those rows out",
        Fix("if it is a real id", compare_ids="text"),
    )


def twins_error(first_side: str, first: str, second_side: str, second: str) -> InputError:
    return InputError(
        f"{first!r} in {first_side} and {second!r} in {second_side} are one number, but differ as text",
        Fix("if they are the same id", compare_ids="number"),
        Fix("if not", compare_ids="text"),
    )


def distinct_and_codes(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """``np.unique`` with its inverse. Most ids are small numbers, for which a table is several times faster."""
    if values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64) and values.size:
        least = int(values.min())
        if int(values.max()) - least < 4 * values.size + 4096:
            offsets = np.subtract(values, least, dtype=np.int64)
            counts = np.bincount(offsets.reshape(-1))
            (present,) = counts.nonzero()
            counts[present] = np.arange(len(present))
            return (present + least).astype(values.dtype, copy=False), counts[offsets]
    return np.unique(values, return_inverse=True)


def _require_one_spelling(distinct: Identifiers, sides: dict[str, Ints]) -> None:
    """`recsys.reading.partners` has the same rule for tables."""
    first_side, second_side = sides
    in_first, in_second = (np.bincount(codes, minlength=len(distinct)) > 0 for codes in sides.values())
    spellings: dict[str, list[int]] = {}
    for position in np.flatnonzero(_may_be_respelled(distinct)).tolist():
        spellings.setdefault(as_number(distinct[position]), []).append(position)
    for number, group in spellings.items():
        plain = int(np.searchsorted(distinct[:-1], number))
        members = {*group, plain} if distinct[plain] == number else set(group)
        pairs = ((a, b) for a in members if in_first[a] for b in members if in_second[b] and a != b)
        for first, second in pairs:
            alone = [not in_second[first], not in_first[second]]
            texts = str(distinct[first]), str(distinct[second])
            if all(alone) or (any(alone) and any(map(WHOLE_WITH_POINT.fullmatch, texts))):
                raise twins_error(first_side, texts[0], second_side, texts[1])
    if (in_first & in_second).any():
        return
    lowered = np.strings.lower(np.strings.strip(distinct))
    unwrapped = np.array([_WRAPPED.sub(r"\1", each, count=1) for each in lowered.tolist()])
    bare = np.strings.lstrip(unwrapped, f"{string.ascii_lowercase}_ 0")
    for tidy in (lowered, unwrapped, bare):  # "C1", "c1"; "tensor(1)", "1"; "cam01", "1"
        shared, firsts, seconds = np.intersect1d(tidy[in_first], tidy[in_second], return_indices=True)
        if len(shared) and shared[-1]:
            texts = str(distinct[in_first][firsts[-1]]), str(distinct[in_second][seconds[-1]])
            raise InputError(
                f"{first_side} and {second_side} have no value in common, though {texts[0]!r} "
                f"is much like {texts[1]!r}. Write both in the same way",
                Fix("if they do differ", compare_ids="text"),
            )


def _may_be_respelled(distinct: Identifiers) -> NDArray[np.bool_]:
    """A quick test that passes every number which is not in plain digits."""
    is_plain = np.strings.isdecimal(distinct) & ~np.strings.startswith(distinct, "0")
    return (distinct < ":") & ~is_plain


def _of_one_kind(values: list[Any], name: str) -> NDArray[Any]:
    """NumPy would turn a stray number or NaN among strings into a string, and large integers into floats.

    StringDType comes through here too, since NumPy 2.4 crashes when it sorts that type.
    """
    strings = [isinstance(value, str | bytes) for value in values]
    if any(strings) and not all(strings):
        odd = strings.index(False)
        raise InputTypeError(f"{name} mixes strings with other values, such as {values[odd]!r} at {odd}; use one type")
    if values and all(isinstance(value, int) and 0 <= value < 2**64 for value in values):
        return np.array(values, np.uint64)
    return np.array(values)
