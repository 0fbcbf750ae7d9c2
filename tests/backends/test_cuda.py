"""What is particular to the cuda backend, and proof that the emulator catches faults."""

import ctypes
import functools
import sys
import types
from contextlib import contextmanager, nullcontext
from importlib import metadata

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends import cpu
from fastmetrics.backends.cuda import signatures
from fastmetrics.core import dispatch, ranking
from fastmetrics.core.extras import NoGpuError
from fastmetrics.primitives.run import Run
from tests import emulator
from tests import generators as gen
from tests.backends.test_ranking import all_true_scores
from tests.emulator.arrays import DeviceArray, Meter
from tests.emulator.launcher import KernelFault, Launcher

CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")


@functools.cache
def nvrtc():
    try:
        files = metadata.files("nvidia-cuda-nvrtc")
    except metadata.PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvrtc is not installed")
    found = {file.name.partition(".so")[0]: str(file.locate()) for file in files}
    ctypes.CDLL(found["libnvrtc-builtins"], ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(found["libnvrtc"])


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", signatures.signatures())
def test_nvrtc_compiles_every_instantiation(name, architecture):
    library, kernel, program = nvrtc(), signatures.signatures()[name], ctypes.c_void_p()
    assert library.nvrtcCreateProgram(ctypes.byref(program), kernel.source.encode(), b"kernel.cu", 0, None, None) == 0
    expressions = [kernel.expression(chosen).encode() for chosen in kernel.instantiations()]
    for expression in expressions:
        library.nvrtcAddNameExpression(program, expression)
    options = [option.encode() for option in (*signatures.NVRTC_OPTIONS, *CUPY_OPTIONS, f"-arch={architecture}")]
    status, size = (
        library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)),
        ctypes.c_size_t(),
    )
    library.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    library.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value + 1))
    assert status == 0, log.value.decode()
    assert all(library.nvrtcGetLoweredName(program, each, ctypes.byref(ctypes.c_char_p())) == 0 for each in expressions)
    library.nvrtcDestroyProgram(ctypes.byref(program))


@pytest.fixture
def planted(monkeypatch, emulated):
    """Swaps one piece of the kernels' source for another, and gives a backend for each order."""

    def plant(sound, broken):
        kernels = [kernel for kernel in signatures.signatures().values() if sound in kernel.source]
        assert kernels
        for kernel in kernels:
            monkeypatch.setitem(
                signatures.signatures(),
                kernel.name,
                signatures.parse(kernel.source.replace(sound, broken))[kernel.name],
            )
        return [emulator.EmulatedBackend(order) for order in emulator.ORDERS]

    return plant


def test_the_emulator_catches_a_missing_barrier(planted):
    labels = np.arange(2000) % 3
    backends = planted("end_run();\n        __syncthreads();", "end_run();")
    sums = [
        fm.confusion.from_labels(target=labels, pred=labels, num_classes=3, backend=each).matrix.sum()
        for each in backends
    ]
    assert 2000 not in sums


def test_the_emulator_catches_a_missing_warp_barrier(planted, rng):
    users, items = rng.standard_normal((3, 4)), rng.standard_normal((90, 4))
    backends = planted("items[place] = new_item;\n        __syncwarp();", "items[place] = new_item;")
    wanted = fm.recsys.top_k(users, items, 9, backend="reference")[0]

    def is_right(backend):
        try:
            return np.array_equal(fm.recsys.top_k(users, items, 9, backend=backend)[0], wanted)
        except KernelFault:
            return False

    assert not all(map(is_right, backends))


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


@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_true_scores_have_the_cpus_bits(gpu, rng, metric, dtype):
    sides = [gen.typed(rng.standard_normal((rows, 77)) * rng.choice([1, 1e-6, 1e-40], 77), dtype) for rows in (3, 9)]
    with dispatch.start("", None, backend=gpu.backend) as (backend, run):
        ours = all_true_scores(backend, run, ranking.embeddings(backend, run, *map(gpu.put, sides), ("q", "g"), metric))
    np.testing.assert_array_equal(
        ours, all_true_scores(cpu, Run(), ranking.embeddings(cpu, Run(), *sides, ("q", "g"), metric))
    )


def test_host_input_streams_within_the_memory_limit(emulated, rng):
    limit, rows, ids = 2**17, rng.standard_normal((6000, 64), np.float32), np.arange(6000) % 500
    how = {"backend": emulated, "memory_limit": limit}
    for job in (
        lambda: fm.reid.from_embeddings(rows[:20], rows, ids[:20], ids, **how),
        lambda: fm.reid.from_distances(rows.T, ids[:64], ids, **how),
        lambda: fm.recsys.top_k(rows[:20], rows, 5, **how),
        lambda: fm.rprecision.from_embeddings(rows[:50], rows, true_text=np.arange(50), candidates=10, **how),
        lambda: fm.confusion.from_scores(rows, ids % 64, **how),
        lambda: fm.fid.Accumulator(**how).update(rows[:, :32]),
    ):
        Meter.peak = before = Meter.live
        job()
        assert 0 < Meter.peak - before <= limit and Meter.live == before


