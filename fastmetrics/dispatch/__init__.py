"""The `Backend` protocol, and `call`: the one way to a backend, to a GPU's session, and back to the CPU."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Annotated, Any, Literal, Protocol, TypedDict, TypeVar

from fastmetrics.core import arrays, checks, gpu
from fastmetrics.core.options import Option
from fastmetrics.core.progress import progress_bar
from fastmetrics.core.team import ALONE, SharedError, StartAgain, Team
from fastmetrics.dispatch import fallback
from fastmetrics.primitives.balls import BallCounting
from fastmetrics.primitives.binning import Binning
from fastmetrics.primitives.candidates import Candidates
from fastmetrics.primitives.hamming import Hamming
from fastmetrics.primitives.kernel_sums import KernelSums
from fastmetrics.primitives.labels import LabelRanks
from fastmetrics.primitives.matching import Matching
from fastmetrics.primitives.moments import Moments
from fastmetrics.primitives.neighbourhoods import Neighbourhoods
from fastmetrics.primitives.ordering import HostOrdering, Ordering
from fastmetrics.primitives.probabilities import Probabilities
from fastmetrics.primitives.ranking import Ranking
from fastmetrics.primitives.run import Run
from fastmetrics.primitives.shapes import Shapes
from fastmetrics.primitives.sifting import Sifting

BackendName = Literal["auto", "reference", "cpu", "cuda"]
BACKEND_VARIABLE = "FASTMETRICS_BACKEND"
KERNELS = "fastmetrics.backends.cpu"
MAX_THREADS = 4096

Outcome = TypeVar("Outcome")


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
    """Whether the primitives need their input in host memory. If not, ``session(main_input)`` opens a `gpu.Session`."""


class HostBackend(Backend, Hamming, HostOrdering, Probabilities, Shapes, Protocol):
    """With the primitives to which a GPU has nothing to give."""


class Execution(TypedDict, total=False):
    """The keywords that every metric takes. None of them changes a count or a rank."""

    backend: Annotated[
        BackendName | Backend | None,
        Option(
            None,
            "Where to compute. auto follows the device of the input. Default: FASTMETRICS_BACKEND, else auto.",
            is_execution=True,
        ),
    ]
    threads: Annotated[
        int | None, Option(None, "Number of threads. Default: OMP_NUM_THREADS, else all cores.", is_execution=True)
    ]
    memory_limit: Annotated[
        int | None,
        Option(None, "Working memory in bytes. Default: 256 MiB on the CPU, 1 GiB on a GPU.", is_execution=True),
    ]
    progress: Annotated[bool, Option(False, "Show a progress bar on standard error.", is_execution=True)]


def call(
    label: str,
    main_input: object,
    work: Callable[[Backend, Run], Outcome],
    execution: Execution,
    team: Team = ALONE,
) -> Outcome:
    """Do the `work` of one call on its backend, which is never swapped if it was named.

    Under ``"auto"``, the CPU does it again if the GPU fails. So it must change nothing that outlives it, until it
    can no longer fail. Every process of a `team` then starts again, which keeps their messages in step.
    """
    check_execution(execution)

    def attempt(name: "BackendName | Backend") -> Outcome:  # in quotes, since a union is slow to make
        while True:
            try:
                with _started(label, open_backend(name, main_input), main_input, execution) as (backend, run):
                    outcome = work(backend, run)
                team.exchange(None)  # no process leaves while another may still start again
                return outcome
            except StartAgain:
                continue

    asked = execution.get("backend") or default_backend()
    if asked != "auto":
        return attempt(asked)
    if not arrays.on_gpu(main_input):
        return attempt(_for_host_input(execution, team))
    if fallback.is_gpu_given_up():
        return attempt("cpu")
    try:
        return attempt("cuda")
    except (ValueError, TypeError, SharedError):  # bad input, or the fault of another process
        raise
    except Exception as error:
        failure = fallback.Failure.of(error)
    team.start_again()
    outcome = attempt("cpu")  # if this fails too, the GPU was not at fault
    failure.report()
    return outcome


def call_on_host(label: str, work: Callable[[HostBackend, Run], Outcome], execution: Execution) -> Outcome:
    """As `call`, but the CPU backend stands in for a GPU's."""
    asked = execution.get("backend") or default_backend()
    if asked == "cuda" or not getattr(asked, "ON_HOST", True):
        execution = execution | {"backend": "cpu"}
    return call(label, None, work, execution)  # type: ignore[arg-type]


