"""What a benchmark case is, and how one is checked and timed."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES
from fastmetrics.dispatch import default_threads
from fastmetrics.primitives.run import spans

HAS_VNNI = "avx512vnni" in FEATURES
"""Some targets are higher for a processor with AVX-512 VNNI."""
TINY = 0.0
"""The scale at which every size is its least."""
SETTLING_SECONDS = 0.15
"""BLAS and OpenMP threads spin for a while after their work, which would slow whatever is timed next."""


@dataclass(frozen=True)
class Rival:
    """Something to time beside us. Rivals with one name are settings of one tool, and the fastest counts."""

    name: str
    run: Callable[[], Any]
    share: float = 1.0
    """Of the job that `run` does; its time is divided by this."""
    tolerance: float = 0.0
    """The mean difference allowed between its values and the first as many of ours."""
    ours: Callable[[], Any] | None = None
    """Gives our values under the rival's own rule, where that is not our default."""


@dataclass(frozen=True)
class Job:
    ours: Callable[[], Any]
    reference: Rival | None
    floors: Sequence[Rival]
    """One read of the input, or the bare product. Their results are not compared."""
    peers: Callable[[], Sequence[Rival]] = tuple
    """Called only when peers are wanted, since it imports them."""


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    build: Callable[[float], Job]
    """Takes the scale: 1 is the size in the title, and work is proportional to it."""
    faster_than: tuple[tuple[str, float], ...] = ()
    """Targets: a rival's name, or "fastest peer", and how many times its speed we must reach."""
    within_floor: float | None = None
    most_megabytes: float | None = None
    most_seconds: float | None = None
    check_scale: float | None = 1.0
    """The scale for the regression check, or None to leave the case out of it."""


def scaled(size: int, scale: float, least: int) -> int:
    return max(round(size * scale), least)


def assert_agreement(ours: Any, rival: Rival, theirs: Any) -> None:
    ours = rival.ours() if rival.ours else ours
    theirs = np.nan_to_num(np.atleast_1d(np.asarray(theirs, np.float64)), nan=-1)
    gap = np.abs(np.nan_to_num(np.atleast_1d(ours), nan=-1)[: len(theirs)] - theirs).mean()
    assert gap <= rival.tolerance, f"{rival.name} differs from us by {gap:g} on average"


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    value = run()
    return time.perf_counter() - began, value


def rounds_for(seconds: float, budget: float) -> int:
    return int(np.clip(budget / seconds, 1, 1000))


def best_time(run: Callable[[], Any], budget: float, least_rounds: int = 1) -> float:
    """The least time of as many calls as fit in `budget` seconds."""
    time.sleep(SETTLING_SECONDS)
    first = timed(run)[0]
    return min([first, *(timed(run)[0] for _ in range(max(rounds_for(first, budget), least_rounds) - 1))])


def peak_megabytes(run: Callable[[], Any]) -> float:
    """Above the inputs. Kernels cannot allocate, so tracing NumPy sees all but BLAS's fixed buffers."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def on_all_cores(work: Callable[[slice], Any], count: int) -> None:
    with ThreadPoolExecutor(default_threads()) as pool:
        list(pool.map(work, spans(count, -(-count // default_threads()))))


def one_read(*arrays: Any) -> list[Rival]:
    flat = [array.reshape(-1) for array in arrays]
    return [Rival("one read", lambda: on_all_cores(lambda part: [each[part].max() for each in flat], len(flat[0])))]


def bare_product(queries: Any, items: Any, share: float = 1.0) -> list[Rival]:
    """``queries @ items.T`` into memory that exists already: with BLAS's own threads, and as cache-sized tiles."""
    items = items[: scaled(len(items), share, 1)]

    def product(rows: Any, out: Any) -> None:
        for part in spans(len(items), out.shape[1]):
            for block in spans(len(rows), len(out)):
                np.matmul(rows[block], items[part].T, out=out[: block.stop - block.start, : part.stop - part.start])

    def tiled() -> None:
        with threadpool_limits(1):
            on_all_cores(lambda part: product(queries[part], np.empty((256, 512), items.dtype)), len(queries))

    large = np.empty((min(len(queries), 4096), min(len(items), 16384)), items.dtype)
    return [Rival("bare product", lambda: product(queries, large), share), Rival("bare product", tiled, share)]
