"""SciPy and torch sparse arrays, as CSR arrays that are safe to index."""

from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.errors import InputError, InputTypeError


def is_sparse(value: object) -> bool:
    return arrays.is_sparse(value) or arrays.is_sparse_tensor(value)


def checked_csr(value: Any, name: str, users: int, items: int | None) -> Any:
    """A users x items array with sorted rows and without repeats, copied only if it has to be."""
    shape = tuple(value.shape)
    if len(shape) != 2 or shape != (users, shape[1] if items is None else items):
        wanted = f"{users:,} users" + ("" if items is None else f" and {items:,} items")
        raise InputError(f"{name} has shape {shape}, but there are {wanted}; it must be users x items")
    if arrays.is_tensor(value):
        value = _from_torch(value, name)
    _check_structure(value, name)
    matrix = value.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def _from_torch(tensor: Any, name: str) -> Any:
    """The parts are handed over as they are, since torch's own conversions trust them."""
    from scipy import sparse

    def host(part: Any) -> Any:
        array = arrays.to_host(arrays.view(part, name, host=True))
        return array.astype(np.float32) if array.dtype == np.float16 else array

    tensor = tensor.detach()
    layout = str(tensor.layout).removeprefix("torch.sparse_")
    if tensor.dense_dim() or layout not in {"coo", "csr", "csc"}:
        raise InputTypeError(f"{name} must be a sparse tensor of single values; pass {name}.to_dense().to_sparse()")
    try:
        if layout == "coo":
            return sparse.coo_array((host(tensor._values()), tuple(host(tensor._indices()))), tuple(tensor.shape))
        if layout == "csr":
            parts = tensor.values(), tensor.col_indices(), tensor.crow_indices()
            return sparse.csr_array(tuple(map(host, parts)), tuple(tensor.shape))
        parts = tensor.values(), tensor.row_indices(), tensor.ccol_indices()
        return sparse.csc_array(tuple(map(host, parts)), tuple(tensor.shape))
    except ValueError as error:
        raise InputError(f"{name} is a damaged sparse tensor: {error}") from error


def _check_structure(matrix: Any, name: str) -> None:
    """SciPy builds and loads sparse arrays without looking at their indices, and then trusts them."""
    rows, columns = matrix.shape
    if matrix.format == "coo":
        for indices, limit in zip(matrix.coords, matrix.shape, strict=True):
            _check_indices(indices, limit, matrix, name)
    elif matrix.format == "dia":
        _check_indices(matrix.offsets.astype(np.int64) + rows, rows + columns + 1, matrix, name)
    elif matrix.format in {"csr", "csc", "bsr"}:
        height, width = getattr(matrix, "blocksize", (1, 1))
        if not (height and width) or rows % height or columns % width:
            raise InputError(f"{name} is a damaged sparse array: its blocks do not divide its shape")
        lines, limit = (columns, rows) if matrix.format == "csc" else (rows // height, columns // width)
        starts = matrix.indptr
        stored = min(len(matrix.indices), len(matrix.data))
        if len(starts) != lines + 1 or starts[0] or starts[-1] > stored or (starts[1:] < starts[:-1]).any():
            raise InputError(f"{name} is a damaged sparse array: its indptr decreases, or does not fit its entries")
        _check_indices(matrix.indices[: starts[-1]], limit, matrix, name)


def _check_indices(indices: Any, limit: int, matrix: Any, name: str) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < limit:
        worst = indices.min() if indices.min() < 0 else indices.max()
        raise InputError(f"{name} has index {worst}, which is out of range for its shape {matrix.shape}")
