"""What is particular to the cuda backend's kernels: each screen, their bounds, and the known answers."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given

import fastmetrics as fm
from fastmetrics import dispatch
from fastmetrics.backends import cpu, reference
from fastmetrics.backends.cuda import (
    CudaBackend,
    known_answers,
    matching,
    ranks,
    screens,
    self_check,
    signatures,
    tallies,
    top_k,
)
from fastmetrics.backends.cuda.primitives import Primitives
from fastmetrics.backends.cuda.screens import Float32Screen, Float64Screen
from fastmetrics.backends.cuda.tensor_cores import MAX_WIDTH, ListingScreen, SlicedScreen
from fastmetrics.backends.cuda.tiles import Tile
from fastmetrics.core.extras import WrongKernelError
from fastmetrics.dispatch import fallback, ranking
from fastmetrics.primitives.ranking import ItemLists, Matrix, Ties
from fastmetrics.primitives.run import Run
from tests import emulator
from tests import generators as gen
from tests.backends.cuda_jobs import JOBS, assert_as_on_the_host
from tests.backends.sessions import started
from tests.backends.test_bounds import both_signs, in_sequence, problems, rounding_up
from tests.backends.test_ranking import all_true_scores, assert_counts_match


@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.sanitized
def test_true_scores_have_the_cpus_bits(gpu, rng, metric, dtype):
    sides = [gen.typed(rng.standard_normal((rows, 77)) * rng.choice([1, 1e-6, 1e-40], 77), dtype) for rows in (3, 9)]
    with started(gpu.backend) as (backend, run):
        ours = all_true_scores(backend, run, ranking.embeddings(backend, run, *map(gpu.put, sides), ("q", "g"), metric))
    np.testing.assert_array_equal(
        ours, all_true_scores(cpu, Run(), ranking.embeddings(cpu, Run(), *sides, ("q", "g"), metric))
    )


def device_of(place):
    return dispatch.open_backend(place.backend).device


def prepared(device, queries, items, metric="dot", bias=None):
    backend = Primitives(device)
    return backend.prepare(ranking.embeddings(backend, Run(), queries, items, ("q", "g"), metric, bias), Run())


def true_scores(queries, items, metric="dot", bias=None):
    return all_true_scores(cpu, Run(), ranking.embeddings(cpu, Run(), queries, items, ("q", "g"), metric, bias))


@pytest.mark.parametrize("trouble", ["none", "duplicates", "offset", "skewed", "collapsed"])
@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
@pytest.mark.sanitized
def test_every_screen_alone_gives_the_reference_of_the_true_scores(gpu, rng, metric, trouble):
    sides = [gen.vectors(rng, rows, 40, trouble).astype(np.float32) for rows in (19, 1300)]
    truth, skipped = Matrix(true_scores(*sides, metric), "truth"), gen.item_lists(rng, 19, 1300, 30)
    for precision in device_of(gpu).precisions:
        backend = Primitives(replace(device_of(gpu), precisions=(precision,)))
        with backend.session():
            scores = ranking.embeddings(backend, Run(), *map(gpu.put, sides), ("q", "g"), metric)
            found = backend.top_k(scores, 7, skipped, Run())
            np.testing.assert_array_equal(found, reference.top_k(truth, 7, skipped, Run()))
            assert_counts_match(backend, Run(), scores, truth, rng, 4)


@pytest.mark.sanitized
def test_more_rows_than_one_block_takes_equal_the_reference(gpu, rng):
    users, items, ids = rng.standard_normal((270, 8)), rng.standard_normal((300, 8)), np.arange(300) % 90
    for job in (
        lambda **how: fm.recsys.top_k(users, items, 3, **how)[0],
        lambda **how: fm.reid.from_embeddings(users, items, ids[:270], ids, **how).ap,
    ):
        np.testing.assert_array_equal(job(backend=gpu.backend), job(backend="reference"))


@pytest.fixture
def launches(monkeypatch, emulated):
    """Each launch's kernel and its number of blocks."""
    seen, launch = [], type(emulated.device.launcher).__call__

    def logged(launcher, kernel, expression, blocks, *rest):
        seen.append((expression, blocks))
        launch(launcher, kernel, expression, blocks, *rest)

    monkeypatch.setattr(type(emulated.device.launcher), "__call__", logged)
    return seen


def screens_in(launches):
    names = {"list_codes": "int8", "multiply_slices": "int8"}
    names |= {f"{kernel}<float": "float32" for kernel in ("list_products", "count_screened")}
    names |= {f"{kernel}<double": "float64" for kernel in ("list_products", "count_screened")}
    used = {name for expression, _ in launches for start, name in names.items() if expression.startswith(start)}
    has_float_screen = any(expression.startswith("move_rows") for expression, _ in launches)
    return used if has_float_screen else used - {"float32"}  # two slices' products are float32 too


