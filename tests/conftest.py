import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastmetrics.backends.cpu.runtime import jit
from fastmetrics.backends.cuda import signatures
from fastmetrics.core import arrays
from fastmetrics.dispatch.quick_start import QuickStart
from tests import emulator
from tests.emulator.arrays import Meter

settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("FASTMETRICS_TEST_EXAMPLES", 60)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
jit.tell_of_compiling()  # now, and not in the output of whichever test compiles first

FAST_BACKENDS = ["cpu", *(f"emulated-{order}" for order in emulator.ORDERS), "cuda"]


@dataclass
class Place:
    """A backend, and a way to put arrays where its users would have them."""

    name: str
    backend: object
    xp: object = None

    def put(self, value):
        """The forward emulator streams from the host; the other GPU backends get their input on the device."""
        if self.xp is None or self.name == "emulated-forward":
            return value
        if isinstance(value, arrays.BFloat16):
            return arrays.BFloat16(self.put(value.bits))
        value = np.asarray(value)
        upload = emulator.on_card if self.xp is emulator.cupy else self.xp.asarray
        return upload(value.astype(value.dtype.newbyteorder("=")))


def _open(name, request, monkeypatch):
    if name == "cuda":
        request.getfixturevalue("real_gpu")
        return Place(name, name, sys.modules["cupy"])
    if name == "quick-start":
        return Place(name, QuickStart(allowance=1e9))
    if not name.startswith("emulated"):
        return Place(name, name)
    if not shutil.which("g++"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the emulator needs g++")
    for lazy in [module for key, module in list(sys.modules.items()) if key.startswith("cupy")]:
        getattr(lazy, "__file__", None)  # if the real CuPy is there, its lazy parts must not load from the stand-in
    monkeypatch.setitem(sys.modules, "cupy", emulator.cupy)
    monkeypatch.setitem(sys.modules, "cupy.cublas", emulator.cupy.cublas)
    request.addfinalizer(Meter.scratch.free.clear)
    monkeypatch.setattr("fastmetrics.core.gpu.torch_in_use", lambda: None)
    return Place(name, emulator.EmulatedBackend(name.partition("-")[2]), emulator.cupy)


def _marked(names):
    marks = {"cpu": pytest.mark.kernels, "cuda": pytest.mark.gpu}
    marks |= {f"emulated-{order}": pytest.mark.orders for order in emulator.ORDERS if order != "seeded"}
    return [pytest.param(name, marks=marks.get(name, ())) for name in names]


@pytest.fixture(params=_marked(["reference", "quick-start", *FAST_BACKENDS]))
def place(request, monkeypatch):
    return _open(request.param, request, monkeypatch)


@pytest.fixture(params=_marked(FAST_BACKENDS))
def fast(request, monkeypatch):
    """Each backend that the reference checks."""
    return _open(request.param, request, monkeypatch)


@pytest.fixture(params=_marked(FAST_BACKENDS[-2:]))
def gpu(request, monkeypatch):
    return _open(request.param, request, monkeypatch)


@pytest.fixture
def emulated(request, monkeypatch):
    return _open("emulated-forward", request, monkeypatch).backend


@pytest.fixture
def planted(monkeypatch, emulated):
    """Swaps one piece of the kernels' source for another, and gives a backend for each order."""

    def plant(sound, broken):
        kernels = [kernel for kernel in signatures.signatures().values() if sound in kernel.source]
        assert kernels
        for kernel in kernels:
            changed = signatures.parse(kernel.source.replace(sound, broken))[kernel.name]
            monkeypatch.setitem(signatures.signatures(), kernel.name, changed)
        return [emulator.EmulatedBackend(order) for order in emulator.ORDERS]

    return plant


@pytest.fixture
def backend(place):
    return place.backend


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("FASTMETRICS_TEST_DATA")
    if not folder or not Path(folder, "expected.json").exists():
        pytest.skip("FASTMETRICS_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text())
