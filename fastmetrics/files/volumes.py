"""NIfTI volumes. Their axes may be stored in any order and direction, so a pair is brought to one orientation."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.extras import require
from fastmetrics.files import storage

SUFFIXES = ".nii", ".nii.gz"
MAX_VOXELS = 2**31
MOST_SHIFT = 0.05
"""Of a voxel, at any corner. Headers hold float32, and tools round them again."""
MOST_SCALING_ERROR = 0.02


def is_volume(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def read_volume(path: Path, like: Path) -> NDArray[Any]:
    """On the grid of the volume `like`, with the axes in reverse, which is the order in memory."""
    nibabel = require("nibabel", "nifti", "Reading NIfTI volumes")
    volume, grid = (_open(nibabel, each) for each in (path, like))
    with _reading(nibabel, path):
        turn = nibabel.orientations.ornt_transform(*(nibabel.io_orientation(each.affine) for each in (volume, grid)))
        values = np.asanyarray(volume.dataobj)
    values = values.reshape(_spatial(volume) + tuple(length for length in values.shape[3:] if length != 1))
    is_scaled = (volume.dataobj.slope, volume.dataobj.inter) != (1, 0)
    if is_scaled and np.abs(values - values.round()).max() <= MOST_SCALING_ERROR:
        values = values.round()  # labels that were saved from floats, through a scale
    affine = volume.affine @ nibabel.orientations.inv_ornt_aff(turn, _spatial(volume))
    values = nibabel.apply_orientation(values, turn)
    if values.shape[:3] != _spatial(grid):
        raise ValueError(f"in one orientation, {like} has the shape {_spatial(grid)} and {path} has {values.shape[:3]}")
    _require_one_grid(affine, grid, path, like)
    return np.ascontiguousarray(values.T)


def _open(nibabel: Any, path: Path) -> Any:
    with _reading(nibabel, path):
        volume = nibabel.load(path, mmap=False)
    if math.prod(volume.shape) > MAX_VOXELS:
        raise ValueError(f"{path} has the shape {volume.shape}, which is over {MAX_VOXELS:,} voxels")
    if volume.get_data_dtype().kind not in "biuf":
        raise ValueError(f"{path} holds {volume.get_data_dtype()}, but labels or scores are expected")
    return volume


def _spatial(volume: Any) -> tuple[int, ...]:
    return (*volume.shape, 1, 1)[:3]


def _require_one_grid(affine: NDArray[Any], grid: Any, path: Path, like: Path) -> None:
    corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*np.subtract(_spatial(grid), 1), 1]
    shift = np.linalg.norm(corners @ (affine - grid.affine).T, axis=1).max()
    if not shift <= MOST_SHIFT * np.linalg.norm(grid.affine[:3, :3], axis=0).min():
        raise ValueError(
            f"{like} and {path} lie differently in space: in one orientation, their voxels are up to {shift:.3g} mm "
            "apart. Resample one onto the other; or, if it was made on that grid, save it with that affine"
        )


@contextmanager
def _reading(nibabel: Any, path: Path) -> Iterator[None]:
    errors = nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError, nibabel.OrientationError
    with storage.reading(path, "a NIfTI volume", OSError, *errors):
        yield