def test_features_after_a_relu_stay_on_the_int8_screens(emulated, launches, rng):
    ids = np.arange(3000) % 1000
    rows = np.maximum(3 + rng.standard_normal((1000, 64))[ids] + 0.5 * rng.standard_normal((3000, 64)), 0)
    assert np.mean(rows[:9] @ rows[9:99].T) / np.mean(np.vecdot(rows, rows)) > 0.85
    fm.reid.from_embeddings(rows[:8], rows, ids[:8], ids, backend=emulated)
    fm.recsys.top_k(rows[:8], rows, 5, metric="cosine", backend=emulated)
    assert screens_in(launches) == {"int8"}


def test_int8_gives_way_where_it_cannot_tell_the_items_apart(emulated, launches, rng):
    users, items = rng.standard_normal((2, 16)), both_signs(*(1 + 1e-4 * rng.standard_normal((10_000, 16))))
    found = fm.recsys.top_k(users, items, 1, backend=emulated)[0]
    np.testing.assert_array_equal(found, fm.recsys.top_k(users, items, 1, backend="reference")[0])
    assert screens_in(launches) == {"int8", "float32"}


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_one_query_is_shared_among_blocks_and_sorted_items_do_no_harm(emulated, launches, monkeypatch, precision):
    items = np.linspace(-1, 1, 40_000)[:, None] ** 3
    counts, find = [], top_k.BestItems.find
    monkeypatch.setattr(
        top_k.BestItems, "find", lambda *given: [find(*given), counts.append(given[0].newly_settled())][0]
    )
    monkeypatch.setattr(screens, "LOOKS", ())
    found = fm.recsys.top_k([[1.0]], items, 3, backend=emulator.EmulatedBackend("forward", (precision,)))[0]
    assert found.tolist() == [[39_999, 39_998, 39_997]]
    assert counts[0] < 400
    assert max(blocks for expression, blocks in launches if expression.startswith("list_")) >= 3


