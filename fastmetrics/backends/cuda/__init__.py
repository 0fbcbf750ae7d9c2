"""CuPy, with the kernels in ``kernels/``. Host input streams through the device a tile at a time.

May import `screening`; the CPU backend, for the little that is done on the host; and the reference, for known answers.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from fastmetrics.backends.cuda import self_check
from fastmetrics.backends.cuda.cupy_device import number_for, open_device
from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.known_answers import CHECKS
from fastmetrics.backends.cuda.primitives import Primitives
from fastmetrics.core import gpu
from fastmetrics.core.extras import MissingExtraError, NoGpuError


class CudaBackend(Primitives):
    """A primitive passes its known-answer check before it meets a user's data."""

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        for name in CHECKS:
            setattr(self, name, partial(_checked, device, name, getattr(self, name)))


def _checked(device: Device, name: str, primitive: Callable[..., Any], *arguments: Any) -> Any:
    self_check.require(device, name, arguments)
    return primitive(*arguments)


def open_backend(main_input: object) -> Any:
    try:
        cupy = gpu.require_cupy()
        return _backend_on(cupy, number_for(cupy, main_input))
    except (MissingExtraError, MemoryError):
        raise
    except Exception as error:
        raise NoGpuError(
            f"The cuda backend found no usable GPU ({error}). It needs an NVIDIA driver, and the 'cuda12' or 'cuda13' "
            "extra to match it"
        ) from error


@cache
def _backend_on(cupy: Any, number: int) -> CudaBackend:
    return CudaBackend(open_device(cupy, number))
