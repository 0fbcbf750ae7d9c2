"""A stand-in for CuPy over NumPy that is no kinder than CuPy.

It has only the functions and methods that were checked against CuPy's source, with no more than CuPy's arguments.
Device arrays do not mix with host ones or turn into them, and new memory is poisoned. An array can be touched only
while its device is current, and only after the work that another stream has queued on it.
"""

import operator
import types
import weakref
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np

from tests.emulator.streams import Block, current

POISON = 0x7F
VIEWS = {"reshape", "transpose", "view", "ravel", "diagonal"}
OPERATIONS = {"sum", "mean", "any", "min", "max", "argmax", "round", "cumsum"}


class Pool:
    """It reuses a block only for the same size, where CuPy's would also split a larger one."""

    def __init__(self):
        self.free = Counter()
        self.live = 0

    def allocate(self, size):
        blocks = -(-size // 512)
        if self.free[blocks]:
            self.free[blocks] -= 1
        elif blocks:
            Meter.allocations += 1
        self._count(size)
        return partial(self._give_back, blocks, size)

    def _give_back(self, blocks, size):
        self.free[blocks] += 1
        self._count(-size)

    def _count(self, size):
        self.live += size
        Meter.live += size
        Meter.peak = max(Meter.peak, Meter.live)


class Meter:
    """What a card would be asked to do. `peak` is the most bytes in use since it was last set."""

    live = peak = 0
    launches = 0
    allocations = 0
    """Those that no pool could serve, and so go to the driver."""
    waits = 0
    """Transfers that block the host until the card has caught up."""
    scratch, callers = Pool(), Pool()
    allocate = callers.allocate

    @classmethod
    @contextmanager
    def allocating(cls, allocate):
        earlier, cls.allocate = cls.allocate, allocate
        try:
            yield
        finally:
            cls.allocate = earlier

    @classmethod
    @contextmanager
    def counting(cls):
        names = "launches", "allocations", "waits"
        counts, before = types.SimpleNamespace(), {name: getattr(cls, name) for name in names}
        yield counts
        vars(counts).update({name: getattr(cls, name) - before[name] for name in names})


class DeviceArray:
    __array_ufunc__ = None

    def __init__(self, values, parent=None):
        self.raw = np.asarray(values)
        assert self.raw.dtype.isnative and (self.raw.dtype.kind in "biuf" or self.raw.dtype.name == "bfloat16")
        if parent is not None and (np.may_share_memory(self.raw, parent.raw) or not self.raw.size):
            self._parent, self._block = parent, parent._block
            return
        if parent is not None:
            parent._block.touch()
        self._block = Block()
        weakref.finalize(self, Meter.allocate(self.raw.nbytes))

    @property
    def values(self):
        """For all but a view or a question of shape, which ask nothing of the card."""
        self._block.touch()
        return self.raw

    def __getattr__(self, name):
        if name in {"shape", "ndim", "size", "dtype", "flags", "nbytes"}:
            return getattr(self.raw, name)
        if name in VIEWS:
            return lambda *args: DeviceArray(getattr(self.raw, name)(*args), self)
        if name in OPERATIONS:
            return lambda **keywords: _launched(getattr(self.values, name), **keywords)
        raise AttributeError(name)

    @property
    def device(self):
        return self._block.device

    @property
    def T(self):
        return self.transpose()

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self.raw.ctypes.data)

    def get(self):
        Meter.waits += 1
        stream = current.stream
        with nullcontext() if self.flags.c_contiguous else stream:
            found = self.values.copy()
        stream.synchronize()
        return found

    def copy(self):
        return _launched(self.values.copy)

    def sort(self):
        Meter.waits += 1  # Thrust waits for its stream
        self.values.sort()

    def astype(self, dtype):
        return _launched(self.values.astype, dtype)

    def __getitem__(self, key):
        return DeviceArray(self.raw[_index(key)], self)

    def __setitem__(self, key, value):
        Meter.launches += 1
        self.values[_index(key)] = _unwrapped(value)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __reduce__(self):
        raise TypeError("a device array would not load on a machine without this GPU")

    def __invert__(self):
        return _launched(np.invert, self.values)

    def __abs__(self):
        return _launched(np.abs, self.values)

    def __rmul__(self, other):
        return self * other

    def __rtruediv__(self, other):
        return _launched(np.divide, _unwrapped(other), self.values)

    def __len__(self):
        return len(self.raw)


