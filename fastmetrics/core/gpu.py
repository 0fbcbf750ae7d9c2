"""Where torch and CuPy meet. Both are found through ``sys.modules``, unless the GPU backend is wanted.

Work on a GPU happens only in a `Session`, which has made that GPU and its stream the current ones. `arrays.view` and
`arrays.joined` give a device array only inside the session of its own GPU. Anywhere else, they bring it to the host.
"""

import importlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastmetrics.core.extras import missing

LEAST_CUPY = (14, 1)
"""Earlier ones compile our kernels again in every process."""


class Session(Protocol):
    """One call's stay on one GPU."""

    number: int

    def adopt(self, tensor: Any) -> Any:
        """A tensor of this GPU as a CuPy array."""

    def lasting(self) -> AbstractContextManager[Any]:
        """See `lasting`."""

    def free_bytes(self, wanted: int) -> int:
        """How many of the `wanted` bytes the GPU could give when this was first asked."""


SESSION: ContextVar[Session | None] = ContextVar("session", default=None)
"""The one that is open in this thread."""


def number_of(array: Any) -> int:
    """The GPU of a CuPy array or a CUDA tensor."""
    device = array.device
    return device.id if hasattr(device, "id") else device.index


def session_of(array: Any) -> Session | None:
    """The open session, if it is on the GPU of this CuPy array or CUDA tensor."""
    session = SESSION.get()
    return session if session is not None and session.number == number_of(array) else None


@contextmanager
def on_host() -> Iterator[None]:
    """Hides the open session from a backend that cannot take its arrays."""
    token = SESSION.set(None)
    try:
        yield
    finally:
        SESSION.reset(token)


def lasting() -> AbstractContextManager[Any]:
    """Surrounds the making of arrays that outlive the call, and so must not hold on to a block of its scratch."""
    session = SESSION.get()
    return nullcontext() if session is None else session.lasting()


def read(array: Any) -> NDArray[Any]:
    """A CuPy array on the host. It is read on its own GPU, after the work on that GPU's current stream."""
    if session_of(array):
        return array.get()
    with selected(array.device.id):
        stream = sys.modules["cupy"].cuda.get_current_stream()
        try:
            return array.get()
        finally:
            stream.use()  # reading a strided array enters the stream, and leaving it undoes the caller's use()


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
