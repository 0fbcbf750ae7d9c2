"""The `Device` of a real GPU. Only this file, `sessions` and `pools` use more of CuPy than its arrays."""

import functools
import importlib
import os
from typing import Any

from fastmetrics.backends.cuda.device import Device
from fastmetrics.backends.cuda.pools import Pool
from fastmetrics.backends.cuda.signatures import NVRTC_OPTIONS, Signature
from fastmetrics.core import arrays, gpu

LEAST_MMA_ARCHITECTURE = 8


def number_for(cupy: Any, main_input: Any) -> int:
    """The GPU of `main_input`, or the current one if that is on the host."""
    if arrays.on_gpu(main_input):
        return gpu.number_of(main_input.bits if isinstance(main_input, arrays.BFloat16) else main_input)
    torch_cuda = gpu.torch_in_use()
    return torch_cuda.current_device() if torch_cuda else cupy.cuda.runtime.getDevice()


def open_device(cupy: Any, number: int) -> Device:
    runtime = cupy.cuda.runtime
    properties = runtime.getDeviceProperties(number)
    name = properties["name"].decode()
    versions = f"driver {runtime.driverGetVersion()}, NVRTC {cupy.cuda.nvrtc.getVersion()}, CuPy {cupy.__version__}"

    @functools.cache
    def compiled(kernel: Signature, expression: str) -> Any:
        module = cupy.RawModule(code=kernel.source, options=NVRTC_OPTIONS, name_expressions=[expression])
        return module.get_function(expression)

    def launcher(kernel: Signature, expression: str, blocks: int, threads: int, shared: int, arguments: Any) -> None:
        compiled(kernel, expression)((blocks,), (threads,), arguments, shared_mem=shared)

    return Device(
        name=name,
        identity=f"{name} {properties['uuid'].hex()} ({versions})",
        xp=cupy,
        pool=Pool(cupy, number),
        launcher=launcher,
        # Not matmul, which CUPY_TF32=1 would make coarser than the screen's bound allows.
        times_transposed=lambda a, b, out: importlib.import_module("cupy.cublas").gemm("N", "T", a, b, out=out),
        add_gram=lambda a, out: importlib.import_module("cupy.cublas").syrk("T", a, out=out, beta=1.0),
        precisions=_precisions(properties["major"]),
        resident_blocks=16 * properties["multiProcessorCount"],
    )


def _precisions(architecture: int) -> tuple[str, ...]:
    int8 = ("int8",) if architecture >= LEAST_MMA_ARCHITECTURE else ()
    # With this variable set to 1, NVIDIA's libraries may take float32 products in TF32.
    float32 = ("float32",) if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") == "0" else ()
    return *int8, *float32, "float64"
