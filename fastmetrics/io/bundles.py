"""Files of named arrays: ``.npz``, torch's, safetensors and MATLAB's. No code is ever run from one."""

import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.arrays import Array, BFloat16
from fastmetrics.core.errors import InputError
from fastmetrics.core.extras import require
from fastmetrics.core.identifiers import unbatched
from fastmetrics.io import storage
from fastmetrics.io.roles import Reading, fitting_axes, report

Loaders: TypeAlias = dict[str, Callable[[], Array]]
UNNAMED = "(unnamed)"
_MOST_BYTES_A_LABEL = 1024

_SAFETENSORS_TYPES = {
    "BOOL": "?",
    "BF16": "<u2",
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
}


class Bundle:
    """Each array is loaded when it is first asked for."""

    noun = "array"

    def __init__(self, source: str, loaders: Loaders, sizes: Mapping[str, int]) -> None:
        """`sizes` has the bytes of the arrays for which the file tells them."""
        self._sizes = sizes
        self.source = source
        self.names = list(loaders)
        self._loaders = [functools.cache(load) for load in loaders.values()]

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        """An ``.npy`` file, and a torch file of one tensor, have one array without a name."""
        suffix = path.suffix.lower()
        sizes = storage.archive_sizes(path) if suffix == ".npz" else {}
        return cls(str(path), _OPENERS.get(suffix, _open_npy)(path), sizes)

    def __getitem__(self, field: int) -> Array:
        return self._loaders[field]()

    def peek(self, field: int, labels: int | None = None) -> Array | None:
        """An array that may never be used. None if it cannot be loaded, or is too large to be that many `labels`."""
        if labels is not None and self._sizes.get(self.names[field], 0) > _MOST_BYTES_A_LABEL * (labels + 1):
            return None
        try:
            return self[field]
        except (TypeError, ValueError):
            return None

    def is_numeric(self, field: int) -> bool:
        array = self.peek(field)
        return array is not None and array.dtype.kind in "biuf"

    def alike(self, first: int, second: int, as_labels: bool) -> bool:
        one, other = (np.asarray(self[field]).ravel() for field in (first, second))
        if not as_labels or one.shape != other.shape:
            return np.array_equal(one, other)
        pairs = set(zip(one.tolist(), other.tolist(), strict=True))
        return len(pairs) == len(set(one.tolist())) == len(set(other.tolist()))


def bundle_of(reading: Reading) -> Bundle:
    assert isinstance(reading.fields, Bundle)
    return reading.fields


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def read_only_array(path: Path) -> Array:
    """A file that holds one array, under any name."""
    bundle = Bundle.open(path)
    if len(bundle.names) != 1:
        raise InputError(f"one array is needed from {path}, but it has: {', '.join(bundle.names) or 'none'}")
    report(path, f"an array of {described(bundle[0])}")
    return bundle[0]


def with_rows(array: Array, rows: int, name: str) -> Array:
    """A matrix that has `rows` rows. MATLAB's habit of a column for each sample shows in the lengths of its axes."""
    if array.ndim > 2 and all(length == 1 for length in array.shape[2:]):
        array = array.reshape(array.shape[:2])
    if array.ndim == 2 and fitting_axes(array.shape, [rows]) == [1]:
        report(name, f"transposed, since only their columns are as many as the {rows:,} labels")
        return array.transpose()
    return array


def described(array: Array) -> str:
    return f"{' x '.join(f'{length:,}' for length in array.shape) or '1'} {array.dtype.name}"


def _open_npy(path: Path) -> Loaders:
    return {UNNAMED: lambda: storage.read_array(path)}


def _open_npz(path: Path) -> Loaders:
    def load(name: str) -> Array:
        return storage.read_archive(path, [name])[name]

    return {name: functools.partial(load, name) for name in storage.archive_sizes(path)}


def _open_safetensors(path: Path) -> Loaders:
    safetensors = require("safetensors", "arrays", "Reading safetensors")
    with storage.reading(path, "safetensors", safetensors.SafetensorError):
        stored = dict(safetensors.deserialize(path.read_bytes()))

    def load(name: str) -> Array:
        entry = stored[name]
        if entry["dtype"] not in _SAFETENSORS_TYPES:
            raise InputError(f"{name} in {path} has the type {entry['dtype']}; save it with 16 bits or more")
        array = np.frombuffer(entry["data"], _SAFETENSORS_TYPES[entry["dtype"]]).reshape(entry["shape"])
        return BFloat16(array) if entry["dtype"] == "BF16" else array

    return {name: functools.partial(load, name) for name in sorted(stored)}


