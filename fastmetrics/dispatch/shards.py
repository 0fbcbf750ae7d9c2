"""Where a rank's rows belong in the whole set."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays, digests
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import BaseOptions
from fastmetrics.core.team import Team
from fastmetrics.dispatch import Execution, default_backend
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.primitives.run import spans

DIGEST_VALUES = 2**20
PADDING_ROWS = 1024
"""Samplers pad at the end, so only this many last rows of each rank are looked for on the others."""


@dataclass(frozen=True)
class Shard:
    team: Team
    rows: slice | Ints
    """The local rows that count, in the order of their `numbers`."""
    numbers: Ints
    """Their places in the whole set, rising."""
    total: int

    @classmethod
    def of(cls, team: Team, count: int, indices: ArrayLike | None, name: str) -> "Shard":
        """`indices` has each row's place, or a mask of the rows to keep. Without places, shards go by rank."""
        given = None if indices is None else arrays.to_host(arrays.view(indices, name, host=True))
        placed = given is not None and given.dtype != bool
        if len({each for each in team.exchange(placed if count else None) if each is not None}) > 1:
            raise InputError(f"some ranks give {name} as sample numbers and others do not")
        if any(team.exchange(placed and count > 0)):
            rows, numbers = _without_padding(team, arrays.integers([] if given is None else given, name), count, name)
        else:
            kept = kept_samples(given, count)
            rows = np.arange(count) if kept is None else kept
            numbers = np.arange(len(rows)) + sum(team.exchange(len(rows))[: team.rank])
        sizes, checksums = zip(*team.exchange((len(rows), _checksum(numbers))), strict=True)
        if sum(checksums) % 2**64 != _checksum_of_range(sum(sizes)):
            raise InputError(f"{name} must have each number from 0 once over all ranks, but for a sampler's padding")
        is_prefix = np.array_equal(rows, np.arange(len(rows)))
        return cls(team, slice(0, len(rows)) if is_prefix else rows, numbers, sum(sizes))

    def in_input_order(self, values: NDArray[Any], axis: int = 0) -> NDArray[Any]:
        """Every rank's values, one for each of its kept rows along `axis`, as those of the whole set."""
        numbers, parts = zip(*self.team.exchange((self.numbers, values)), strict=True)
        filled = [part for part in parts if part.size] or parts
        return np.concatenate(filled, axis=axis).take(np.argsort(np.concatenate(numbers)), axis=axis)


def agree_on(team: Team, options: BaseOptions, execution: Execution, **more: Any) -> None:
    """Memory counts too, since it sets the size of the blocks that the processes work through in step."""
    is_reference = (execution.get("backend") or default_backend()) == "reference"
    team.agree(**vars(options), memory_limit=execution.get("memory_limit"), reference=is_reference, **more)


def embedding_rows(team: Team, value: ArrayLike, name: str) -> Array:
    """Rows x width. A rank without rows may pass any empty array, or an empty list."""
    rows = arrays.numbers(value, name, tiled=True)
    rows = rows if not rows.size else arrays.numbers(rows, name, axes="rows x width")
    widths = {width for width in team.exchange(rows.shape[1] if rows.size else None) if width}
    if len(widths) > 1:
        raise InputError(f"{name} has different widths on different ranks: {sorted(widths)}")
    return rows if rows.size else np.zeros((0, max(widths, default=1)), np.float32)


def fingerprint(values: Iterable[Array | None]) -> str:
    """A digest of every value of arrays that must be the same on every rank. They are read a tile at a time."""
    digest = hashlib.sha256()
    for array in (value for value in values if value is not None):
        digest.update(repr(array.shape).encode())
        for rows in spans(len(array), DIGEST_VALUES * len(array) // max(array.size, 1)):
            tile = arrays.to_host(array[rows])
            if tile.dtype.kind in "biuf":
                digest.update(np.ascontiguousarray(tile, tile.dtype.newbyteorder("=")).data)
            else:
                digest.update(repr(tile.tolist()).encode())
    return digest.hexdigest()[:16]


def _without_padding(team: Team, indices: Ints, count: int, name: str) -> tuple[Ints, Ints]:
    """Of the rows with one number, the one at the earliest position counts, and then the one on the lowest rank."""
    if indices.shape != (count,):
        raise InputError(
            f"{name} must have one number for each of this rank's {count:,} rows, not shape {indices.shape}"
        )
    numbers, rows = np.unique(indices, return_index=True)
    suspects = np.flatnonzero(np.isin(numbers, np.concatenate(team.exchange(indices[-PADDING_ROWS:]))))
    own_claims = rows[suspects] * team.size + team.rank  # the least claim wins
    claimed = np.concatenate(team.exchange(numbers[suspects]))
    claims = np.concatenate(team.exchange(own_claims))
    order = np.lexsort((claims, claimed))
    winners = claims[order][np.searchsorted(claimed[order], numbers[suspects])]
    lost = suspects[winners % team.size != team.rank]
    return np.delete(rows, lost), np.delete(numbers, lost)


def _checksum(numbers: Ints) -> int:
    """A sum that a repeat and a gap will not leave unchanged."""
    return int(digests.mixed(numbers.astype(np.int64)).sum())


def _checksum_of_range(stop: int) -> int:
    return sum(_checksum(np.arange(first, min(first + 2**16, stop))) for first in range(0, stop, 2**16)) % 2**64
