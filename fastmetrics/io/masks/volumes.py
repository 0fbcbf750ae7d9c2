"""NIfTI volumes. Their axes may be stored in any order and direction, so a pair is brought to one orientation."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.extras import require
from fastmetrics.io import checksums, storage
from fastmetrics.io.masks.decoding import rounded_within

SUFFIXES = ".nii", ".nii.gz"
MAX_VOXELS = 2**31
PART_BYTES = 2**18
MOST_SHIFT = 0.05
"""Of a voxel, at any corner. Headers hold float32, and tools round them again."""
AS_STORED = Fix("if both are on one grid and only a header is wrong", as_stored=True)


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read_volume(path: Path, like: Path, *, as_stored: bool = False, has_labels: bool = True) -> NDArray[Any]:
    """On the grid of the volume `like`, with the axes in reverse, which is the order in memory.

    `as_stored` passes over both affines.
    """
    nibabel = require("nibabel", "nifti", "Reading NIfTI volumes")
    volume, grid = (_open(nibabel, each) for each in (path, like))
    with _reading(nibabel, path), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        stored = volume.dataobj
        scale = np.asarray(stored.slope), np.asarray(stored.inter)
        values = nibabel.volumeutils.apply_read_scaling(_unscaled(stream, stored), *scale)
        checksums.read_to_end(stream)
    values = values.reshape(_spatial(volume) + tuple(length for length in values.shape[3:] if length != 1))
    if has_labels and values.ndim == 3 and volume.get_data_dtype().kind in "iu" and abs(stored.slope) < 1:
        values = rounded_within(values, abs(stored.slope) / 2)  # labels that were saved from floats, through a scale
    if not as_stored:
        values = _on_grid(nibabel, values, volume, grid, path, like)
    elif values.shape[:3] != _spatial(grid):
        raise InputError(f"as stored, {like} has the shape {_spatial(grid)} and {path} has {values.shape[:3]}")
    return np.ascontiguousarray(values.T)


def _unscaled(stream: Any, stored: Any) -> NDArray[Any]:
    """nibabel asks gzip for all bytes at once, which takes three times as long as parts that fit in the cache."""
    content = np.empty(math.prod(stored.shape) * stored.dtype.itemsize, np.uint8)
    stream.seek(stored.offset)
    for start in range(0, len(content), PART_BYTES):
        part = content[start : start + PART_BYTES]
        if stream.readinto(part) < len(part):
            raise OSError("it is damaged: its end is missing")
    return content.view(stored.dtype).reshape(stored.shape, order="F")


def _on_grid(nibabel: Any, values: NDArray[Any], volume: Any, grid: Any, path: Path, like: Path) -> NDArray[Any]:
    with _reading(nibabel, path):
        turn = nibabel.orientations.ornt_transform(*(nibabel.io_orientation(each.affine) for each in (volume, grid)))
    affine = volume.affine @ nibabel.orientations.inv_ornt_aff(turn, _spatial(volume))
    values = nibabel.apply_orientation(values, turn)
    fixes = [AS_STORED] if _spatial(volume) == _spatial(grid) else []
    if values.shape[:3] != _spatial(grid):
        raise InputError(
            f"in one orientation, {like} has the shape {_spatial(grid)} and {path} has {values.shape[:3]}", *fixes
        )
    corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*np.subtract(_spatial(grid), 1), 1]
    shift = np.linalg.norm(corners @ (affine - grid.affine).T, axis=1).max()
    if not shift <= MOST_SHIFT * np.linalg.norm(grid.affine[:3, :3], axis=0).min():
        raise InputError(
            f"{like} and {path} lie differently in space: in one orientation, their voxels are up to {shift:.3g} mm "
            f"apart. Resample one onto the other",
            *fixes,
        )
    return values


def _open(nibabel: Any, path: Path) -> Any:
    with _reading(nibabel, path):
        volume = nibabel.load(path, mmap=False)
    if math.prod(volume.shape) > MAX_VOXELS:
        raise InputError(f"{path} has the shape {volume.shape}, which is over {MAX_VOXELS:,} voxels")
    if volume.get_data_dtype().kind not in "biuf":
        raise InputError(f"{path} holds {volume.get_data_dtype()}, but labels or scores are expected")
    return volume


def _spatial(volume: Any) -> tuple[int, ...]:
    return (*volume.shape, 1, 1)[:3]


@contextmanager
def _reading(nibabel: Any, path: Path) -> Iterator[None]:
    errors = nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError, nibabel.OrientationError
    with storage.reading(path, "a NIfTI volume", OSError, *errors):
        yield
