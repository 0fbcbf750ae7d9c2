"""Re-ID embeddings, distances and labels."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fastmetrics import storage
from fastmetrics.files.tables import read_lines

Arrays = dict[str, NDArray[Any]]
MAT_KEYS = {"f": "features", "label": "ids", "cam": "cams"}


def read_side(path: Path, ids: Path | None, cams: Path | None, flag: str) -> Arrays:
    """``features``, ``ids`` and perhaps ``cams``: from an ``.npz``, or an ``.npy`` and the files given by `flag`."""
    if path.suffix.lower() == ".npz":
        side = storage.read_archive(path, ["features"] if ids else ["features", "ids"], ["cams"])
    elif ids is None:
        raise ValueError(f"{path} holds no ids; give them with {flag}, or use an .npz with features and ids")
    else:
        side = {"features": storage.read_array(path)}
    return side | read_labels({"ids": ids, "cams": cams})


def read_distances(path: Path, label_files: dict[str, Path | None]) -> Arrays:
    """``distances`` and the labels, which are named as `fm.reid.from_distances` names them."""
    if path.suffix.lower() == ".npz":
        found = storage.read_archive(path, ["distances"], label_files)
    else:
        found = {"distances": storage.read_array(path)}
    found |= read_labels(label_files)
    if not {"query_ids", "gallery_ids"} <= found.keys():
        raise ValueError(
            f"{path} does not hold query_ids and gallery_ids; give them with --query-ids and --gallery-ids"
        )
    return found


def read_mat(path: Path) -> tuple[Arrays, Arrays]:
    """The query and gallery sides of the layout that Market-1501 baselines save."""
    from scipy.io import matlab

    names = [f"{side}_{key}" for side in ("query", "gallery") for key in MAT_KEYS]
    with storage.reading(
        path, "a MATLAB file up to version 7", matlab.MatReadError, NotImplementedError, IndexError, TypeError, OSError
    ):
        found = matlab.loadmat(path, variable_names=names, appendmat=False)
    if missing := [name for name in names if name not in found and not name.endswith("cam")]:
        raise ValueError(f"{path} has no {' or '.join(missing)}")
    query, gallery = (
        {name: found[f"{side}_{key}"] for key, name in MAT_KEYS.items() if f"{side}_{key}" in found}
        for side in ("query", "gallery")
    )
    return query, gallery


def read_labels(files: dict[str, Path | None]) -> dict[str, Any]:
    """Each file that is given: an ``.npy`` array, or text with one label a line."""
    return {
        name: storage.read_array(path) if path.suffix.lower() == ".npy" else [line for _, line in read_lines(path)]
        for name, path in files.items()
        if path is not None
    }
