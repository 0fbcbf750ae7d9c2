"""Optional dependencies, imported on first use."""

import importlib
from typing import Any


class MissingExtraError(ImportError):
    """An optional dependency is absent; the message says which extra brings it."""


class NoGpuError(RuntimeError):
    """CuPy is installed, but has no GPU to run on."""


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or say that `purpose` needs the given extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        other = " (or 'cuda13', to match your CUDA version)" if extra == "cuda12" else ""
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra{other}: {error}. "
            f'In your clone of fastmetrics, run: pip install ".[{extra}]"'
        ) from error
