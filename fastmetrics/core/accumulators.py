"""What every `Accumulator` has in common."""

import copy
from typing import Any, Self

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.dispatch import Execution, check_execution


class BaseAccumulator:
    """A state that batches add to. It pickles, and a refused ``update`` leaves it as it was.

    Every ``update`` takes ``mask=``, one boolean a sample, and leaves out the samples where that is false, such as
    those that a distributed sampler repeats as padding.
    """

    settings: dict[str, Any]
    """The options that affect the result."""

    def __init__(self, settings: dict[str, Any], execution: Execution) -> None:
        check_execution(execution)
        self.settings, self._execution = settings, execution
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        raise NotImplementedError

    def merge(self, other: Self) -> Self:
        """Add the batches of `other`, which is left unchanged, after this one's."""
        if type(other) is not type(self):
            raise TypeError(f"cannot merge a {_full_name(other)} into a {_full_name(self)}")
        if differences := describe_differences(self.settings, other.settings):
            raise ValueError(f"cannot merge accumulators with different settings: {differences}")
        self._absorb(other)
        return self

    def blank(self) -> Self:
        """A new accumulator with the same settings and no batches."""
        fresh = copy.copy(self)
        fresh.reset()
        return fresh

    def _absorb(self, other: Self) -> None:
        raise NotImplementedError


def describe_differences(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    """The settings that differ, in words; empty if none does."""
    names = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    return "; ".join(f"{name} is {ours.get(name)!r} in one and {theirs.get(name)!r} in the other" for name in names)


def kept_samples(mask: ArrayLike | None, samples: int) -> Ints | None:
    """The samples that `mask` keeps, or None for all of them."""
    if mask is None:
        return None
    flags = arrays.to_host(arrays.view(mask, "mask", host=True))
    if flags.shape != (samples,) or (samples and flags.dtype != bool):
        raise ValueError(
            f"mask must have one boolean for each of the {samples:,} samples, not {flags.shape} {flags.dtype}"
        )
    return None if flags.all() else np.flatnonzero(flags)


def masked(mask: ArrayLike | None, *batch: Array) -> tuple[Array, ...]:
    """The samples of each array that `mask` keeps."""
    kept = kept_samples(mask, len(batch[0]))
    return batch if kept is None else tuple(array[kept] for array in batch)


def _full_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"
