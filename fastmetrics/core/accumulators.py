"""What every `Accumulator` has in common."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, ArrayLike, Ints
from fastmetrics.core.dispatch import Execution, check_execution
from fastmetrics.core.results import describe_differences, plain
from fastmetrics.core.states import FORMAT_VERSION, State, for_checkpoint
from fastmetrics.primitives.run import Run, spans


class BaseAccumulator:
    """A state that batches add to. It pickles, and a refused ``update`` leaves it as it was.

    Every ``update`` takes ``mask=``, one boolean a sample, and leaves out the samples where that is false, such as
    those that a distributed sampler repeats as padding.
    """

    settings: dict[str, Any]
    """The options that affect the result."""

    def __init__(self, arguments: dict[str, Any], settings: dict[str, Any], execution: Execution) -> None:
        """`arguments` are the keywords that make another accumulator like this one."""
        check_execution(execution)
        self.settings = settings
        self._arguments = plain(arguments)
        self._execution = execution
        self.reset()

    def reset(self) -> None:
        """Forget every batch."""
        raise NotImplementedError

    def headline_names(self) -> list[str]:
        """The keys that the result's ``flat()`` will have."""
        raise NotImplementedError

    def reorder(self, order: Ints) -> None:
        """Take the samples so far in this order, if a value of ``flat()`` could depend on it."""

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
        fresh = object.__new__(type(self))
        vars(fresh).update(vars(self))
        fresh.reset()
        return fresh

    def state_dict(self) -> State:
        """A copy of all that has been added, which ``torch.load(weights_only=True)`` accepts inside a checkpoint."""
        return {name: for_checkpoint(value) for name, value in self._versioned_state().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace all that has been added. The state must be of an accumulator with the same arguments."""
        if not isinstance(state, Mapping) or "format_version" not in state:
            raise ValueError("this is not the state_dict() of an accumulator: it has no format_version")
        if (version := state["format_version"]) != FORMAT_VERSION:
            raise ValueError(
                f"the state has format version {version}, and this release reads {FORMAT_VERSION}; upgrade"
            )
        restored = self.blank()
        try:
            if state["family"] != self.settings["family"]:
                raise ValueError(f"cannot load a {state['family']} state into a {self.settings['family']} accumulator")
            if differences := describe_differences(self._arguments, state["arguments"]):
                raise ValueError(f"the accumulator and the state have different settings: {differences}")
            restored._restore(dict(state))
        except KeyError as error:
            raise ValueError(f"the state is damaged: it has no {error}") from error
        vars(self).update(vars(restored))

    def __getstate__(self) -> State:
        return self._versioned_state() | {"execution": self._execution}

    def __setstate__(self, state: State) -> None:
        if "format_version" in state:
            type(self).__init__(self, **state["arguments"], **state["execution"])
            self.load_state_dict(state)
        else:
            arguments, upgraded = self._from_attributes(state)
            type(self).__init__(self, **arguments, **state["_execution"])
            self._restore(upgraded)

    def _versioned_state(self) -> State:
        header = {"format_version": FORMAT_VERSION, "family": self.settings["family"]}
        return header | {"arguments": plain(self._arguments)} | self._state()

    def _absorb(self, other: Self) -> None:
        raise NotImplementedError

    def _state(self) -> State:
        """The batches so far, as arrays on the host and plain values."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Fill a blank accumulator from a `_state`."""
        raise NotImplementedError

    @staticmethod
    def _from_attributes(old: dict[str, Any]) -> tuple[dict[str, Any], State]:
        """The arguments and the `_state` of a pickle of the first release, which held the object's attributes."""
        raise NotImplementedError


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


def kept_parts(mask: ArrayLike | None, batch: Sequence[Array], run: Run) -> Iterator[tuple[slice | Ints, Run]]:
    """The samples that `mask` keeps, in at least one part, each with its share of the run.

    Taking a part from the arrays of `batch` gives views where its samples are neighbours, and else a bounded copy.
    """
    samples = len(batch[0])
    kept = kept_samples(mask, samples)
    if kept is None or not len(kept):
        yield slice(0, samples if kept is None else 0), run
        return
    if _are_neighbours(kept):
        yield slice(int(kept[0]), int(kept[-1]) + 1), run
        return
    copy_bytes = run.host_memory // 4  # one part is still held while the next is taken
    sample_bytes = sum(array.size * array.dtype.itemsize for array in batch) // samples
    for span in spans(len(kept), copy_bytes // max(sample_bytes, 1)):
        part = kept[span]
        share = run.reserving(2 * copy_bytes).part(len(part) / len(kept))
        yield slice(int(part[0]), int(part[-1]) + 1) if _are_neighbours(part) else part, share


def _are_neighbours(rising: Ints) -> bool:
    return bool(rising[-1] - rising[0] == len(rising) - 1)


def _full_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}"
