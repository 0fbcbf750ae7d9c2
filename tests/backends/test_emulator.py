"""Proof that the emulator catches faults, and that it does what the card and CuPy do."""

import importlib.util
import json
from itertools import product

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.cuda import signatures
from tests import emulator
from tests.emulator import arrays
from tests.emulator.arrays import DeviceArray
from tests.emulator.launcher import KernelFault, Launcher
from tests.test_processes import python

SWAP_LANES = """
__global__ void swap_lanes(int* out) {
    block_counters[lane()] = lane();
    __syncwarp();
    out[lane()] = block_counters[lane() ^ 1];
}
"""
ONE_PRODUCT = """
__global__ void one_product(const int* a, const int* b, int* sums) {
    const int lane = threadIdx.x, own[4] = {a[4 * lane], a[4 * lane + 1], a[4 * lane + 2], a[4 * lane + 3]};
    mma_int8(*reinterpret_cast<int (*)[4]>(sums + 4 * lane), own, b[2 * lane], b[2 * lane + 1]);
}
"""


def test_the_emulator_catches_a_missing_barrier(planted):
    labels = np.arange(2000) % 3
    backends = planted("end_run();\n        __syncthreads();", "end_run();")
    sums = [
        fm.confusion.from_labels(target=labels, pred=labels, num_classes=3, backend=each).matrix.sum()
        for each in backends
    ]
    assert 2000 not in sums


@pytest.mark.parametrize("order", emulator.ORDERS)
@pytest.mark.parametrize("barrier", ["__syncwarp();", ""])
def test_the_emulator_catches_a_missing_warp_barrier(emulated, order, barrier):
    source = signatures.kernel_files()["common.cuh"] + SWAP_LANES.replace("__syncwarp();", barrier)
    out = DeviceArray(np.zeros(32, np.int32))
    Launcher(order)(signatures.parse(source)["swap_lanes"], "swap_lanes", 1, 32, 128, (out,))
    assert np.array_equal(out.get(), np.arange(32) ^ 1) == bool(barrier)


@pytest.mark.parametrize(
    ("sound", "broken", "message"),
    [
        ("if (row >= count) return;", "if (row > count) return;", "out of the bounds of out"),
        ("if (row >= count) return;", "if (row >= count || lane() == 5) return;", "lanes diverged"),
        ("at < KINDS * (stop - first);", "at <= KINDS * (stop - first);", "past the end of shared memory"),
    ],
)
def test_the_emulator_catches_stray_writes_and_lanes(planted, sound, broken, message):
    with pytest.raises(KernelFault, match=message):
        fm.reid.from_embeddings(np.eye(3), np.eye(3), range(3), range(3), backend=planted(sound, broken)[0])


@pytest.mark.parametrize(
    "change",
    [
        {"out": DeviceArray(np.zeros(2, np.float32))},
        {"out": np.zeros(2)},
        {"rows": DeviceArray(np.ones((2, 4))[:, ::2])},
        {"more": 1},
    ],
)
def test_a_launch_checks_its_arguments(emulated, change):
    good = {"rows": DeviceArray(np.ones((2, 2))), "count": 2, "width": 2, "out": DeviceArray(np.zeros(2))}
    with pytest.raises(AssertionError, match="norms"):
        emulated.device.launch("norms", 1, **(good | change))


def fragments(matrix, shape, strides):
    """Each lane's values, by a layout as CUTLASS states it: lanes, then values, index a matrix by columns."""
    steps = [[step * stride for step in range(length)] for length, stride in zip(shape, strides, strict=True)]
    in_lane = [sum(each) for each in product(*steps[:1:-1])]
    lanes = [sum(each) for each in product(*steps[1::-1])]
    return matrix.ravel("F")[np.add.outer(lanes, in_lane)]


@pytest.mark.parametrize("order", emulator.ORDERS)
def test_the_emulators_mma_has_the_cards_fragments(emulated, rng, order):
    """The emulator follows the PTX manual's formulas, and this a second source: the layouts of CUTLASS's MMA_Traits."""
    a, b = (rng.integers(-128, 128, (rows, 32)).astype(np.int8) for rows in (16, 8))
    before = rng.integers(-(2**30), 2**30, (16, 8)).astype(np.int32)
    of_a = fragments(a, (4, 8, 4, 2, 2), (64, 1, 16, 8, 256))
    of_b = fragments(b, (4, 8, 4, 2), (32, 1, 8, 128))
    layout_of_sums = (4, 8, 2, 2), (32, 1, 16, 8)
    sums = DeviceArray(fragments(before, *layout_of_sums))
    arguments = DeviceArray(of_a.view(np.int32)), DeviceArray(of_b.view(np.int32)), sums
    Launcher(order)(signatures.parse(ONE_PRODUCT)["one_product"], "one_product", 1, 32, 0, arguments)
    np.testing.assert_array_equal(sums.get(), fragments(before + a.astype(np.int32) @ b.T, *layout_of_sums))


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy, though no GPU")
def test_cupy_has_all_that_the_stand_in_has():
    methods = sorted(arrays.VIEWS | arrays.OPERATIONS | {name for name in vars(DeviceArray) if "__" in name})
    names = [*vars(arrays.FUNCTIONS), *(f"linalg.{name}" for name in vars(emulator.cupy.linalg))]
    names += [f"ndarray.{name}" for name in methods if name not in {"__getattr__", "__dict__", "__weakref__"}]
    code = f"import cupy, operator; operator.attrgetter(*{json.dumps(names)})(cupy); print(cupy.__name__)"
    assert python(code) == "cupy"
