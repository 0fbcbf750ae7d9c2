"""The paths of a Re-ID set's images, and the labels in names as Market-1501, MSMT17 and others have them."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.identifiers import Identifiers
from fastmetrics.io.roles import Role

IMAGES = Role(
    "images", ("paths path img_paths img_path image_paths image_path", "filenames filename fnames files", "names")
)
_NAMES = (
    r"(-1|[0-9]{1,18})_[cC]([0-9]{1,18})(?![0-9])",  # Market-1501, DukeMTMC and VeRi: 0001_c1s1_000151_00
    r"([0-9]{4})_[0-9]{3}_([0-9]{2})_[0-9]{4}(?:morning|noon|afternoon)",  # MSMT17: 0007_000_01_0101noon_0001_0
    r"([0-9]{4})C([0-9])T[0-9]{4}F",  # MARS: 0002C1T0001F001
    r"([0-9]{3})_[0-9]{1,2}_c([0-9]{1,2})_",  # LTCC: 001_1_c4_015861
)
_LABELLED = re.compile(rf"(?:.*[/\\])?(?:{'|'.join(_NAMES)})[^/\\]*", re.DOTALL)


def misfit(paths: Identifiers) -> str | None:
    """The first path whose name has no id and camera."""
    return next((path for path in map(str, paths.tolist()) if not _LABELLED.fullmatch(path)), None)


def labels_in(paths: Identifiers) -> dict[str, Ints]:
    """The ids and the cams of paths without a `misfit`."""
    found: Any = map(_LABELLED.fullmatch, paths.tolist())
    ids, cams = np.array([[*filter(None, match.groups())] for match in found], str).reshape(-1, 2).astype(np.int64).T
    return {"ids": ids, "cams": cams}


def located(path: str, root: Path | None) -> Path:
    """Lists are made on Windows too."""
    found = (root or Path()) / path.replace("\\", "/")
    if not found.is_file():
        raise InputError(
            f"there is no image {found}", Fix("to name the folder that the paths start from", image_root=...)
        )
    return found
