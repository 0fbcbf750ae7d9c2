"""What this machine gives to fastmetrics."""

import os
import platform
from importlib import metadata

from fastmetrics import __version__, topk
from fastmetrics.core.extras import MissingExtraError, NoGpuError, WrongKernelError
from fastmetrics.dispatch import BACKEND_VARIABLE, default_backend, default_threads


def info() -> dict[str, str | int]:
    """The backends, threads and vector instructions in use. This is ``fastmetrics info``.

    Returns
    -------
    dict
        Each fact by its name. It says why, if the cuda backend cannot run.

    Examples
    --------
    >>> fm.info()["default backend"]
    'auto'
    """
    import threadpoolctl

    from fastmetrics.backends import cuda
    from fastmetrics.backends.cpu.runtime import instruction_sets

    try:
        gpu = cuda.open_backend(None).device.name
        topk.from_scores([[0.0, 1.0]], [1], backend="cuda")  # compiles one kernel, and checks it
    except (MissingExtraError, NoGpuError, WrongKernelError) as error:
        gpu = f"unavailable. {error}"
    blas = (
        f"{each['internal_api']} {each['version']} {each.get('architecture', '')}"
        for each in threadpoolctl.threadpool_info()
    )
    return {
        "fastmetrics": __version__,
        "python": platform.python_version(),
        "default backend": default_backend() + (f" (from {BACKEND_VARIABLE})" if os.getenv(BACKEND_VARIABLE) else ""),
        "reference backend": f"NumPy {metadata.version('numpy')}",
        "cpu backend": f"Numba {metadata.version('numba')}",
        "cuda backend": gpu,
        "threads": default_threads(),
        "vector instructions": instruction_sets.describe(),
        "blas": next(blas, "unknown").strip(),
    }
