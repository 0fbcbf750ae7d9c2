"""An accumulator's state, as it is saved: arrays, numbers, strings, lists and dicts, and no class of ours."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.core import arrays
from fastmetrics.core.errors import InputError

State: TypeAlias = dict[str, Any]


def for_checkpoint(value: Any) -> Any:
    """A copy of an array, as a tensor where torch is in use: its safe loader refuses NumPy's arrays."""
    if not isinstance(value, np.ndarray):
        return value
    torch = sys.modules.get("torch")
    return value.copy() if torch is None else torch.from_numpy(value.copy())


def saved_array(state: State, name: str, dtype: DTypeLike | None, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """A copy of one array of a state. Kernels trust it, so its type and shape are checked; None allows any."""
    array = arrays.to_host(arrays.numbers(state[name], f"the state's {name}", host=True))
    fits = array.ndim == len(shape) and all(
        wanted in {None, length} for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or (dtype is not None and array.dtype != dtype):
        raise InputError(f"the state is damaged, or was converted: its {name} is {array.dtype} of shape {array.shape}")
    return np.array(array, order="C")


def saved_if_known(state: State, name: str, dtype: DTypeLike, shape: tuple[int | None, ...]) -> NDArray[Any] | None:
    return None if state[name] is None else saved_array(state, name, dtype, shape)


def joined_if_known(parts: Sequence[NDArray[Any] | None]) -> NDArray[Any] | None:
    """Values of the batches, end to end on the last axis; None if those of any batch were not recorded."""
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    return np.concatenate(known, axis=-1) if known else np.zeros(0, np.int64)
