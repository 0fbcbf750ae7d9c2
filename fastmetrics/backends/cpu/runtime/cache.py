"""Compiled kernels on disk. An entry is used only if it is whole, and was made from today's sources."""

import contextlib
import functools
import hashlib
import pickle
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES

PACKAGE = Path(__file__).parents[3]
IMPORTED = "backends/cpu", "backends/screening", "primitives", "core"
_CHECKSUM_BYTES = 32


def sources() -> list[Path]:
    """The backend's files, and all that they may import: a kernel embeds the constants that it reads."""
    return sorted(source for folder in IMPORTED for source in (PACKAGE / folder).rglob("*.py"))


@functools.cache
def _fingerprint() -> str:
    """What Numba's own cache key leaves out: the other sources, the compiler's settings, and ARM's features."""
    settings = numba.__version__, numba.config.BOUNDSCHECK, numba.config.OPT, sorted(FEATURES)
    digest = hashlib.sha256(repr(settings).encode())
    for source in sources():
        digest.update(source.read_bytes())
    return digest.hexdigest()


class Store:
    """One file per compilation, named by its key, moved into place whole, and led by a checksum.

    Numba's own store numbers its files through an unlocked index, so processes that start together can load each
    other's signatures. Nor does it notice a damaged file, whose machine code it would run.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder = Path(folder)
        self._name = name

    def load(self, key: object) -> Any:
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        stored = content[_CHECKSUM_BYTES:]
        return pickle.loads(stored) if content[:_CHECKSUM_BYTES] == _checksum(path, stored) else None

    def save(self, key: object, compiled: Any) -> None:
        path = self._path(key)
        stored = serialize.dumps(compiled)
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        with contextlib.suppress(OSError):  # a full disk only costs the next process a compilation
            partial.write_bytes(_checksum(path, stored) + stored)
            partial.replace(path)

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(f"{_fingerprint()} {key!r}".encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:24]}.nbc"


class KernelCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = Store(self._cache_path, self._impl.filename_base)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load all that it needs for compiling, SciPy included, which doubles a warm start."""
        return self._load_overload(signature, context)


def _checksum(path: Path, stored: bytes) -> bytes:
    """It covers the name too, so that one entry cannot stand in for another."""
    return hashlib.sha256(path.name.encode() + stored).digest()
