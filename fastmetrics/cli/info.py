"""``fastmetrics info``."""

import os
import platform
from importlib import metadata

import threadpoolctl

import fastmetrics
from fastmetrics.cli import launch, options, output
from fastmetrics.core.extras import MissingExtraError, NoGpuError, WrongKernelError
from fastmetrics.dispatch import BACKEND_VARIABLE, default_backend, default_threads


def command(as_json: options.Json = False) -> None:
    """The backends, threads and vector instructions in use.

    \b
    Example:
      fastmetrics info
    """
    from fastmetrics.backends import cuda
    from fastmetrics.backends.cpu.runtime import instruction_sets

    launch.leave_to_main()
    try:
        gpu = cuda.open_backend(None).device.name
        fastmetrics.topk.from_scores([[0.0, 1.0]], [1], backend="cuda")  # compiles one kernel, and checks it
    except (MissingExtraError, NoGpuError, WrongKernelError) as error:
        gpu = f"unavailable. {error}"
    blas = (
        f"{each['internal_api']} {each['version']} {each.get('architecture', '')}"
        for each in threadpoolctl.threadpool_info()
    )
    facts = {
        "fastmetrics": fastmetrics.__version__,
        "python": platform.python_version(),
        "default backend": default_backend() + (f" (from {BACKEND_VARIABLE})" if os.getenv(BACKEND_VARIABLE) else ""),
        "reference backend": f"NumPy {metadata.version('numpy')}",
        "cpu backend": f"Numba {metadata.version('numba')}",
        "cuda backend": gpu,
        "threads": default_threads(),
        "vector instructions": instruction_sets.describe(),
        "blas": next(blas, "unknown").strip(),
    }
    if as_json:
        output.print_json(facts)
    else:
        print("\n".join(f"{name:<21}{value}" for name, value in facts.items()))