def _launched(function, *arguments, **keywords):
    """A card raises no floating-point warning."""
    Meter.launches += 1
    with np.errstate(all="ignore"):
        return DeviceArray(np.array(function(*arguments, **keywords)))


def _index(key):
    parts = tuple(
        part.values if isinstance(part, DeviceArray) else part for part in (key if type(key) is tuple else (key,))
    )
    Meter.waits += any(getattr(part, "dtype", None) == np.bool_ for part in parts)  # for the size of the result
    return parts


def _unwrapped(value):
    if isinstance(value, np.ndarray | list | tuple):
        raise TypeError(f"Unsupported type {type(value)}")
    return value.values if isinstance(value, DeviceArray) else value


def _binary(function):
    return lambda self, other: _launched(function, self.values, _unwrapped(other))


def _in_place(function):
    def method(self, other):
        Meter.launches += 1
        function(self.values, _unwrapped(other))
        return self

    return method


for _name in ("add", "sub", "mul", "truediv", "matmul", "lshift", "or", "and", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(DeviceArray, f"__{_name}__", _binary(getattr(operator, f"__{_name}__")))
for _name in ("iadd", "isub", "imul", "itruediv", "iand"):
    setattr(DeviceArray, f"__{_name}__", _in_place(getattr(operator, f"__{_name}__")))
for _kind in (int, float, bool):
    setattr(DeviceArray, f"__{_kind.__name__}__", lambda self, kind=_kind: kind(self.get()))


def _of_one(function):
    return lambda array: _launched(function, array.values)


def _sorting(function):
    def sort(array):
        Meter.waits += 1  # Thrust waits for its stream
        return _launched(function, array.values)

    return sort


def _empty(shape, dtype):
    values = np.empty(shape, dtype)
    values.reshape(-1).view(np.uint8)[:] = POISON
    return DeviceArray(values)


def _asarray(values, blocking=False):
    Meter.waits += blocking
    return DeviceArray(np.array(values))


def _multiply(a, b, *, out):
    Meter.launches += 1
    np.multiply(a.values, b.values, out=out.values)


def _cholesky(values):
    """cuSOLVER stops where it fails, and says nothing."""
    try:
        return np.linalg.cholesky(values)
    except np.linalg.LinAlgError:
        return np.tril(values)


def _svd(array, *, full_matrices, compute_uv):
    return _launched(np.linalg.svd, array.values, full_matrices=full_matrices, compute_uv=compute_uv)


FUNCTIONS = types.SimpleNamespace(
    __version__="14.1.0",
    ndarray=DeviceArray,
    empty=_empty,
    zeros=lambda shape, dtype: _launched(np.zeros, shape, dtype),
    ones=lambda shape, dtype: _launched(np.ones, shape, dtype),
    full=lambda shape, fill_value, dtype: _launched(np.full, shape, fill_value, dtype),
    eye=lambda N: _launched(np.eye, N),
    arange=lambda start, *, dtype: _launched(np.arange, start, dtype=dtype),
    asarray=_asarray,
    ascontiguousarray=lambda a, dtype=None: DeviceArray(np.ascontiguousarray(a.raw, dtype), a),
    concatenate=lambda tup, axis=0: _launched(np.concatenate, [part.values for part in tup], axis),
    stack=lambda tup: _launched(np.stack, [part.values for part in tup]),
    multiply=_multiply,
    sqrt=_of_one(np.sqrt),
    triu=lambda m, k=0: _launched(np.triu, m.values, k),
    lexsort=_sorting(np.lexsort),
    linalg=types.SimpleNamespace(cholesky=_of_one(_cholesky), eigvalsh=_of_one(np.linalg.eigvalsh), svd=_svd),
)
