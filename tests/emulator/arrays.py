"""A stand-in for CuPy over NumPy that is no kinder than CuPy.

It has only the functions and methods that were checked against CuPy's source, with no more than CuPy's arguments.
Device arrays do not mix with host ones or turn into them, and new memory is poisoned.
"""

import operator
import types
import weakref

import numpy as np

POISON = 0x7F


class Meter:
    """The device bytes in use, and the most since `peak` was last set."""

    live = peak = 0

    @classmethod
    def add(cls, count):
        cls.live += count
        cls.peak = max(cls.peak, cls.live)


class DeviceArray:
    __array_ufunc__ = None
    device = types.SimpleNamespace(id=0)

    def __init__(self, values, parent=None):
        self.values = np.asarray(values)
        assert self.values.dtype.isnative and self.values.dtype.kind in "biuf"
        if parent is None or not np.may_share_memory(self.values, parent.values):
            Meter.add(self.values.nbytes)
            weakref.finalize(self, Meter.add, -self.values.nbytes)
        else:
            self._parent = parent

    def __getattr__(self, name):
        if name in {"shape", "ndim", "size", "dtype", "flags"}:
            return getattr(self.values, name)
        if name in {"reshape", "transpose", "view", "ravel", "sum", "any", "min", "max", "argmax", "round"}:
            return lambda *args, **keywords: DeviceArray(getattr(self.values, name)(*args, **keywords), self)
        raise AttributeError(name)

    @property
    def T(self):
        return self.transpose()

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self.values.ctypes.data)

    def get(self):
        return self.values.copy()

    def copy(self):
        return DeviceArray(self.values.copy())

    def astype(self, dtype):
        return DeviceArray(self.values.astype(dtype))

    def __getitem__(self, key):
        parts = (
            part.values if isinstance(part, DeviceArray) else part for part in (key if type(key) is tuple else (key,))
        )
        return DeviceArray(self.values[tuple(parts)], self)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __reduce__(self):
        raise TypeError("a device array would not load on a machine without this GPU")

    def __invert__(self):
        return DeviceArray(~self.values)


def _unwrapped(value):
    if isinstance(value, np.ndarray | list | tuple):
        raise TypeError(f"Unsupported type {type(value)}")
    return value.values if isinstance(value, DeviceArray) else value


def _binary(function):
    return lambda self, other: DeviceArray(function(self.values, _unwrapped(other)), self)


for _name in ("add", "sub", "mul", "truediv", "matmul", "lshift", "or", "eq", "ne", "lt", "gt", "iadd", "isub"):
    setattr(DeviceArray, f"__{_name}__", _binary(getattr(operator, f"__{_name}__")))
for _name in ("len", "int", "float", "bool"):
    setattr(DeviceArray, f"__{_name}__", lambda self, name=_name: getattr(self.values, f"__{name}__")())


def _of_one(function):
    return lambda array: DeviceArray(function(array.values))


def _empty(shape, dtype):
    values = np.empty(shape, dtype)
    values.reshape(-1).view(np.uint8)[:] = POISON
    return DeviceArray(values)


def _svd(array, *, full_matrices, compute_uv):
    return DeviceArray(np.linalg.svd(array.values, full_matrices=full_matrices, compute_uv=compute_uv))


cupy = types.SimpleNamespace(
    ndarray=DeviceArray,
    empty=_empty,
    zeros=lambda shape, dtype: DeviceArray(np.zeros(shape, dtype)),
    asarray=lambda values, blocking=False: DeviceArray(np.array(values)),
    ascontiguousarray=lambda array, dtype=None: DeviceArray(np.ascontiguousarray(array.values, dtype), array),
    concatenate=lambda parts: DeviceArray(np.concatenate([part.values for part in parts])),
    stack=lambda parts: DeviceArray(np.stack([part.values for part in parts])),
    argsort=_of_one(np.argsort),
    lexsort=_of_one(np.lexsort),
    linalg=types.SimpleNamespace(
        cholesky=_of_one(np.linalg.cholesky), inv=_of_one(np.linalg.inv), eigvalsh=_of_one(np.linalg.eigvalsh), svd=_svd
    ),
)
