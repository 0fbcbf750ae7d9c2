"""Binary codes. The squared distance between two rows of 0 and 1 is their Hamming distance."""

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.errors import Fix, InputError


def bits_of(codes: ArrayLike, name: str, packed: bool) -> NDArray[np.bool_]:
    """rows x bits, from 0 and 1, from -1 and 1, or from `packed` integers."""
    values = arrays.to_host(arrays.numbers(codes, name, axes="rows x width", host=True))
    if packed:
        if values.dtype.kind not in "iu":
            raise InputError(f"with `packed`, {name} must hold integers, such as uint8, not {values.dtype}")
        as_bytes = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).view(np.uint8)
        return np.unpackbits(as_bytes, axis=1).view(bool)
    if values.dtype == bool:
        return values
    bits = values == 1
    others = bits.size - np.count_nonzero(bits)
    if any(np.count_nonzero(values == other) == others for other in (-1, 0)):
        return bits
    found = np.unique(values)[:4].tolist()
    raise InputError(
        f"for the Hamming distance, {name} must hold 0 and 1, or -1 and 1, but it has {found}. For a network's "
        f"outputs, give {name} > 0",
        *([Fix("if each integer holds several bits", packed=True)] if values.dtype.kind in "iu" else []),
    )
