"""The `Device` of a real GPU. Only this file and `pools` call CuPy by name."""

import functools
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.pools import pool_of
from fastmetrics.backends.cuda.signatures import NVRTC_OPTIONS, Signature
from fastmetrics.core import arrays, gpu
from fastmetrics.core.extras import NoGpuError

LEAST_MMA_ARCHITECTURE = 8


class _Card(NamedTuple):
    name: str
    identity: str
    processors: int
    architecture: int


def open_device(main_input: Any) -> Device:
    """The device of `main_input`, or the current one if that is on the host."""
    cupy = gpu.require_cupy()
    main_input = main_input.bits if isinstance(main_input, arrays.BFloat16) else main_input
    try:
        number = _number_of(cupy, main_input)
        card = _card(number)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise NoGpuError(
            f"The cuda backend found no usable GPU ({error}). It needs an NVIDIA driver, and the 'cuda12' or 'cuda13' "
            "extra to match it"
        ) from error
    pool = pool_of(cupy, number)
    callers_allocator = cupy.cuda.get_allocator()

    @contextmanager
    def session() -> Iterator[None]:
        with (
            gpu.selected(number),
            _callers_stream(cupy, main_input) as stream,
            cupy.cuda.using_allocator(pool.allocate),
        ):
            try:
                yield
            finally:
                stream.synchronize()  # the caller may now use its tensors, and our state, on any stream

    def launcher(kernel: Signature, expression: str, blocks: int, threads: int, shared: int, arguments: Any) -> None:
        _compiled(kernel, expression, number)((blocks,), (threads,), arguments, shared_mem=shared)

    return Device(
        name=card.name,
        identity=card.identity,
        xp=cupy,
        launcher=launcher,
        holds=lambda array: isinstance(array, cupy.ndarray) and array.device.id == number,
        # Not matmul, which CUPY_TF32=1 would make coarser than the screen's bound allows.
        times_transposed=lambda a, b, out: importlib.import_module("cupy.cublas").gemm("N", "T", a, b, out=out),
        precisions=_precisions(card),
        session=session,
        lasting=lambda: cupy.cuda.using_allocator(callers_allocator),
        free_memory=functools.cache(pool.free_bytes),
        resident_blocks=16 * card.processors,
    )


def _number_of(cupy: Any, main_input: Any) -> int:
    if arrays.on_gpu(main_input):
        return main_input.device.index if arrays.is_tensor(main_input) else main_input.device.id
    torch_cuda = gpu.torch_in_use()
    return torch_cuda.current_device() if torch_cuda else cupy.cuda.runtime.getDevice()


def _callers_stream(cupy: Any, main_input: Any) -> Any:
    """torch's current stream for its tensors, so that the call waits for no other work; else CuPy's."""
    if not (arrays.is_tensor(main_input) and main_input.is_cuda):
        return cupy.cuda.get_current_stream()
    handle = gpu.torch_in_use().current_stream(main_input.device).cuda_stream
    if not handle:
        return cupy.cuda.Stream.null
    # Only recent versions of torch speak this protocol themselves.
    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))


def _precisions(card: _Card) -> tuple[str, ...]:
    int8 = ("int8",) if card.architecture >= LEAST_MMA_ARCHITECTURE else ()
    # With this variable set to 1, NVIDIA's libraries may take float32 products in TF32.
    float32 = ("float32",) if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") == "0" else ()
    return *int8, *float32, "float64"


@functools.cache
def _card(number: int) -> _Card:
    cupy = gpu.require_cupy()
    runtime = cupy.cuda.runtime
    properties = runtime.getDeviceProperties(number)
    name = properties["name"].decode()
    versions = f"driver {runtime.driverGetVersion()}, NVRTC {cupy.cuda.nvrtc.getVersion()}, CuPy {cupy.__version__}"
    identity = f"{name} {properties['uuid'].hex()} ({versions})"
    return _Card(name, identity, properties["multiProcessorCount"], properties["major"])


@functools.cache
def _compiled(kernel: Signature, expression: str, device_number: int) -> Any:
    module = gpu.require_cupy().RawModule(code=kernel.source, options=NVRTC_OPTIONS, name_expressions=[expression])
    return module.get_function(expression)
