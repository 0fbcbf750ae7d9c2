"""Digests of labels. Saved results hold them, so no value here may ever change."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Ints

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def digest_of(parts: Iterable[Any]) -> str:
    """Of integers and arrays of them, whatever their types."""
    digest = hashlib.sha256()
    for part in parts:
        values = np.asarray(part).astype("<i8", order="C", copy=False).reshape(-1)
        digest.update(len(values).to_bytes(8, "little"))
        digest.update(values.data)
    return digest.hexdigest()[:16]


def keys_of(ids: NDArray[Any]) -> Ints:
    """A number for each id. 7, 7.0 and "7" have the same, since one file can be read as any of them."""
    if ids.dtype.kind in "biu":
        return ids.astype(np.int64)
    return np.fromiter(map(_key_of, ids.tolist()), np.int64, len(ids))


def as_numbers_if_plain(ids: Any) -> Any:
    """A text file then gives the same result as an array."""
    are_plain = ids.dtype.kind in "UO" and all(PLAIN_INTEGER.fullmatch(str(each)) for each in ids.tolist())
    return ids.astype(np.int64) if are_plain else ids


def mixed(keys: Ints) -> Ints:
    """Keys with their bits stirred, so that the sums of two different sets of them differ."""
    bits = (keys.view(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    bits *= bits | np.uint64(1)
    return bits.view(np.int64)


def _key_of(value: Any) -> int:
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if PLAIN_INTEGER.fullmatch(text):
        return int(text)
    hashed = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8)
    return int.from_bytes(hashed.digest(), "little", signed=True)
