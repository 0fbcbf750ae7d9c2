"""The `Backend` protocol, and the one place that picks a backend."""

import functools
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, Literal, Protocol, TypedDict, Unpack

from fastmetrics.core import arrays, checks, gpu
from fastmetrics.core.extras import MissingExtraError
from fastmetrics.core.progress import progress_bar
from fastmetrics.primitives.balls import BallCounting
from fastmetrics.primitives.binning import Binning
from fastmetrics.primitives.candidates import Candidates
from fastmetrics.primitives.kernel_sums import KernelSums
from fastmetrics.primitives.labels import LabelRanks
from fastmetrics.primitives.matching import Matching
from fastmetrics.primitives.moments import Moments
from fastmetrics.primitives.neighbourhoods import Neighbourhoods
from fastmetrics.primitives.ordering import Ordering
from fastmetrics.primitives.ranking import Ranking
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.sifting import Sifting

BackendName = Literal["auto", "reference", "cpu", "cuda"]
MAX_THREADS = 4096


class Backend(
    Ranking,
    Matching,
    LabelRanks,
    Sifting,
    Neighbourhoods,
    Candidates,
    Binning,
    Ordering,
    Moments,
    BallCounting,
    KernelSums,
    Protocol,
):
    """Primitives, not metrics: each formula exists once, above this layer."""

    ON_HOST: bool
    """Whether the primitives need their input in host memory."""

    def session(self) -> AbstractContextManager[Any]:
        """Surrounds the primitives of one call: a GPU backend selects its device, its stream and its scratch."""

    def lasting(self) -> AbstractContextManager[Any]:
        """Surrounds the making of arrays that outlive the call, and so must not hold on to a block of its scratch."""


class Execution(TypedDict, total=False):
    """The keywords that every metric takes. None of them changes a count or a rank."""

    backend: BackendName | Backend
    """``"auto"``, the default, follows the device of the main input."""
    threads: int | None
    """The default is ``OMP_NUM_THREADS``, else the cores that this process may use."""
    memory_limit: int | None
    """Bytes of scratch."""
    progress: bool
    """Show a bar on standard error."""


def choose_backend(backend: BackendName | Backend, main_input: object) -> Backend:
    """The backend asked for. A named one is never swapped for another."""
    if hasattr(backend, "ON_HOST"):
        return backend  # type: ignore[return-value]
    if backend == "reference":
        from fastmetrics.backends import reference

        return reference
    if backend == "cuda" or (backend == "auto" and arrays.on_gpu(main_input) and _has_cupy()):
        from fastmetrics.backends import cuda

        return cuda.open_backend(main_input)
    return _cpu()


@functools.cache  # so that it is said once
def _has_cupy() -> bool:
    try:
        gpu.require_cupy()
    except MissingExtraError as error:
        warnings.warn(f"fastmetrics is evaluating GPU input on the CPU, with the same results. {error}", stacklevel=4)
        return False
    return True


def release_gpu_memory() -> None:
    """Give back the scratch that the cuda backend keeps between calls, on every GPU. Accumulators lose nothing."""
    if pools := sys.modules.get("fastmetrics.backends.cuda.pools"):
        pools.release()


@functools.cache  # keeps an import statement out of every small update
def _cpu() -> Backend:
    from fastmetrics.backends import cpu

    return cpu


def needs_host(main_input: object, execution: Execution) -> bool:
    """Whether GPU input must come over to the host, for code that looks at it before `start`."""
    check_execution(execution)
    return choose_backend(execution.get("backend", "auto"), main_input).ON_HOST


def key_of(backend: Backend) -> str:
    """For what is remembered between calls. Each backend works out its own, so that they stay independent."""
    return getattr(backend, "__name__", type(backend).__name__)


def default_threads() -> int:
    """``OMP_NUM_THREADS``, else the cores that this process may use, shared with the other ranks of a ``torchrun``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_count_in("OMP_NUM_THREADS") or max(1, cores // (_count_in("LOCAL_WORLD_SIZE") or 1)), MAX_THREADS)


def _count_in(variable: str) -> int:
    outermost = os.environ.get(variable, "").split(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else 0


def check_execution(execution: Execution) -> None:
    if not execution:
        return
    if unknown := execution.keys() - Execution.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not hasattr(backend := execution.get("backend", "auto"), "ON_HOST"):
        checks.choice(backend, "backend", BackendName)
    if (threads := execution.get("threads")) is not None:
        checks.integer(threads, "threads", least=1, most=MAX_THREADS)
    if (limit := execution.get("memory_limit")) is not None:
        checks.integer(limit, "memory_limit (in bytes)", least=1)


def start(
    label: str, main_input: object, **execution: Unpack[Execution]
) -> AbstractContextManager[tuple[Backend, Run]]:
    """Check the `Execution` keywords of one call, and give its backend and its `Run`."""
    check_execution(execution)
    backend = choose_backend(execution.get("backend", "auto"), main_input)
    threads = int(execution.get("threads") or default_threads())
    limit = execution.get("memory_limit")
    run = Run(threads, limit and int(limit))
    if backend.ON_HOST and not execution.get("progress"):
        return nullcontext((backend, run))
    return _in_session(label, backend, run, execution.get("progress", False))


@contextmanager
def _in_session(label: str, backend: Backend, run: Run, progress: bool) -> Iterator[tuple[Backend, Run]]:
    with progress_bar(label, progress) as advance, backend.session():
        yield backend, replace(run, advance=advance)
