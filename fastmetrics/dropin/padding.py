"""Counting each sample once, where a sampler repeats some so that all ranks get equally many.

Most accumulators cannot take a sample out again, and no rank knows what the others have seen. But padding comes at the
end of a loader. So each loader's latest batch is held back, until the ranks have exchanged their samples' numbers.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.team import Team
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.results.states import State, for_checkpoint


class HeldBatch(NamedTuple):
    arguments: dict[str, Any]
    """Of the accumulator's ``update``, by name and without the mask."""
    keys: Ints
    """Twice each sample's number, plus its side."""
    kept: NDArray[np.bool_]


class NumberedBatches:
    def __init__(self) -> None:
        self._held: dict[int, HeldBatch] = {}
        self._counted: list[Ints] = [np.zeros(0, np.int64)]
        self._has_unnumbered = False

    def add(self, accumulator: Any, arguments: dict[str, Any], indices: ArrayLike | None) -> None:
        if indices is None:
            accumulator.update(**arguments)
            self._has_unnumbered = True
            return
        numbers = arrays.integers(indices, "indices", axes="samples")
        kept = np.zeros(len(numbers), bool)
        chosen = kept_samples(arguments.get("mask"), len(numbers))
        kept[slice(None) if chosen is None else chosen] = True
        of_loader = arguments.get(accumulator.SIDE)  # each of two loaders may number its samples from 0
        side = int(getattr(of_loader, "ndim", 0) == 0 and bool(of_loader))
        if (earlier := self._held.pop(side, None)) is not None:
            accumulator.update(**earlier.arguments, mask=earlier.kept)
            self._counted.append(earlier.keys[earlier.kept])
        copies = {name: _copied(value) for name, value in arguments.items() if name != "mask"}
        self._held[side] = HeldBatch(copies, 2 * numbers + side, kept)

    def absorb(self, other: "NumberedBatches") -> None:
        """Its held batches stay held, under keys that are no side's."""
        for batch in list(other._held.values()):
            self._held[min([0, *self._held]) - 1] = batch
        self._counted += other._counted[:]
        self._has_unnumbered |= other._has_unnumbered

    def merged(self, accumulator: Any, team: Team) -> Any:
        """A new accumulator with each sample of every rank once, in the order of their numbers."""
        counted = np.concatenate(self._counted)
        held = [batch.keys[batch.kept] for batch in self._held.values()]
        everyones = team.exchange((counted, np.concatenate([counted[:0], *held]), self._has_unnumbered))
        all_counted, all_held, unnumbered = zip(*everyones, strict=True)
        if not any(map(len, all_held + all_counted)):
            return team.merged(accumulator)
        if any(unnumbered):
            raise InputError("some batches came with indices and others without; give them with every batch")
        is_first = _first_claims(np.concatenate(all_counted), np.concatenate(all_held))
        own = is_first[sum(map(len, all_held[: team.rank])) :]
        whole = accumulator.blank().merge(accumulator)
        added = [counted]
        for batch, keys in zip(self._held.values(), held, strict=True):
            mask = batch.kept.copy()
            mask[batch.kept], own = np.split(own, [len(keys)])
            whole.update(**batch.arguments, mask=mask)
            added.append(batch.keys[mask])
        whole = team.merged(whole)
        whole.reorder(np.argsort(np.concatenate(team.exchange(np.concatenate(added)))))
        return whole

    def state(self) -> State:
        held = {
            side: [{name: for_checkpoint(value) for name, value in arguments.items()}, keys.tolist(), kept.tolist()]
            for side, (arguments, keys, kept) in self._held.items()
        }
        counted = for_checkpoint(np.concatenate(self._counted))
        return {"held": held, "counted": counted, "has_unnumbered": self._has_unnumbered}

    def restore(self, state: State) -> None:
        self._held = {
            side: HeldBatch(dict(arguments), np.array(keys, np.int64), np.array(kept, bool))
            for side, (arguments, keys, kept) in state["held"].items()
        }
        self._counted = [arrays.integers(state["counted"], "the state's counted").copy()]
        self._has_unnumbered = bool(state["has_unnumbered"])


def _first_claims(counted: Ints, held: Ints) -> NDArray[np.bool_]:
    """Which of the held samples are no repeats."""
    keys = np.concatenate([counted, held])
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    if not is_first[: len(counted)].all():
        raise InputError(
            f"sample {keys[is_first.argmin()] // 2} came twice, and not as padding in a last batch; indices must be "
            "the samples' numbers in their data set, and the metric must be reset after each epoch"
        )
    return is_first[len(counted) :]


def _copied(value: Any) -> Any:
    """A loop may fill the same buffer with its next batch."""
    return value.detach().clone() if arrays.is_tensor(value) else copy.deepcopy(value)
