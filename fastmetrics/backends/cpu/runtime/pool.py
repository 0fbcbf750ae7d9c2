"""Threads for serial kernels, and BLAS kept out of their way."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from fastmetrics.primitives.run import Run

Task = TypeVar("Task")


def run_tasks(work: Callable[[Task], Iterable[float] | None], tasks: Sequence[Task], run: Run) -> None:
    """Call `work` on every task, on this thread and up to ``run.threads - 1`` others.

    A long task is a generator that yields the share of itself that each step has done; Ctrl-C takes effect between
    steps. If tasks fail, the earliest one's error is raised, so messages do not depend on timing.
    """
    if len(tasks) <= 1 or run.threads == 1:
        for task in tasks:
            for share in work(task) or (1.0,):
                run.advance(share / len(tasks))
        return
    pending = enumerate(tasks)
    lock = threading.Lock()
    abandoned = threading.Event()
    failures: dict[int, Exception] = {}

    def drain() -> None:
        while not (failures or abandoned.is_set()):
            with lock:
                number, task = next(pending, (-1, tasks[0]))
            if number < 0:
                return
            try:
                for share in work(task) or (1.0,):
                    run.advance(share / len(tasks))
                    if abandoned.is_set():
                        return
            except Exception as error:
                failures[number] = error

    others = []
    try:
        with suppress(RuntimeError):  # Python is shutting down, so this thread does it all
            for _ in range(min(run.threads, len(tasks)) - 1):
                others.append(_executor().submit(drain))
        drain()
        _join(others)
    finally:
        abandoned.set()
        _join(others)
    if failures:
        raise failures[min(failures)]


@functools.cache
def _executor() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle. Tasks may run tasks of their own, so there is no limit to wait on."""
    return ThreadPoolExecutor(sys.maxsize, "fastmetrics")


def _join(others: list[Future[None]]) -> None:
    for other in others:
        if not other.cancel():
            other.result()


class _BlasLimit:
    """BLAS thread counts are process-wide, so overlapping calls share them, and the last to leave restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wanted: list[int] = []
        self._limiter: Any = None

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        try:
            with self._lock:
                self._wanted.append(threads)
                self._apply()
            yield
        finally:
            with self._lock:
                self._wanted.remove(threads)
                self._apply()

    def forget_other_threads(self) -> None:
        """In a forked child, the calls that held the limit no longer exist."""
        self._lock = threading.Lock()
        self._wanted = []
        self._apply()

    def _apply(self) -> None:
        if self._limiter is not None:
            self._limiter.restore_original_limits()
            self._limiter = None
        if self._wanted:
            self._limiter = _blas_libraries("scipy.linalg" in sys.modules).limit(limits=min(self._wanted))


@functools.cache
def _blas_libraries(with_scipy: bool) -> Any:
    """Finding them takes milliseconds, so look once, and again when SciPy has brought its own."""
    return ThreadpoolController().select(user_api="blas")


blas_threads = _BlasLimit()
"""``with blas_threads(1):`` around `run_tasks` keeps each worker's products on its own core and in its own cache."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas_threads.forget_other_threads)
    os.register_at_fork(after_in_child=_executor.cache_clear)  # a child has none of its threads
