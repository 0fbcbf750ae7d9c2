"""Compiles kernel source with g++ against the shim, and runs it between poisoned guard zones."""

import ctypes
import functools
import hashlib
import subprocess
from pathlib import Path

import numpy as np

from fastmetrics.backends.cuda.signatures import parse
from fastmetrics.io import storage
from tests.emulator.arrays import POISON, DeviceArray, Meter

CACHE = Path(__file__).with_name("__pycache__")
FLAGS = ("-std=c++20", "-O1", "-ffp-contract=off", "-fno-strict-aliasing", "-shared", "-fPIC", "-Wl,-Bsymbolic")
GUARD = 512
FAULTS = {1: "lanes diverged at a barrier or a warp operation", 2: "a write past the end of shared memory"}


class KernelFault(AssertionError):
    pass


@functools.cache
def compiled(source):
    """The library, and the name of each instantiation's entry point."""
    entries, wrappers = {}, []
    for kernel in parse(source).values():
        for types in kernel.instantiations():
            name = entries.setdefault(kernel.expression(types), f"entry_{len(entries)}")
            aliases = "".join(f"using {template} = {chosen}; " for template, chosen in types.items())
            arguments = ", ".join(
                f"*({declared}*)a[{number}]" for number, (declared, _) in enumerate(kernel.parameters)
            )
            wrappers.append(f'extern "C" void {name}(void** a) {{ {aliases}{kernel.expression(types)}({arguments}); }}')
    code = "\n".join([Path(__file__).with_name("shim.h").read_text(), source, *wrappers])
    library = CACHE / f"{hashlib.sha256(repr((FLAGS, code)).encode()).hexdigest()[:24]}.so"
    if not library.exists():
        CACHE.mkdir(exist_ok=True)
        with storage.whole_file(library) as stream:
            subprocess.run(["g++", *FLAGS, "-x", "c++", "-", "-o", stream.name], input=code, text=True, check=True)
    return ctypes.CDLL(str(library)), entries


class Launcher:
    """Runs blocks, warps and lanes in one order: "forward", "reverse" or "seeded"."""

    def __init__(self, order):
        self.order, self._rng = order, np.random.default_rng(0)

    def __call__(self, kernel, expression, blocks, threads, shared_bytes, arguments):
        assert 0 < blocks < 2**31 and threads % 32 == 0 and threads <= 128 and shared_bytes <= 48 * 1024
        Meter.launches += 1
        library, entries = compiled(kernel.source)
        copies = {id(value): _guarded(value) for value in arguments if isinstance(value, DeviceArray)}
        buffers = {number: copies[id(value)] for number, value in enumerate(arguments) if id(value) in copies}
        slots = np.array(
            [
                buffers[n].ctypes.data + GUARD if n in buffers else np.array(value).view(np.int64)
                for n, value in enumerate(arguments)
            ],
            np.int64,
        )
        addresses = slots.ctypes.data + 8 * np.arange(len(slots))
        orders = [self._ordered(count) for count in (blocks, threads // 32, 32)]
        function = getattr(library, entries[expression])
        outcome = library.run_grid(
            function, addresses.ctypes, blocks, threads, shared_bytes, *(each.ctypes for each in orders)
        )
        if outcome:
            raise KernelFault(f"{expression}: {FAULTS[outcome]}")
        for number, buffer in buffers.items():
            (declared, name), content = kernel.parameters[number], arguments[number].values.reshape(-1).view(np.uint8)
            if (buffer[:GUARD] != POISON).any() or (buffer[-GUARD:] != POISON).any():
                raise KernelFault(f"{expression}: a write out of the bounds of {name}")
            if not declared.startswith("const"):
                content[:] = buffer[GUARD:-GUARD]

    def _ordered(self, count):
        numbers = self._rng.permutation(count) if self.order == "seeded" else np.arange(count)
        return numbers[:: -1 if self.order == "reverse" else 1].astype(np.int32)


def _guarded(array):
    """A copy at the same distance from a 16-byte boundary, with poison on both sides."""
    content = array.values.reshape(-1).view(np.uint8)
    room = np.full(len(content) + 2 * GUARD + 16, POISON, np.uint8)
    buffer = room[(array.data.ptr - room.ctypes.data) % 16 :][: len(content) + 2 * GUARD]
    buffer[GUARD:-GUARD] = content
    return buffer