def call_steps(
    main_input: object, steps: Callable[[Execution], Outcome], execution: Execution, team: Team = ALONE
) -> Outcome:
    """As `call`, for a job that makes calls of its own. It gets keywords that keep them all on one backend."""

    def work(backend: Backend, _: Run) -> Outcome:
        return steps(execution | {"backend": backend})

    return call("", main_input, work, quietly(execution), team)


def _for_host_input(execution: Execution, team: Team) -> Any:
    """Only the kernels keep to a memory limit, and the processes of a team must all take one path."""
    if KERNELS in sys.modules or execution.get("memory_limit") or team is not ALONE:
        return "cpu"
    from fastmetrics.dispatch.quick_start import OF_THE_PROCESS

    return OF_THE_PROCESS


def default_backend() -> Any:
    name = os.environ.get(BACKEND_VARIABLE)
    if not name:
        return "auto"
    name = name.strip().lower()
    checks.choice(name, f"the environment variable {BACKEND_VARIABLE}", BackendName)
    return name


def open_backend(name: BackendName | Backend, main_input: object = None) -> Backend:
    if name == "cpu":
        return _cpu()
    if name == "reference":
        from fastmetrics.backends import reference

        return reference
    if name == "cuda":
        return _cuda().open_backend(main_input)
    return name  # type: ignore[return-value]


def _started(label: str, backend: Backend, main_input: object, execution: Execution) -> Any:
    limit = execution.get("memory_limit")
    run = Run(int(execution.get("threads") or default_threads()), limit and int(limit))
    if backend.ON_HOST and not execution.get("progress") and gpu.SESSION.get() is None:
        return nullcontext((backend, run))
    return _in_session(label, backend, main_input, run, execution.get("progress", False))


@contextmanager
def _in_session(label: str, backend: Any, main_input: object, run: Run, progress: bool) -> Iterator[tuple[Any, Run]]:
    with gpu.on_host() if backend.ON_HOST else backend.session(main_input):
        if not progress:
            yield backend, run
            return
        with progress_bar(label, progress) as advance:
            yield backend, replace(run, advance=advance)


def release_gpu_memory() -> None:
    """Give back the working memory that the cuda backend keeps between calls, on every GPU.

    Accumulators lose nothing. Without a GPU, this does nothing.

    Examples
    --------
    >>> fm.release_gpu_memory()
    """
    if pools := sys.modules.get("fastmetrics.backends.cuda.pools"):
        pools.release()


@functools.cache  # keeps an import statement out of every small update
def _cpu() -> Backend:
    from fastmetrics.backends import cpu

    return cpu


@functools.cache
def _cuda() -> Any:
    from fastmetrics.backends import cuda

    return cuda


def key_of(backend: object) -> str:
    """For what is remembered between calls. Each backend works out its own, so that they stay independent."""
    return getattr(backend, "__name__", type(backend).__name__)


def default_threads() -> int:
    """``OMP_NUM_THREADS``, else the cores that this process may use, shared with the other ranks of a ``torchrun``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_count_in("OMP_NUM_THREADS") or max(1, cores // (_count_in("LOCAL_WORLD_SIZE") or 1)), MAX_THREADS)


def _count_in(variable: str) -> int:
    if not (text := os.environ.get(variable)):
        return 0
    outermost = text.split(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else 0


def check_execution(execution: Execution) -> None:
    if not execution:
        return
    checks.no_keywords(execution.keys() - Execution.__optional_keys__)
    if not hasattr(backend := execution.get("backend") or "auto", "ON_HOST"):
        checks.choice(backend, "`backend`", BackendName)
    if (threads := execution.get("threads")) is not None:
        checks.integer(threads, "`threads`", least=1, most=MAX_THREADS)
    if (limit := execution.get("memory_limit")) is not None:
        checks.integer(limit, "`memory_limit` (in bytes)", least=1)


def quietly(execution: Execution) -> Execution:
    """For the steps of a job that shows its own progress."""
    return execution | {"progress": False}
