"""NumPy, torch, CuPy and list input, viewed as the arrays that backends take.

torch and CuPy are recognised through ``sys.modules``: whoever holds such an array has imported them already.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.core import gpu
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.gpu import Distant

ArrayLike: TypeAlias = Any
"""What a caller may pass: a NumPy, torch or CuPy array, or nested lists."""

Array: TypeAlias = Any
"""Real numbers in any layout, never written to: a NumPy array, a CuPy array, a `Distant` tensor, or a
`BFloat16` over one of those."""

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

TILE_ELEMENTS = 2**17
GPU_TILE_ELEMENTS = 2**24
"""Larger, since each check of a tile waits for the device."""
MOST_COPIED_BYTES = 2**22
"""A larger CUDA tensor comes to the host in tiles, if its reader takes those."""


@dataclass(frozen=True)
class BFloat16:
    """A bfloat16 array, held as its uint16 bits since NumPy has no such type. It reads as float32, tile by tile."""

    bits: Array
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.bits.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(self.bits.size)

    def __len__(self) -> int:
        return len(self.bits)

    def __getitem__(self, key: Any) -> "BFloat16":
        return BFloat16(self.bits[key])

    def reshape(self, *shape: Any) -> "BFloat16":
        return BFloat16(self.bits.reshape(*shape))

    def transpose(self, *axes: Any) -> "BFloat16":
        return BFloat16(self.bits.transpose(*axes))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(widened(BFloat16(to_host(self.bits))), dtype)


def widened(array: Array) -> Array:
    """As NumPy or CuPy: a `BFloat16` as float32 on its own device, and a `Distant` one on the host."""
    if isinstance(array, BFloat16):
        return (widened(array.bits).astype(np.uint32) << 16).view(np.float32)
    return np.asarray(array) if isinstance(array, Distant) else array


def module_of(array: Array) -> Any:
    """CuPy for its arrays, else NumPy."""
    return sys.modules["cupy"] if on_gpu(array) else np


def fetched(*arrays: Array) -> list[NDArray[Any]]:
    """Each array `to_host`. Those on the session's GPU come in one transfer, since each waits for the card."""
    distant = [widened(array) for array in arrays if in_session(array)] if gpu.SESSION.get() else []
    if len(distant) < 2:
        return [to_host(array) for array in arrays]
    cupy = sys.modules["cupy"]
    raw = cupy.concatenate([cupy.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in distant]).get()
    parts = np.split(raw, np.cumsum([array.size * array.dtype.itemsize for array in distant]))
    brought = (part.copy().view(array.dtype).reshape(array.shape) for part, array in zip(parts, distant, strict=False))
    return [next(brought) if in_session(array) else to_host(array) for array in arrays]


def fetched_labels(*values: ArrayLike) -> Sequence[ArrayLike]:
    """A call's ids, with those on a GPU `fetched`."""
    if not any(map(on_gpu, values)):
        return values
    brought = iter(fetched(*(view(value, "ids") for value in values if on_gpu(value))))
    return [next(brought) if on_gpu(value) else value for value in values]


def joined(parts: Sequence[Array], *, host: bool = False) -> Array:
    """Arrays end to end along axis 0, in new memory: on the session's GPU if all are there, else on the host."""
    if host or not all(map(in_session, parts)):
        return np.concatenate([to_host(part) for part in parts])
    return sys.modules["cupy"].concatenate(parts)


