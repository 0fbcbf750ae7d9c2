"""All JIT policy: how kernels are compiled.

Kernels are serial and release the GIL; `pool` spreads them over threads. Numba's own ``parallel=True`` aborts when
two threads call it, and its OpenMP layer kills forked workers.
"""

import contextlib
import functools
import gc
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.core import event, types
from numba.core.compiler_lock import global_compiler_lock

from fastmetrics.backends.cpu.runtime import cache
from fastmetrics.backends.cpu.runtime.pipelines import HelperCompiler, KernelCompiler
from fastmetrics.core.messages import note

Kernel = Callable[..., Any]

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Kernel) -> Any:
    """Compile a function that Python calls, and cache it on disk where a folder is writable.

    Kernels cannot allocate: the caller owns all scratch, and array views cost no reference counting.
    """
    compiled = numba.njit(function, pipeline_class=KernelCompiler, **_OPTIONS)
    compiled.compile = _interrupts_held()(_collector_paused()(compiled.compile))
    with contextlib.suppress(RuntimeError):  # Numba found no writable folder
        compiled._cache = cache.KernelCache(function)
    return compiled


def helper(function: Kernel) -> Any:
    """Compile a function that only kernels call. It is inlined into them."""
    return _for_kernels(function, forceinline=True)


def routine(function: Kernel) -> Any:
    """Compile a large function that several kernels call, once for all of them."""
    return _for_kernels(function)


def _for_kernels(function: Kernel, **options: bool) -> Any:
    """Numba gives each constant argument a type of its own, and would compile the function again for each."""
    compiled = numba.njit(function, pipeline_class=HelperCompiler, no_cpython_wrapper=True, **options, **_OPTIONS)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda given, keywords: template_for(tuple(map(types.unliteral, given)), keywords)
    return compiled


_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache  # once in a process
def tell_of_compiling() -> None:
    note("fastmetrics is compiling its kernels, which takes some seconds. 'fastmetrics warm' does that ahead of time")


class _Compilations(event.Listener):
    """Numba reports those of the user's own functions too, and none for a kernel that it finds in the cache."""

    def on_start(self, started: Any) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("fastmetrics."):
            tell_of_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Compilations())


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of small objects, and searching them for cycles would take a sixth of its time."""
    with global_compiler_lock:
        was_on = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_on:
                gc.enable()


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """LLVM calls back into Python, where a KeyboardInterrupt is lost and leaves half a kernel. So Ctrl-C waits."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
