"""The kernels' signatures, read from their source, and the check that a raw launch does not make."""

import functools
import itertools
import re
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np

C_TYPES = {
    "float": np.float32,
    "double": np.float64,
    "HalfBits": np.uint16,
    "BFloat16Bits": np.int16,
    "unsigned char": np.uint8,
    "int": np.int32,
    "Int": np.int64,
    "Count": np.uint64,
}
_REALS = ("float", "double", "HalfBits", "BFloat16Bits")
TEMPLATE_TYPES = {
    "Screen": _REALS[:2],
    "Real": _REALS,
    "Entry": (*_REALS, "Int", "Count"),
    "Label": ("unsigned char", "int", "Int"),
    "Key": ("int", "Int"),
}
NVRTC_OPTIONS = ("--std=c++17",)


@dataclass(frozen=True, eq=False)
class Signature:
    name: str
    source: str
    templates: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]
    """Each one's type, such as ``const Real*``, and its name."""

    def instantiations(self) -> list[dict[str, str]]:
        choices = itertools.product(*(TEMPLATE_TYPES[name] for name in self.templates))
        return [dict(zip(self.templates, types, strict=True)) for types in choices]

    def expression(self, types: dict[str, str]) -> str:
        return f"{self.name}<{', '.join(types[name] for name in self.templates)}>" if self.templates else self.name

    def bind(self, array_type: Any, arguments: dict[str, Any]) -> tuple[str, tuple[Any, ...]]:
        """The instantiation that takes these arguments, and the arguments in order, with scalars of exact types."""
        if arguments.keys() != self._scalar_types.keys():
            raise AssertionError(f"{self.name} takes {list(self._scalar_types)}, not {list(arguments)}")
        bound = []
        dtypes = []
        for name, scalar_type in self._scalar_types.items():
            value = arguments[name]
            if scalar_type:
                bound.append(scalar_type(value))
            elif isinstance(value, array_type) and value.flags.c_contiguous:
                bound.append(value)
                dtypes.append(value.dtype)
            else:
                raise AssertionError(f"{name} of {self.name} must be a contiguous device array")
        return _instantiation(self, *dtypes), tuple(bound)

    @functools.cached_property
    def _scalar_types(self) -> dict[str, type | None]:
        """CuPy passes Python's numbers as 64 bits. An array has None."""
        return {name: {"Int": int, "double": float}.get(declared) for declared, name in self.parameters}


@functools.cache  # a small update is little more than its launch
def _instantiation(kernel: Signature, *dtypes: np.dtype[Any]) -> str:
    pointers = [(declared, name) for declared, name in kernel.parameters if declared.endswith("*")]
    types: dict[str, str] = {}
    for (declared, name), dtype in zip(pointers, dtypes, strict=True):
        element = declared.removeprefix("const ").removesuffix("*")
        allowed = [types[element]] if element in types else TEMPLATE_TYPES.get(element, [element])
        fitting = [each for each in allowed if dtype == C_TYPES[each]]
        if not fitting:
            raise AssertionError(f"{name} of {kernel.name} must be an array of {' or '.join(allowed)}")
        types[element] = fitting[0]
    return kernel.expression(types)


def parse(source: str) -> dict[str, Signature]:
    found = {}
    for templates, name, listed in re.findall(r"(?:template <([^>]*)>\s*)?__global__ void (\w+)\(([^)]*)\)", source):
        parameters = tuple(tuple(" ".join(each.split()).rsplit(" ", 1)) for each in listed.split(","))
        found[name] = Signature(name, source, tuple(re.findall(r"typename (\w+)", templates)), parameters)  # type: ignore[arg-type]
    return found


@functools.cache
def kernel_files() -> dict[str, str]:
    files = (resources.files(__package__) / "kernels").iterdir()
    return {file.name: file.read_text("utf-8") for file in sorted(files, key=lambda file: file.name)}


@functools.cache
def signatures() -> dict[str, Signature]:
    files = kernel_files()
    headers = files["common.cuh"] + files["pairs.cuh"]
    sources = (headers + text for name, text in files.items() if name.endswith(".cu"))
    return {name: signature for source in sources for name, signature in parse(source).items()}