def _open_torch(path: Path) -> Loaders:
    named = dict(_flattened(storage.read_torch(path), path))
    return {name: functools.partial(_joined, value, f"{name} in {path}") for name, value in named.items()}


def _flattened(stored: Any, path: Path, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested dicts get joined names, and a list of dicts is a list of batches."""
    if isinstance(stored, list | tuple) and stored and all(isinstance(batch, Mapping) for batch in stored):
        if any(batch.keys() != stored[0].keys() for batch in stored):
            raise InputError(f"the batches in {path} have different keys")
        stored = {name: [batch[name] for batch in stored] for name in stored[0]}
    if not isinstance(stored, Mapping):
        yield prefix or UNNAMED, stored
        return
    for name, value in stored.items():
        yield from _flattened(value, path, f"{prefix}_{name}" if prefix else str(name))


def _joined(value: Any, name: str) -> Array:
    """A tensor, a list, or a list of batches. Tensors of floats with one axis each are rows, not batches."""
    if not isinstance(value, list | tuple) or not value or not arrays.is_tensor(value[0]):
        if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple):
            if any(map(arrays.is_tensor, value[0])):
                raise InputError(f"{name} is a list of tuples, whose parts have no names; save each batch as a dict")
            value = value if any(isinstance(each, float) for each in value[0]) else unbatched(value)
        return arrays.view(value, name, host=True)
    shapes = {getattr(part, "shape", None) for part in value}
    if None in shapes or len({shape[1:] for shape in shapes if shape is not None}) > 1:
        raise InputError(f"{name} is a list of tensors that are not batches of one array; save them in a dict, by name")
    are_rows = value[0].ndim == 1 and value[0].is_floating_point() and len(shapes) == 1
    if value[0].ndim == 0 or are_rows:
        return arrays.view(value, name, host=True)
    return np.concatenate([arrays.to_host(arrays.view(batch, name, host=True)) for batch in value])


def _open_mat(path: Path) -> Loaders:
    from scipy.io import matlab

    def guarded(read: Callable[..., Any], *arguments: Any) -> Any:
        with storage.reading(path, "a MATLAB file", matlab.MatReadError, LookupError, TypeError, OSError):
            return read(*arguments)

    def load(name: str) -> Array:
        array = matlab.loadmat(path, variable_names=[name], appendmat=False)[name]
        if array.dtype.kind == "O":  # a cell array, of which each cell is an array
            return np.array([np.asarray(cell).item() for cell in array.ravel()])
        return np.strings.rstrip(array) if array.dtype.kind == "U" else array  # MATLAB pads rows of text

    path.stat()  # SciPy would hide that the file is missing
    if guarded(lambda: matlab.matfile_version(path, appendmat=False))[0] < 2:
        names = [name for name, _, _ in guarded(lambda: matlab.whosmat(path, appendmat=False))]
        return {name: functools.partial(guarded, load, name) for name in names}
    h5py = require("h5py", "arrays", "Reading a MATLAB file of version 7.3")
    with guarded(h5py.File, path) as file:
        names = [name for name in file if not name.startswith("#")]
    return {name: functools.partial(guarded, _load_hdf5, h5py, path, name) for name in names}


def _load_hdf5(h5py: Any, path: Path, name: str) -> Array:
    """MATLAB stores its axes in reverse, text as UTF-16, and a cell array as references."""

    def values(stored: Any) -> Array:
        if not isinstance(stored, h5py.Dataset) or stored.external or stored.is_virtual:
            raise InputError(f"{name} is not a plain array")
        if stored.attrs.get("MATLAB_empty", 0):
            return np.zeros(0)
        array = np.asarray(stored).T
        if stored.attrs.get("MATLAB_class") in {b"char", "char"}:
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in array])
        return array

    with h5py.File(path) as file:
        if not isinstance(file.get(name, getlink=True), h5py.HardLink):
            raise InputError(f"{name} is a link to other data")
        array = values(file[name])
        return np.array([values(file[cell]).item() for cell in array.ravel()]) if array.dtype.kind == "O" else array


_OPENERS = {
    ".npy": _open_npy,
    ".npz": _open_npz,
    ".safetensors": _open_safetensors,
    ".pt": _open_torch,
    ".pth": _open_torch,
    ".mat": _open_mat,
}