def test_cards_without_tensor_cores_keep_the_float32_screen(launches):
    backend = emulator.EmulatedBackend("forward", ("float32", "float64"))
    assert fm.reid.leave_one_out(np.repeat(np.eye(50), 2, axis=0), np.arange(100) // 2, backend=backend).map == 1
    assert screens_in(launches) == {"float32"}


@pytest.mark.sanitized
def test_targets_too_many_for_one_block_to_sort(gpu, monkeypatch, rng):
    monkeypatch.setattr(ranks, "MAX_BLOCK_SORTED", 8)
    values = np.rint(5 * rng.standard_normal((4, 200)))
    with started(gpu.backend) as (backend, run):
        assert_counts_match(backend, run, Matrix(gpu.put(values), ""), Matrix(values, ""), rng, 150)


@pytest.mark.sanitized
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("distinct", [1, 40, 10**9])
def test_roc_with_more_positives_than_one_block_takes(gpu, rng, dtype, distinct):
    scores = (rng.integers(0, distinct, (10_000, 2)) / distinct - 0.5).astype(dtype)
    flags = rng.random(scores.shape) < [0.5, 0.001]
    with started(gpu.backend) as (backend, run):
        found = backend.separate(gpu.put(scores), gpu.put(flags), run)
    wanted = reference.separate(scores, flags, Run())
    assert [each[:4] for each in found] == [each[:4] for each in wanted]
    np.testing.assert_allclose(found, wanted, rtol=1e-12)


@pytest.mark.sanitized
@pytest.mark.parametrize("ties", get_args(Ties))
def test_more_matches_than_shared_memory_or_one_thread_takes(gpu, monkeypatch, rng, ties):
    monkeypatch.setattr(tallies, "MAX_SHARED_TARGETS", 100)
    monkeypatch.setattr(matching, "COLLECTED_AT_ONCE", 300)
    query, gallery = (np.rint(3 * rng.standard_normal((rows, 5))) for rows in (9, 700))
    labels = [rng.integers(-1, 3, rows) for rows in (9, 700, 9, 700)]
    how = {"metric": "euclidean", "ties": ties}
    found = fm.reid.from_embeddings(gpu.put(query), gpu.put(gallery), *labels, **how, backend=gpu.backend)
    assert found.to_dict() == fm.reid.from_embeddings(query, gallery, *labels, **how, backend="reference").to_dict()


class Kept(screens.Collector):
    """Keeps one tile's screened scores, and their bounds."""

    def take(self, tile, products):
        gain, offset, bound = products["query_terms"].get().T[..., None]
        addends = products["addends"].get() if products["has_addends"] else 0
        self.screened, self.bound = products["products"].get() * gain + offset + addends, bound


def share_reached(device, kind, *problem):
    with device.session():
        scores = prepared(device, *problem)
        collector, screen = Kept(device, scores, Run()), kind(is_finest=True)
        screen.begin(collector)
        screen.hand_over(collector, Tile.of(device, scores.items, slice(0, scores.shape[1])))
    return (np.abs(collector.screened - true_scores(*problem)) / collector.bound).max()


@given(problems())
def test_the_bounds_hold_against_the_true_scores(gpu, problem):
    device = device_of(gpu)
    for precision in device.precisions:
        assert share_reached(device, tallies.SCREENS[precision], *problem) <= 1


@pytest.mark.parametrize("width", [2**9, 2**14])
def test_the_float32_bound_is_reached_by_a_sum_in_sequence(emulated, width):
    def in_the_worst_order(a, b, out):
        out.values[:] = in_sequence(a.values, b.values)

    rows = both_signs(rounding_up(width, np.float32))
    device = replace(emulated.device, times_transposed=in_the_worst_order)
    assert 0.5 < share_reached(device, Float32Screen, rows, rows.copy()) <= 1


@pytest.mark.parametrize("kind", [Float32Screen, Float64Screen])
def test_the_float_bounds_hold_against_true_scores_where_all_roundings_point_up(gpu, kind):
    rows = both_signs(rounding_up(2**14, kind.dtype))
    assert share_reached(device_of(gpu), kind, rows, rows.copy()) <= 1


def rounding_down(width, code):
    """Rows whose codes, but for the first, all lose the same."""
    return both_signs(np.append(127, np.full(width - 1, code)))


@pytest.mark.parametrize("width", [64, MAX_WIDTH])
@pytest.mark.parametrize("code", [3 + 126.499 / 254, 3 + 0.499 / 254], ids=["the low slices", "the misses"])
def test_the_bound_on_two_slices_is_reached(emulated, width, code):
    rows = rounding_down(width, code)
    assert (0.5 if width > 64 else 0.05) < share_reached(emulated.device, SlicedScreen, rows, rows.copy()) <= 1


def reaches_its_own_score(device, rows):
    """Whether the listing screen lets item 0 through, for a row whose floor is that very item's score."""
    with device.session():
        scores = prepared(device, rows, rows.copy())
        collector = top_k.BestItems(device, scores, 1, ItemLists.empty(2), 2, Run())
        collector.stride = 1
        collector.lists["best_scores"][:, 0] = float(true_scores(rows, rows)[0, 0])
        screen = ListingScreen(is_finest=True)
        screen.begin(collector)
        screen.hand_over(collector, Tile.of(device, scores.items, slice(0, 2)))
        return collector.newly_settled() > 0


@pytest.mark.parametrize("width", [64, MAX_WIDTH])
def test_the_listing_screen_needs_most_of_its_bound(planted, emulated, width):
    rows = rounding_down(width, 100.499)
    assert reaches_its_own_score(emulated.device, rows)
    (cut_down, *_) = planted("(slack_of(own, group) - floor)", "(0.8 * slack_of(own, group) - floor)")
    assert not reaches_its_own_score(cut_down.device, rows)


@pytest.mark.parametrize(
    ("primitive", "variant"),
    [
        *(
            (name, ("float32", "float32"))
            for name in (
                "score_items",
                "count_ahead",
                "rank_matches",
                "top_k",
                "count_candidates",
                "sift",
                "neighbours",
                "count_inside",
                "sum_kernel",
            )
        ),
        *(("score_items", pair) for pair in (("bfloat16", "float16"), ("bool", "int8"), ("uint64", "float64"))),
        *(
            (name, (kind,))
            for name in (
                "norms",
                "score_items",
                "count_ahead",
                "rank_matches",
                "rank_labels",
                "separate",
                "add_samples",
            )
            for kind in ("float32", "bfloat16", "uint64", "bool")
            if (name, kind) != ("separate", "bfloat16")
        ),
        *(
            ("count_pairs", (target, pred, meaning))
            for target, pred in (("uint8", "uint8"), ("int64", "float16"), ("bfloat16", "bool"), ("bool", "int32"))
            for meaning in ("labels", "scores")
        ),
        *(("count_columns", (target, "float16", "scores")) for target in ("bool", "int64", "float32")),
        *(("count_below", (kind,)) for kind in ("float32", "int64")),
        ("root_trace", ("float64",)),
        ("direct_traces", ("float64",)),
    ],
)
@pytest.mark.sanitized
def test_the_known_answers_are_the_references(gpu, primitive, variant):
    device = device_of(gpu)
    with device.session():
        differences = [
            self_check._difference(each) for each in known_answers.CHECKS[primitive].answers(device, *variant)
        ]
    assert differences and not any(differences)


@pytest.mark.parametrize(
    ("sound", "broken", "primitive"),
    [
        ("items.words[0], items.words[1]", "items.words[1], items.words[0]", "top_k"),
        ("slack * terms[GAIN]", "0", "rank_matches"),
        ("column < ties_before", "false", "rank_labels"),
        ("end_run();\n        __syncthreads();", "end_run();", "count_pairs"),
    ],
)
def test_a_wrong_kernel_is_refused_before_it_gives_a_number(planted, unchecked, sound, broken, primitive):
    backend, rows = CudaBackend(planted(sound, broken)[0].device), np.eye(3)
    jobs = {
        "top_k": lambda: fm.recsys.top_k(rows, rows, 1, backend=backend),
        "rank_matches": lambda: fm.reid.from_embeddings(rows, rows, range(3), range(3), backend=backend),
        "rank_labels": lambda: fm.topk.from_scores(rows, range(3), backend=backend),
        "count_pairs": lambda: fm.confusion.from_scores(rows, range(3), backend=backend),
    }
    for _ in range(2):
        with pytest.raises(WrongKernelError, match=rf"{primitive} of .* the emulator.* differ; .* the reference has"):
            jobs[primitive]()


def test_a_pass_is_remembered_by_device_type_and_source(emulated, unchecked, launches, monkeypatch):
    def is_checked(device, dtype):
        self_check._passed.clear()  # as in a new process
        launches.clear()
        fm.topk.from_scores(np.eye(2, dtype=dtype), [0, 1], backend=CudaBackend(device))
        return len(launches) > 1

    assert is_checked(emulated.device, np.float32)
    assert not is_checked(emulated.device, np.float32)
    assert is_checked(emulated.device, np.float16)
    assert is_checked(replace(emulated.device, identity="a newer driver"), np.float32)
    monkeypatch.setattr(self_check, "_source_digest", lambda: "a newer source")
    assert is_checked(emulated.device, np.float32)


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

    def test_scratch_stays_out_of_cupys_pool_and_can_be_released(self, gpu):
        rows, pool = gpu.xp.arange(24_000.0).reshape(3000, 8), gpu.xp.get_default_memory_pool()
        before = pool.total_bytes()
        fm.recsys.top_k(rows, rows, 3)
        kept = device_of(gpu).pool._blocks
        assert pool.total_bytes() == before and kept.total_bytes()
        fm.release_gpu_memory()
        assert not kept.total_bytes()

    @pytest.mark.sanitized
    @pytest.mark.parametrize("name", JOBS)
    def test_every_job_gives_the_hosts_values(self, gpu, name):
        assert_as_on_the_host(name, JOBS[name](gpu.xp.asarray))

    @pytest.mark.parametrize("library", ["torch", "cupy"])
    @pytest.mark.parametrize("name", JOBS)
    def test_every_job_follows_a_busy_side_stream_and_leaves_it_current(self, gpu, library, name):
        """The input is written only after a long kernel, so a call that does not wait for it reads zeros."""
        import torch

        stream = gpu.xp.cuda.Stream(non_blocking=True)
        for_torch = torch.cuda.ExternalStream(stream.ptr)

        def put(values):
            ready = torch.as_tensor(np.ascontiguousarray(values), device="cuda")
            late = torch.zeros_like(ready)
            torch.cuda.synchronize()
            with torch.cuda.stream(for_torch):
                torch.cuda._sleep(10**7)
                late.copy_(ready)
                ready.record_stream(for_torch)
            return late if library == "torch" else gpu.xp.asarray(late)

        users = stream if library == "cupy" else gpu.xp.cuda.Stream(non_blocking=True)
        users.use()
        try:
            with torch.cuda.stream(for_torch if library == "torch" else None):
                found = JOBS[name](put)
            assert gpu.xp.cuda.get_current_stream() == users
        finally:
            gpu.xp.cuda.Stream.null.use()
        assert_as_on_the_host(name, found)

    def test_the_cpu_answers_after_a_real_compile_error(self, gpu, unchecked, monkeypatch):
        monkeypatch.setattr(fallback, "_reported", set())
        kernel = signatures.signatures()["rank_labels"]
        monkeypatch.setitem(signatures.signatures(), "rank_labels", replace(kernel, source="not C++"))
        with pytest.warns(UserWarning, match="on the CPU from now on.*CompileException"):
            assert_as_on_the_host("top-k", JOBS["top-k"](gpu.xp.asarray))

    def test_the_cpu_answers_when_the_card_is_really_full(self, gpu, monkeypatch):
        monkeypatch.setattr(fallback, "_reported", set())
        monkeypatch.setattr(device_of(gpu).pool, "_blocks", gpu.xp.cuda.MemoryPool())
        device_of(gpu).pool._blocks.set_limit(1)
        with pytest.warns(UserWarning, match="whenever the GPU is full"):
            assert_as_on_the_host("labels", JOBS["labels"](gpu.xp.asarray))
