"""Ids, cameras and groups: integers or strings that are only ever compared for equality."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics import arrays
from fastmetrics.arrays import ArrayLike, Ints

Identifiers = NDArray[Any]
"""One axis of int64, of uint64 or of strings."""


def identifiers(value: ArrayLike, name: str, count: int, counted: str) -> Identifiers:
    """`value` as one identifier for each of `count` things, which messages call `counted`."""
    array = arrays.to_host(arrays.view(value, name, host=True))
    if array.size != count or sum(length != 1 for length in array.shape) > 1:
        raise ValueError(f"{name} must have one value for each of the {count:,} {counted}, but has shape {array.shape}")
    if array.dtype.kind == "O" or (array.dtype.kind in "Uf" and isinstance(value, list | tuple)):
        array = _of_one_kind(np.asarray(value, object).ravel().tolist(), name)
    array = array.reshape(count)
    if array.dtype.kind in "SUT":
        return np.strings.decode(array, "utf-8", "surrogateescape") if array.dtype.kind == "S" else array
    return array if array.dtype == np.uint64 else arrays.integers(array, name)


def encode(named: dict[str, Identifiers]) -> tuple[NDArray[Any], list[Ints]]:
    """The distinct identifiers in rising order, and each array as positions among them."""
    filled = {name: array for name, array in named.items() if len(array)}
    text = [name for name, array in filled.items() if array.dtype.kind in "UT"]
    if text and len(text) < len(filled):
        numeric = next(name for name in filled if name not in text)
        raise TypeError(f"{text[0]} holds strings and {numeric} holds numbers, so none would match; use one type")
    # NumPy would join int64 and uint64 as float64, which merges large ids.
    exact = object if {array.dtype.kind for array in filled.values()} == {"i", "u"} else None
    joined = np.concatenate(list(filled.values()), dtype=exact) if filled else np.zeros(0, np.int64)
    # Asking for the index selects the stable sort. NumPy 2.4's default one crashes on StringDType.
    distinct, _, codes = np.unique(joined, return_index=True, return_inverse=True)
    return distinct, np.split(codes, np.cumsum([len(array) for array in named.values()])[:-1])


def _of_one_kind(values: list[Any], name: str) -> NDArray[Any]:
    """NumPy would turn a stray number or NaN among strings into a string, and large integers into floats."""
    strings = [isinstance(value, str | bytes) for value in values]
    if any(strings) and not all(strings):
        odd = strings.index(False)
        raise TypeError(f"{name} mixes strings with other values, such as {values[odd]!r} at {odd}; use one type")
    if values and all(isinstance(value, int) and 0 <= value < 2**64 for value in values):
        return np.array(values, np.uint64)
    return np.array(values)
