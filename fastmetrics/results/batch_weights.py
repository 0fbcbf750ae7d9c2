"""The weights that an accumulator has been given."""

from typing import Any

import numpy as np

from fastmetrics.core.arrays import ArrayLike, Floats
from fastmetrics.core.errors import InputError
from fastmetrics.core.weights import checked_weights
from fastmetrics.dispatch.masking import kept_samples
from fastmetrics.results.states import State, saved_array


class BatchWeights:
    """Either every batch has weights, or none has."""

    def __init__(self) -> None:
        self._parts: list[Floats] = []
        self._has_unweighted = False

    def __bool__(self) -> bool:
        return bool(self._parts)

    def checked(self, given: ArrayLike | None, target: ArrayLike, mask: ArrayLike | None) -> Floats | None:
        """Of the samples that the `mask` keeps. They are for `add`, once the batch has been taken."""
        self._require_alike(given is not None, given is None)
        if (weights := checked_weights(given, target)) is None:
            return None
        kept = kept_samples(mask, len(weights))
        return weights if kept is None else weights[kept]

    def add(self, weights: Floats | None) -> None:
        if weights is None:
            self._has_unweighted = True
        else:
            self._parts.append(weights)

    def absorb(self, other: "BatchWeights") -> None:
        self._require_alike(bool(other), other._has_unweighted)
        self._parts += other._parts[:]
        self._has_unweighted |= other._has_unweighted

    def joined(self) -> Floats | None:
        return np.concatenate(self._parts) if self._parts else None

    def settings(self) -> dict[str, Any]:
        return {"weighted": True} if self else {}

    def state(self, version: int, otherwise: int) -> State:
        """Only a state with weights has the later `version`, so that a release without them refuses just that."""
        return {"format_version": version, "weights": self.joined()} if self else {"format_version": otherwise}

    def restore(self, state: State, samples: int) -> None:
        if "weights" in state:
            self.add(checked_weights(saved_array(state, "weights", np.float64, (samples,)), state["weights"]))
        elif samples:
            self.add(None)

    def _require_alike(self, has_weights: bool, has_none: bool) -> None:
        if (has_weights and self._has_unweighted) or (has_none and self._parts):
            raise InputError("some batches have `sample_weight` and some do not; give it with every batch")