def test_accumulators_keep_their_state_on_the_device(gpu):
    confusion, roc, fid = (
        kind(backend=gpu.backend)
        for kind in (functools.partial(fm.confusion.Accumulator, 2), fm.roc.Accumulator, fm.fid.Accumulator)
    )
    values = gpu.put(np.arange(1500) % 2)
    confusion.update(target=values, pred=values)
    roc.update(values, values)
    fid.update(values[:, None])
    assert all(
        isinstance(state, gpu.xp.ndarray)
        for state in (confusion._counts._matrix, *roc._batches[0], fid._sums.scatter, *fid._waiting)
    )


class FakeCuPy(types.SimpleNamespace):
    """The emulator behind the few CuPy calls that `cupy_device` makes, with a log of them."""

    class CUDARuntimeError(RuntimeError):
        pass

    def __init__(self):
        self.log, self.has_gpu = [], True
        runtime = types.SimpleNamespace(
            CUDARuntimeError=self.CUDARuntimeError,
            getDeviceProperties=lambda number: {"name": b"fake", "multiProcessorCount": 1},
            memGetInfo=lambda: (2**30, 2**30),
        )
        cuda = types.SimpleNamespace(
            runtime=runtime,
            Device=self._device,
            MemoryPool=lambda: types.SimpleNamespace(
                malloc="private", free_all_blocks=lambda: self.log.append("freed")
            ),
            get_allocator=lambda: "caller's",
            using_allocator=self._using,
            get_current_stream=lambda: types.SimpleNamespace(synchronize=lambda: self.log.append("synchronised")),
        )
        super().__init__(**vars(emulator.cupy), cuda=cuda)

    def _device(self, number=0):
        if not self.has_gpu:
            raise self.CUDARuntimeError("no driver")
        return type("Device", (nullcontext,), {"id": number})()

    @contextmanager
    def _using(self, allocator):
        self.log.append(allocator)
        yield

    def RawModule(self, *, code, options, name_expressions):
        def get_function(expression):
            kernel = signatures.parse(code)[expression.partition("<")[0]]
            return lambda grid, block, args, *, shared_mem: Launcher("forward")(
                kernel, expression, *grid, *block, shared_mem, args
            )

        return types.SimpleNamespace(get_function=get_function)


def test_auto_follows_device_input_and_frees_its_scratch(emulated, monkeypatch, request):
    from fastmetrics.backends.cuda import cupy_device

    fake = FakeCuPy()
    gemm = types.SimpleNamespace(gemm=lambda transa, transb, a, b, out: np.matmul(a.values, b.values.T, out=out.values))
    for name, module in (
        ("cupy", fake),
        ("cupy.cublas", gemm),
        ("cupyx", types.SimpleNamespace(errstate=lambda linalg: nullcontext())),
    ):
        monkeypatch.setitem(sys.modules, name, module)
    request.addfinalizer(cupy_device._compiled.cache_clear)
    request.addfinalizer(cupy_device._properties.cache_clear)
    rows = DeviceArray(np.eye(3))
    assert fm.reid.from_embeddings(rows, rows, range(3), range(3)).map == 1
    assert fake.log == ["private", "synchronised", "freed"]
    assert fm.reid.from_embeddings(rows, rows, range(3), range(3), backend="cpu").map == 1 and len(fake.log) == 3
    fake.has_gpu = False
    with pytest.raises(NoGpuError, match=r"no usable GPU.*'cuda12' or 'cuda13'"):
        fm.topk.from_scores(np.eye(2), [0, 1], backend="cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
class TestOnACard:
    def test_past_two_to_the_31_elements(self, gpu):
        count = 2**31 + 5
        labels = gpu.xp.zeros(count, np.uint8)
        labels[-3:] = 1
        assert fm.confusion.from_labels(target=labels, pred=labels, num_classes=2).tp.tolist() == [count - 3, 3]
        scores = gpu.xp.zeros((2**15 + 1, 2**16), np.float16)
        scores[-1, -1] = 1
        assert fm.topk.from_scores(scores, np.full(len(scores), 2**16 - 1)).ranks[-2:].tolist() == [2**16, 1]

    @pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
    def test_torch_tensors_on_a_side_stream(self, gpu, dtype):
        torch = pytest.importorskip("torch")
        with torch.cuda.stream(torch.cuda.Stream()):
            rows = (torch.randn(4000, 2000, device="cuda") @ torch.randn(2000, 64, device="cuda")).to(
                getattr(torch, dtype)
            )
            ours = fm.reid.leave_one_out(rows.requires_grad_(), np.arange(4000) % 300)
        assert ours.to_dict() == fm.reid.leave_one_out(rows.cpu(), np.arange(4000) % 300).to_dict()

    def test_no_scratch_is_left_in_cupys_pool(self, gpu):
        rows, pool = gpu.xp.ones((3000, 8)), gpu.xp.get_default_memory_pool()
        before = pool.total_bytes()
        fm.recsys.top_k(rows, rows, 3)
        assert pool.total_bytes() == before
