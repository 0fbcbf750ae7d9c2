"""The cuda backend's own host code and kernels, run on the CPU.

The backend and the tests' arrays are on the second of two GPUs, and the first is current. So any work outside a session
fails its test.
"""

from dataclasses import replace

from fastmetrics.backends.cuda.cupy_device import open_device
from fastmetrics.backends.cuda.primitives import Primitives
from tests.emulator import streams
from tests.emulator.launcher import Launcher
from tests.emulator.runtime import FakeCuPy

ORDERS = ("forward", "reverse", "seeded")
PRECISIONS = ("int8", "float32", "float64")
CARD = 1

cupy = FakeCuPy()


def on_card(values, number=CARD):
    """The upload is still queued on that GPU's current stream."""
    with streams.selecting(number):
        return cupy.asarray(values)


class EmulatedBackend(Primitives):
    """Without the known-answer checks, which have tests of their own."""

    def __init__(self, order, precisions=PRECISIONS):
        device = open_device(cupy, CARD)
        own = {"identity": f"the emulator ({order} order)", "launcher": Launcher(order), "precisions": precisions}
        super().__init__(replace(device, resident_blocks=3, **own))

    def __reduce__(self):
        return EmulatedBackend, (self.device.launcher.order, self.device.precisions)
