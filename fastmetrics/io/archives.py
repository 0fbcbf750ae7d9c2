"""Images inside one file, read where they lie: a ``.zip`` of image files, or an array in an ``.npz``."""

import functools
import io
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import InputError
from fastmetrics.core.messages import counted
from fastmetrics.io import images, storage
from fastmetrics.io.roles import report
from fastmetrics.primitives.run import spans

MAX_UNPACKED_BYTES = 2**41
MAX_IMAGE_BYTES = 2**28
CHUNK_BYTES = 2**22


class ZippedImages:
    """As `images.list_files` would find them once unpacked, and in that order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reading():
            self._archive = zipfile.ZipFile(path)  # it closes when it is dropped
        files = [entry for entry in self._archive.infolist() if not entry.is_dir()]
        found = {entry: name.parts for entry in files if _is_image(name := PurePosixPath(entry.filename))}
        self._entries = sorted(found, key=found.__getitem__)
        if not found:
            raise InputError(f"the archive {path} has no images ({' '.join(sorted(images.IMAGE_SUFFIXES))})")
        sizes = [entry.file_size for entry in found]  # zipfile never unpacks more than these
        _require_within_limits(path, max(sizes), sum(sizes))
        others = len(files) - len(found)
        report(path, counted(len(found), "image"), f"unused: {counted(others, 'other file')}" if others else "")

    def __len__(self) -> int:
        return len(self._entries)

    def readers(self, share: slice) -> Iterator[Callable[[], images.Rgb]]:
        """They may be called on several threads."""
        return (functools.partial(self._read, entry) for entry in self._entries[share])

    def _read(self, entry: zipfile.ZipInfo) -> images.Rgb:
        with self._reading():
            content = self._archive.read(entry)
        return images.read_rgb(io.BytesIO(content), f"{entry.filename} in {self._path}")

    def _reading(self) -> Any:
        return storage.reading(self._path, "a zip archive")


class PackedArray:
    """One array of an ``.npz`` file, of which only the header has been read."""

    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._member = f"{name}.npy"
        with (
            storage.reading(path, "NumPy arrays", KeyError),
            zipfile.ZipFile(path) as archive,
            archive.open(self._member) as stream,
        ):
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            )
            self.shape, self._is_fortran, self.dtype = read_header(stream)
            self._start = stream.tell()
        if self.dtype.kind not in "biuf" or not self.shape:
            raise InputError(f"{name} in {path} must be an array of numbers, not {self.dtype} of shape {self.shape}")
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        _require_within_limits(path, self._row_bytes, self._row_bytes * len(self))

    def __len__(self) -> int:
        return self.shape[0]

    def batches(self, share: slice) -> Iterator[NDArray[Any]]:
        if self._is_fortran:
            raise InputError(
                f"{self._path} is in Fortran order, so it cannot be read in parts; save np.ascontiguousarray(array)"
            )
        with storage.reading(self._path), zipfile.ZipFile(self._path) as archive, archive.open(self._member) as stream:
            stream.seek(self._start + share.start * self._row_bytes)
            for rows in spans(share.stop, CHUNK_BYTES // max(self._row_bytes, 1), share.start):
                count = rows.stop - rows.start
                yield np.frombuffer(stream.read(count * self._row_bytes), self.dtype).reshape(count, *self.shape[1:])


def _is_image(name: PurePosixPath) -> bool:
    return name.suffix.lower() in images.IMAGE_SUFFIXES and not any(map(images.is_hidden, name.parts))


def _require_within_limits(path: Path, largest: int, whole: int) -> None:
    if largest > MAX_IMAGE_BYTES or whole > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {whole:,} bytes, and to {largest:,} for one image; the limits are "
            f"{MAX_UNPACKED_BYTES // 2**40} TiB and {MAX_IMAGE_BYTES // 2**20} MiB"
        )
