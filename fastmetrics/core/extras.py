"""Optional dependencies, imported on first use."""

import importlib
from typing import Any


class MissingExtraError(ImportError):
    """An optional dependency is absent; the message says which extra brings it."""


class NoGpuError(RuntimeError):
    """CuPy is installed, but has no GPU to run on."""


class WrongKernelError(RuntimeError):
    """A CUDA kernel gave a wrong answer, or none, to a known question on this GPU."""


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say that `purpose` needs the given extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing(extra, purpose, str(error)) from error


def missing(extra: str, purpose: str, cause: str, choice: str = "") -> MissingExtraError:
    return MissingExtraError(
        f"{purpose} needs the '{extra}' extra{choice}: {cause}. "
        f'In your clone of fastmetrics, run: pip install ".[{extra}]"'
    )
