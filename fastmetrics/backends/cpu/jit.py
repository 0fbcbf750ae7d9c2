"""All JIT policy: how kernels are compiled and cached.

Kernels are serial and release the GIL; `pool` spreads them over threads. Numba's own ``parallel=True`` aborts when
two threads call it, and its OpenMP layer kills forked workers.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize
from numba.core.compiler_lock import global_compiler_lock

Kernel = Callable[..., Any]

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Kernel | None = None, /, *, fastmath: frozenset[str] = frozenset()) -> Any:
    """Compile a function that Python calls, and cache it on disk where a folder is writable.

    Kernels cannot allocate: the caller owns all scratch, and array views cost no reference counting. `fastmath`
    takes single LLVM flags; the full set would delete NaN tests.
    """
    if function is None:
        return functools.partial(kernel, fastmath=fastmath)
    compiled = numba.njit(function, fastmath=set(fastmath), **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # Numba found no writable folder
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Kernel) -> Any:
    """Compile a function that only kernels call. It is inlined into them, and never inherits `fastmath`."""
    return numba.njit(function, fastmath=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def routine(function: Kernel) -> Any:
    """Compile a large function that several kernels call, once for all of them."""
    return numba.njit(function, fastmath=False, no_cpython_wrapper=True, **_OPTIONS)


_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _fingerprint() -> str:
    """What Numba's own cache key leaves out: the other kernel files, and the compiler's settings."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK} {numba.config.OPT}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


class _Store:
    """One file per compilation, named by its key and moved into place whole.

    Numba's own store numbers its files through an unlocked index, so processes that start together can load each
    other's signatures.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def load(self, key: object) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: object, compiled: Any) -> None:
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        with contextlib.suppress(OSError):  # a full disk only costs the next process a compilation
            partial.write_bytes(serialize.dumps(compiled))
            partial.replace(self._path(key))

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(f"{_fingerprint()} {key!r}".encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:24]}.nbc"


class _Cache(caching.FunctionCache):
    def __init__(self, function: Kernel) -> None:
        super().__init__(function)
        self._cache_file = _Store(self._cache_path, self._impl.filename_base)