def tiles(array: Array, *, whole_axes: int = 0) -> Iterator[Array]:
    """An array's elements in order, `widened` a few at a time, for checks whose temporaries must stay small."""
    most = GPU_TILE_ELEMENTS if on_gpu(array) else TILE_ELEMENTS
    if array.size <= most or array.ndim <= whole_axes:
        yield widened(array)
    elif (row_size := array.size // len(array)) > most:
        for row in range(len(array)):
            yield from tiles(array[row], whole_axes=whole_axes)
    else:
        for first in range(0, len(array), most // row_size):
            yield widened(array[first : first + most // row_size])


def any_of(flags: Iterable[Array]) -> Array:
    """``any``, but booleans on a GPU are joined there, so that none is waited for."""
    found = None
    for flag in flags:
        found = flag if found is None else found | flag
        if not on_gpu(found) and found:
            break
    return np.False_ if found is None else found


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def holds_floats(values: ArrayLike) -> bool:
    return values.is_floating_point() if is_tensor(values) else view(values, "values").dtype.kind == "f"


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def is_sparse_tensor(value: Any) -> bool:
    return is_tensor(value) and value.layout != sys.modules["torch"].strided


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.DataFrame, pandas.Series))


def is_pandas_index(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Index)


def are_reordered(first: Any, second: Any) -> bool:
    """Whether two pandas indexes have the same labels in different orders."""
    return len(first) == len(second) and not first.equals(second) and bool(first.isin(second).all())


def require_aligned(first: ArrayLike, second: ArrayLike, names: str) -> None:
    """Two pandas objects with the same labels in another order could be meant by label or by position."""
    if type(first) is np.ndarray or not (is_pandas(first) and is_pandas(second)):
        return
    for axis, (ours, theirs) in enumerate(zip(first.axes, second.axes, strict=False)):
        if are_reordered(ours, theirs):
            raise InputError(
                f"{names} have the same pandas {'columns' if axis else 'index'} in different orders; pass both with "
                f".sort_index({'axis=1' if axis else ''}) to pair them by it, or with .to_numpy() to pair them "
                "by position"
            )


def is_flat(value: ArrayLike) -> bool:
    """Whether `value` has one axis, without converting it."""
    if isinstance(value, list | tuple):
        return len(value) > 0 and not isinstance(value[0], Sequence) and getattr(value[0], "ndim", 0) == 0
    return len(getattr(value, "shape", ())) == 1


def has_columns(value: ArrayLike) -> bool:
    """Whether `value` has several numbers a row, without converting it."""
    if isinstance(value, list | tuple):
        return len(value) > 0 and isinstance(value[0], Sized) and getattr(value[0], "ndim", 1) > 0 and len(value[0]) > 1
    shape: Sequence[int] = getattr(value, "shape", ())
    return len(shape) > 1 and shape[1] > 1


def as_entries(value: Any) -> Any:
    """An array as a list, and a lone entry as a list of one. Any other collection stays as it is."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, Sized) and not isinstance(value, str | bytes) else [value]


def is_frame(value: object) -> bool:
    """Whether `value` is a table with named columns: of pandas, Polars or Arrow."""
    if is_pandas(value):
        return any(isinstance(name, str) for name in getattr(value, "columns", ()))
    return hasattr(type(value), "schema") and not isinstance(value, np.ndarray)


def on_gpu(value: object) -> bool:
    """Whether `value` is a CuPy array or a torch CUDA tensor."""
    if type(value) is np.ndarray or value is None or isinstance(value, np.generic):
        return False
    if isinstance(value, BFloat16):
        return on_gpu(value.bits)
    cupy = sys.modules.get("cupy")
    return (cupy is not None and isinstance(value, cupy.ndarray)) or (is_tensor(value) and value.is_cuda)  # type: ignore[attr-defined]


def in_session(value: Any) -> bool:
    """Whether `value` is on the GPU of the open session."""
    return on_gpu(value) and gpu.session_of(value.bits if isinstance(value, BFloat16) else value) is not None


def to_host(array: Array) -> NDArray[Any]:
    """An `Array` as NumPy. This copies GPU and bfloat16 data, so large inputs go through it a tile at a time."""
    return np.asarray(gpu.read(array) if on_gpu(array) and not isinstance(array, BFloat16) else array)


def view(value: ArrayLike, name: str, *, host: bool = False, tiled: bool = False) -> Array:
    """`value` as an array of any dtype, without a copy where it is one already.

    GPU data stays where it is only in the session of its own GPU, and unless it is wanted on the `host`. If the caller
    reads it `tiled`, a large tensor that must come over is left `Distant`.
    """
    if (type(value) is np.ndarray and value.dtype.kind != "V") or isinstance(value, Distant):
        return value
    if is_tensor(value):
        return _view_tensor(value, name, host, tiled)
    if isinstance(value, BFloat16):
        return BFloat16(view(value.bits, name, host=host))
    if (isinstance(value, np.ndarray) or on_gpu(value)) and value.dtype.name == "bfloat16":  # of ml_dtypes
        return BFloat16(view(value.view(np.uint16), name, host=host))
    if on_gpu(value):
        return value if not host and in_session(value) else to_host(value)
    if is_sparse(value):
        raise InputTypeError(f"{name} is a sparse matrix; pass a dense array, such as {name}.toarray()")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputTypeError(f"{name} has masked entries; fill or remove them first")
    if isinstance(value, list | tuple) and value and (is_tensor(value[0]) or on_gpu(value[0])):
        value = [to_host(view(row, name, host=True)) for row in value]
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: its rows differ in length") from error


def numbers(value: ArrayLike, name: str, *, axes: str | None = None, host: bool = False, tiled: bool = False) -> Array:
    """`value` as an `Array`. `axes`, such as ``"queries x gallery"``, fixes the number of dimensions.

    With `axes`, a list of arrays that each have that many is a list of batches, and is joined.
    """
    if axes is not None and isinstance(value, list | tuple) and _is_list_of_batches(value, axes.count(" x ") + 1):
        batches = [numbers(batch, name, axes=axes, host=True) for batch in value]
        if len(shapes := {batch.shape[1:] for batch in batches}) > 1:
            raise InputError(f"the batches of {name} differ in width: {sorted(shapes)}")
        return joined(batches, host=True)
    array = view(value, name, host=host, tiled=tiled)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise InputTypeError(f"{name} must hold real numbers of at most 64 bits, not {array.dtype}")
    if axes is not None and array.ndim != axes.count(" x ") + 1:
        raise InputError(f"{name} must have the shape ({axes}), but has {array.shape}")
    return array


def integers(value: ArrayLike, name: str, *, axes: str | None = None, host: bool = True) -> Ints:
    """Integers, booleans or whole floats as int64. Without `host`, those on a GPU that need no check stay there."""
    array = numbers(value, name, axes=axes, host=host)
    if on_gpu(array) and np.can_cast(array.dtype, np.int64):
        return array if array.dtype == np.int64 else array.astype(np.int64)
    array = to_host(array)
    if array.dtype == np.int64:
        return array
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64, copy=False)
    if not np.can_cast(array.dtype, np.int64) and (wrong := whole != array).any():
        at = np.argwhere(wrong)[0].tolist()
        raise InputError(f"{name} must hold whole numbers that fit in int64, but has {array[tuple(at)]} at {at}")
    return whole


def _is_list_of_batches(value: ArrayLike, axes: int) -> bool:
    depth = 0
    while isinstance(value, list | tuple) and value:
        value = value[0]
        depth += 1
    return depth + getattr(value, "ndim", 0) == axes + 1


def _view_tensor(tensor: Any, name: str, host: bool, tiled: bool) -> Array:
    torch = sys.modules["torch"]
    if is_sparse_tensor(tensor):
        raise InputTypeError(f"{name} is a sparse tensor; pass a dense one, such as {name}.to_dense()")
    if tensor.requires_grad or tensor.is_neg():
        tensor = tensor.detach().resolve_neg()
    if tensor.dtype == torch.bfloat16:
        return BFloat16(_view_tensor(tensor.view(torch.int16), name, host, tiled).view(np.uint16))
    if tensor.is_cuda and not host and (session := gpu.session_of(tensor)):
        return session.adopt(tensor)
    if tensor.is_cuda and tiled and tensor.nbytes > MOST_COPIED_BYTES:
        # Bringing one number waits for the caller's stream, which the threads that read the tiles do not know of.
        return Distant(tensor, tensor[(0,) * tensor.ndim].cpu().numpy().dtype)
    return tensor.cpu().numpy()
