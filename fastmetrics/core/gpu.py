"""Where torch and CuPy meet. Both are found through ``sys.modules``, unless the GPU backend is wanted."""

import importlib
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.core.extras import missing

LEAST_CUPY = (14, 1)
"""Earlier ones compile our kernels again in every process."""


def require_cupy() -> Any:
    """CuPy, or an error with the extra that goes with torch's own CUDA: the two versions' libraries conflict."""
    try:
        cupy = importlib.import_module("cupy")
        if tuple(int(part) for part in cupy.__version__.split(".")[:2]) < LEAST_CUPY:
            raise ImportError(f"CuPy {cupy.__version__} is too old")
    except ImportError as error:
        of_torch = getattr(getattr(sys.modules.get("torch"), "version", None), "cuda", None) or ""
        if (major := of_torch.partition(".")[0]) in {"12", "13"}:
            extra, choice = f"cuda{major}", f", since torch is built for CUDA {of_torch}"
        else:
            extra, choice = "cuda12", " (or 'cuda13', to match your CUDA version)"
        raise missing(extra, "The cuda backend", str(error), choice) from error
    return cupy


def torch_in_use() -> Any:
    """``torch.cuda`` if the program has used it, else None."""
    torch = sys.modules.get("torch")
    return torch.cuda if torch is not None and torch.cuda.is_initialized() else None


def selected(number: int) -> AbstractContextManager[Any]:
    """Make a GPU the current one for a while.

    On leaving, CuPy selects the earlier GPU even if nothing has used it, which makes a context of some hundred
    megabytes there. torch does not, and the two share the choice.
    """
    if torch_cuda := torch_in_use():
        return torch_cuda.device(number)
    cuda = sys.modules["cupy"].cuda
    return nullcontext() if cuda.runtime.getDevice() == number else cuda.Device(number)


@dataclass(frozen=True)
class Distant:
    """A CUDA tensor that a backend on the host reads a tile at a time. Cutting it copies nothing over."""

    tensor: Any
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return self.tensor.ndim

    @property
    def size(self) -> int:
        return self.tensor.numel()

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, key: Any) -> "Distant":
        parts = key if isinstance(key, tuple) else (key,)
        writable = tuple(part.astype(np.int64) if isinstance(part, np.ndarray) else part for part in parts)
        return Distant(self.tensor[writable], self.dtype)

    def reshape(self, *shape: Any) -> "Distant":
        return Distant(self.tensor.reshape(*shape), self.dtype)

    def transpose(self, *axes: Any) -> "Distant":
        return Distant(self.tensor.permute(*axes), self.dtype)

    def view(self, dtype: DTypeLike) -> "Distant":
        return Distant(self.tensor, np.dtype(dtype))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.tensor.cpu().numpy().view(self.dtype), dtype)
