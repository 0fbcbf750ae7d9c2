"""What NVIDIA's compiler makes of the kernels."""

import ctypes
import functools
import re
import subprocess
from importlib import metadata

import pytest

from fastmetrics.backends.cuda import signatures

CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
SOURCES = [name for name in signatures.kernel_files() if name.endswith(".cu")]


def files_of(package):
    try:
        return {file.name.partition(".so")[0]: str(file.locate()) for file in metadata.files(package)}
    except metadata.PackageNotFoundError:
        pytest.skip(f"{package} is not installed")


@functools.cache
def nvrtc():
    found = files_of("nvidia-cuda-nvrtc")
    ctypes.CDLL(found["libnvrtc-builtins"], ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(found["libnvrtc"])


def read(program, what):
    size = ctypes.c_size_t()
    getattr(nvrtc(), f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    getattr(nvrtc(), f"nvrtcGet{what}")(program, content := ctypes.create_string_buffer(size.value))
    return content.raw


@functools.cache
def machine_code(file, architecture):
    """Of every instantiation of a file's kernels."""
    kernels = [signatures.signatures()[name] for name in signatures.parse(signatures.kernel_files()[file])]
    library, program = nvrtc(), ctypes.c_void_p()
    assert library.nvrtcCreateProgram(ctypes.byref(program), kernels[0].source.encode(), b"all.cu", 0, None, None) == 0
    expressions = [kernel.expression(chosen).encode() for kernel in kernels for chosen in kernel.instantiations()]
    for expression in expressions:
        library.nvrtcAddNameExpression(program, expression)
    options = [option.encode() for option in (*signatures.NVRTC_OPTIONS, *CUPY_OPTIONS, f"-arch={architecture}")]
    status = library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    assert status == 0, read(program, "ProgramLog").decode()
    assert all(library.nvrtcGetLoweredName(program, each, ctypes.byref(ctypes.c_char_p())) == 0 for each in expressions)
    binary = read(program, "CUBIN")
    library.nvrtcDestroyProgram(ctypes.byref(program))
    return binary


def assembly(file, architecture, folder):
    """Each compiled kernel's instructions, by its name."""
    (folder / "kernels.cubin").write_bytes(machine_code(file, architecture))
    command = [files_of("nvidia-cuda-nvdisasm")["nvdisasm"], "--print-code", folder / "kernels.cubin"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r"^\.text\.(\w+):$", listing, flags=re.MULTILINE)
    assert parts
    return dict(zip(parts[::2], parts[1::2], strict=True))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("file", SOURCES)
def test_every_instantiation_compiles_and_spills_nothing(file, architecture, tmp_path):
    kernels = assembly(file, architecture, tmp_path)
    assert not [name for name, code in kernels.items() if re.search(r"\b(STL|LDL)\b", code)]


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", ["list_codes", "multiply_slices"])
def test_the_int8_screens_use_tensor_cores(name, architecture, tmp_path):
    (code,) = (code for mangled, code in assembly("tensor_cores.cu", architecture, tmp_path).items() if name in mangled)
    assert "IMMA.16832.S8.S8" in code


@pytest.mark.parametrize("file", ["ranks.cu", "top_k.cu"])
def test_the_float_screens_compile_for_cards_without_that_instruction(file):
    assert machine_code(file, "sm_75")
