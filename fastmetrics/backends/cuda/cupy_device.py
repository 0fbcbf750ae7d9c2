"""The `Device` of a real GPU. Nothing else in this backend imports CuPy."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.signatures import NVRTC_OPTIONS, Signature
from fastmetrics.core import arrays
from fastmetrics.core.extras import NoGpuError, require


def open_device(main_input: Any) -> Device:
    """The device of `main_input`, or the current one if that is on the host."""
    cupy = require("cupy", "cuda12", "The cuda backend")
    main_input = main_input.bits if isinstance(main_input, arrays.BFloat16) else main_input
    try:
        number = cupy.cuda.Device().id
        if arrays.on_gpu(main_input):
            number = main_input.device.index if arrays.is_tensor(main_input) else main_input.device.id
        name, processors = _properties(number)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise NoGpuError(
            f"The cuda backend found no usable GPU ({error}). It needs an NVIDIA driver, and the 'cuda12' or 'cuda13' "
            "extra to match it"
        ) from error
    gemm = require("cupy.cublas", "cuda12", "cuBLAS").gemm
    errstate = require("cupyx", "cuda12", "cuSOLVER").errstate
    callers_allocator = cupy.cuda.get_allocator()

    @contextmanager
    def session() -> Iterator[None]:
        """Scratch comes from a private pool, so that none is left over to starve the next training step."""
        pool = cupy.cuda.MemoryPool()
        with cupy.cuda.Device(number), cupy.cuda.using_allocator(pool.malloc), errstate(linalg="raise"):
            try:
                yield
            finally:
                cupy.cuda.get_current_stream().synchronize()  # the caller may now change its tensors on any stream
                pool.free_all_blocks()

    def keep(array: Any) -> Any:
        with cupy.cuda.using_allocator(callers_allocator):
            return array.copy()

    def launcher(kernel: Signature, expression: str, blocks: int, threads: int, shared: int, arguments: Any) -> None:
        _compiled(kernel, expression, number)((blocks,), (threads,), arguments, shared_mem=shared)

    return Device(
        name=name,
        xp=cupy,
        launcher=launcher,
        holds=lambda array: isinstance(array, cupy.ndarray) and array.device.id == number,
        # Not matmul, which CUPY_TF32=1 would make coarser than the screen's bound allows.
        times_transposed=lambda a, b, out: gemm("N", "T", a, b, out=out),
        keep=keep,
        session=session,
        free_memory=lambda: cupy.cuda.runtime.memGetInfo()[0],
        resident_blocks=16 * processors,
    )


@functools.cache
def _properties(number: int) -> tuple[str, int]:
    properties = require("cupy", "cuda12", "The cuda backend").cuda.runtime.getDeviceProperties(number)
    return properties["name"].decode(), properties["multiProcessorCount"]


@functools.cache
def _compiled(kernel: Signature, expression: str, device_number: int) -> Any:
    cupy = require("cupy", "cuda12", "The cuda backend")
    return cupy.RawModule(code=kernel.source, options=NVRTC_OPTIONS, name_expressions=[expression]).get_function(
        expression
    )
