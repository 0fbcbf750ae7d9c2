"""Reading NumPy and torch files without running code from them, and writing any file whole or not at all."""

import hashlib
import lzma
import os
import pickle
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.core.options import PathLike
from fastmetrics.io import checksums

ZIP_START = b"PK\x03\x04"
DAMAGE = (
    ValueError,
    EOFError,
    OverflowError,
    SyntaxError,
    RuntimeError,  # an archive that is encrypted, or packed by a method that Python lacks
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
"""What NumPy raises for a file that is cut short, or is not one of its own."""


def writable_path(path: PathLike) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InputError(f"cannot write {path}: it must be a file in a folder that exists")
    return target


def require_writable(path: PathLike) -> None:
    """Before any work. On Windows, a file that another program has open cannot be replaced."""
    target = writable_path(path)
    with _writing(path):
        probe = _beside(target)
        probe.touch(exist_ok=False)
        probe.unlink()
        if os.name == "nt" and target.exists():
            target.open("r+b").close()


def _beside(target: Path) -> Path:
    return target.with_name(f".{uuid.uuid4().hex}.partial")


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    """An error names the user's file, and not the hidden one beside it."""
    try:
        yield
    except OSError as error:
        hint = "; close it if another program has it open" if isinstance(error, PermissionError) else ""
        raise OSError(error.errno, f"cannot write it: {error.strerror or error}{hint}", os.fspath(path)) from error


@contextmanager
def whole_file(path: PathLike) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file into place only if the block ends well."""
    target = writable_path(path)
    partial = _beside(target)
    try:
        with _writing(path):
            with partial.open("xb") as stream:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_array(path: PathLike) -> NDArray[Any]:
    """A ``.npy`` file, memory-mapped."""
    with reading(path):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(loaded, np.ndarray):
        loaded.close()
        raise InputError(f"{path} is an .npz archive, but one .npy array is needed here")
    return loaded


def read_sparse(path: PathLike) -> Any:
    """A file of SciPy's ``save_npz``. Its indices have not been checked."""
    from scipy import sparse

    with reading(path, "a SciPy sparse array", LookupError, AttributeError, TypeError, ZeroDivisionError):
        return sparse.load_npz(path)


def archive_sizes(path: PathLike) -> dict[str, int]:
    """The names of the arrays of an ``.npz`` file, and their bytes once unpacked."""
    with reading(path), open(path, "rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
        assert archive.zip is not None
        return {entry.filename.removesuffix(".npy"): entry.file_size for entry in archive.zip.infolist()}


def read_archive(path: PathLike, required: Iterable[str], optional: Iterable[str] = ()) -> dict[str, NDArray[Any]]:
    """The named arrays of an ``.npz`` file, whose keys may be in any letter case. Others are not read."""
    with reading(path), open(path, "rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
        keys = {key.lower(): key for key in archive.files} | {key: key for key in archive.files}
        found = {name: np.asarray(archive[keys[name]]) for name in (*required, *optional) if name in keys}
        present = ", ".join(archive.files)
    if missing := [name for name in required if name not in found]:
        raise InputError(f"{path} has no array named {' or '.join(missing)}; it has: {present or 'none'}")
    return found


def has_version(path: PathLike, known: int) -> bool:
    """Whether an ``.npz`` file is one of ours. One of another version than the `known` is refused."""
    version = read_archive(path, (), ["format_version"]).get("format_version")
    if version is not None and version.tolist() != known:
        raise InputError(f"{path} has format version {version}, and this release reads {known}; upgrade")
    return version is not None


@contextmanager
def reading(path: PathLike, kind: str = "a NumPy file of numbers or strings", *more: type[Exception]) -> Iterator[None]:
    """Turn the errors of a damaged file, and `more` that its reader raises, into one that names it."""
    damage: tuple[type[Exception], ...] = (*DAMAGE, *more)
    try:
        yield
    except damage as error:
        reason = "it is not one, or holds Python objects, which are never loaded" if "pickle" in str(error) else error
        raise InputError(f"cannot read {path} as {kind}: {reason}") from error


def read_torch(path: Path) -> Any:
    """Tensors, lists and dicts. Nothing else is ever unpickled."""
    torch = require("torch", "torch", f"Reading {path.suffix} files")
    with path.open("rb") as stream:
        if stream.read(len(ZIP_START)) == ZIP_START:  # before torch 1.6, its files were plain pickles
            with reading(path, "a torch file"):
                checksums.check_zip(stream)
        stream.seek(0)
        try:
            return torch.load(stream, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(
                f"cannot read {path}: it is damaged, or holds objects that are never loaded, such as NumPy arrays; "
                "save each array as torch.from_numpy(array), or save them all with np.savez"
            ) from error
        except Exception as error:  # torch.load raises whatever its unpickler trips over
            raise InputError(f"cannot read {path} as a torch file: {error}") from error
