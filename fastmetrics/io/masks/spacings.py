"""The size of a NIfTI volume's voxels. A header states it twice: as numbers of its own, and within the affine."""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.extras import require
from fastmetrics.core.messages import note

MOST_DIFFERENCE = 1e-3
UNITS = {1: "m", 2: "mm", 3: "micron"}
BY_HAND = Fix("to give it yourself", spacing=...)


class Spacing(NamedTuple):
    steps: list[float]
    """Along the three axes of the file."""
    unit: str | None


def of_pair(target: Path, pred: Path, as_stored: bool) -> Spacing:
    """The target's, for two volumes that have been read. Unless `as_stored`, their affines are known to agree."""
    ours, theirs = _of(target, checked=True), _of(pred, checked=not as_stored)
    if len({ours.unit, theirs.unit} - {None}) > 1 and not as_stored:
        raise InputError(f"one spacing is in {ours.unit}, and the other in {theirs.unit}", BY_HAND)
    if as_stored and not np.allclose(ours.steps, theirs.steps, MOST_DIFFERENCE, 0):
        note(f"{pred} has the spacing {_shown(theirs.steps)}; that of its target, {_shown(ours.steps)}, is used")
    return ours


def _of(path: Path, checked: bool) -> Spacing:
    volume = require("nibabel", "nifti", "Reading NIfTI volumes").load(path)
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        header = volume.header_class.from_fileobj(stream, check=False)  # the check would turn a 0 into 1
    is_used = np.array((*volume.shape, 1, 1)[:3]) > 1
    steps = np.where(is_used, np.abs(header["pixdim"][1:4]), 1).astype(np.float64)
    of_affine = np.where(is_used, np.linalg.norm(volume.affine[:3, :3], axis=0), 1)
    if checked and not (steps > 0).all():
        raise InputError(f"{path} has the spacing {_shown(steps.tolist())}, but it must be above 0", BY_HAND)
    if checked and not np.allclose(steps, of_affine, MOST_DIFFERENCE, 0):
        raise InputError(
            f"{path} has the spacing {_shown(steps.tolist())}, but its affine has {_shown(of_affine.tolist())}", BY_HAND
        )
    return Spacing(steps.tolist(), UNITS.get(int(header["xyzt_units"]) % 8))


def _shown(steps: list[float]) -> str:
    return " x ".join(f"{step:g}" for step in steps)
