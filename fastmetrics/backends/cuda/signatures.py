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
        if arguments.keys() != {name for _, name in self.parameters}:
            raise AssertionError(f"{self.name} takes {[name for _, name in self.parameters]}, not {list(arguments)}")
        types: dict[str, str] = {}
        bound = []
        for declared, name in self.parameters:
            value = arguments[name]
            element = declared.removeprefix("const ").removesuffix("*")
            if not declared.endswith("*"):
                bound.append(np.float64(value) if element == "double" else np.int64(int(value)))
                continue
            allowed = [types[element]] if element in types else TEMPLATE_TYPES.get(element, [element])
            fitting = [each for each in allowed if isinstance(value, array_type) and value.dtype == C_TYPES[each]]
            if not fitting or not value.flags.c_contiguous:
                raise AssertionError(
                    f"{name} of {self.name} must be a contiguous device array of {' or '.join(allowed)}"
                )
            types[element] = fitting[0]
            bound.append(value)
        return self.expression(types), tuple(bound)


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
