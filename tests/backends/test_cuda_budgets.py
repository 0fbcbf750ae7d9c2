"""Work stays on the card: how often a call waits for it, asks it for memory, and launches a kernel."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.cuda.primitives import Primitives
from tests.emulator import on_card
from tests.emulator.arrays import Meter


def probabilities(rng, *shape):
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1]).astype(np.float32)


UPDATES = {
    "top-k": lambda rng: (fm.topk.Accumulator, {"scores": probabilities(rng, 32, 100), "target": np.arange(32)}),
    "labels": lambda rng: (
        functools.partial(fm.confusion.Accumulator, 19, 255),
        {name: rng.integers(0, 19, (2, 30, 40), np.uint8) for name in ("target", "pred")},
    ),
    "logits, per image": lambda rng: (
        functools.partial(fm.confusion.Accumulator, 5, per_image=True),
        {"target": rng.integers(0, 5, (2, 9, 8)), "scores": rng.standard_normal((2, 5, 9, 8)).astype(np.float16)},
    ),
    "a thousand classes": lambda rng: (
        functools.partial(fm.confusion.Accumulator, 1000),
        {"target": np.arange(32), "scores": probabilities(rng, 32, 1000)},
    ),
    "binary masks": lambda rng: (
        functools.partial(fm.confusion.Accumulator, 2),
        {"target": rng.random((2, 9, 8)) < 0.5, "scores": rng.random((2, 9, 8)), "threshold": 0.5},
    ),
    "lanes": lambda rng: (
        fm.lanes.Accumulator,
        {"scores": rng.standard_normal((2, 201, 18, 4)), "target": rng.integers(-1, 201, (2, 18, 4))},
    ),
    "binary ROC": lambda rng: (fm.roc.Accumulator, {"scores": rng.random(200), "target": np.arange(200.0) % 2}),
    "ROC of -1 and 1": lambda rng: (fm.roc.Accumulator, {"scores": rng.random(200), "target": np.resize([-1, 1], 200)}),
    "ROC of classes": lambda rng: (
        fm.roc.Accumulator,
        {"scores": probabilities(rng, 200, 5), "target": np.arange(200) % 5},
    ),
    "ROC of one-hot rows": lambda rng: (
        fm.roc.Accumulator,
        {"scores": probabilities(rng, 200, 5), "target": np.eye(5)[np.arange(200) % 5]},
    ),
}


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_waits_once_and_asks_for_no_memory(emulated, rng, name):
    make, batch = UPDATES[name](rng)
    ours, theirs = make(backend=emulated), make(backend="reference")
    moved = {key: on_card(value) if isinstance(value, np.ndarray) else value for key, value in batch.items()}
    for _ in range(2):  # a matrix is counted into a copy, so two take turns
        ours.update(**moved)
    with Meter.counting() as counts:
        for _ in range(31):
            ours.update(**moved)
    is_roc = isinstance(ours, fm.roc.Accumulator)
    assert counts.waits == 31
    assert counts.allocations <= (2 * 5 if is_roc else 0)  # its two arrays double five times
    assert counts.launches <= 31 * (40 if is_roc else 6)
    for _ in range(33):
        theirs.update(**batch)
    assert ours.compute().flat() == pytest.approx(theirs.compute().flat(), nan_ok=True)


def without_kernels(backend):
    """The host's side of a job too large to emulate. No pair is open, and all that the host reads is ordinary."""

    def launcher(kernel, expression, blocks, threads, shared_bytes, arguments):
        Meter.launches += 1
        for (_, name), value in zip(kernel.parameters, arguments, strict=True):
            if kernel.name in {"norms", "measure_rows", "score_pairs"} and name in {"out", "lengths", "products"}:
                value.values[:] = np.linspace(0.5, 1, len(value))
            if (kernel.name, name) == ("list_matches", "stops"):
                value.values[:] = arguments[-3].values + 1
            if kernel.name == "place_matches" and name in {"wrong_before", "has_ties"}:
                value.values[:] = 0

    return Primitives(replace(backend.device, launcher=launcher))


def common_direction(rows, width):
    values = np.ones((rows, width), np.float16)
    values[:, 0] = np.arange(rows) % 3
    return on_card(values)


def reid(backend, queries, items, width):
    labels = [on_card(np.arange(count) % each) for each in (items // 20, 6) for count in (queries, items)]
    sides = common_direction(queries, width), common_direction(items, width)
    return lambda: fm.reid.from_embeddings(*sides, *labels, metric="dot", backend=backend)


def top_20(backend, users, items, width):
    sides = common_direction(users, width), common_direction(items, width)
    return lambda: fm.recsys.top_k(*sides, 20, backend=backend)


@pytest.mark.parametrize(
    ("job", "sizes"), [(reid, (3368, 515_913, 512)), (top_20, (10_000, 10**6, 64)), (top_20, (256, 10**6, 64))]
)
def test_the_large_jobs_wait_at_most_ten_times(emulated, job, sizes):
    call = job(without_kernels(emulated), *sizes)
    with Meter.counting() as counts:
        call()
    assert counts.waits <= 10
    assert counts.launches <= 400


def test_so_do_small_ones_with_their_kernels(emulated, rng):
    rows = on_card(1 + rng.standard_normal((3000, 16), np.float32))
    ids, cams = on_card(np.arange(3000) % 1000), on_card(np.arange(3000) % 7)
    for job in (
        lambda: fm.reid.from_embeddings(rows[:9], rows, ids[:9], ids, cams[:9], cams, backend=emulated),
        lambda: fm.recsys.top_k(rows[:9], rows, 20, backend=emulated),
    ):
        with Meter.counting() as counts:
            job()
        assert counts.waits <= 10


def test_jobs_on_all_pairs_wait_a_few_times(emulated, rng):
    rows, ids = on_card(1 + rng.standard_normal((400, 16), np.float32)), np.arange(400) % 100
    for most, job in (
        (10, lambda: fm.verification.all_pairs(rows, ids, backend=emulated)),
        (20, lambda: fm.generative.from_features(rows, rows[:99], metrics="prdc", backend=emulated)),
        (5, lambda: fm.generative.from_features(rows, rows[:99], metrics="kid", kid_subsets=9, backend=emulated)),
        (20, lambda: fm.reid.leave_one_out(rows, ids, rerank=fm.reid.KReciprocal(5, 2), backend=emulated)),
    ):
        with Meter.counting() as counts:
            job()
        assert counts.waits <= most


def test_listed_candidates_wait_three_times(emulated, rng):
    given = rng.standard_normal((40, 16)), rng.standard_normal((90, 16)), rng.integers(0, 90, (40, 10))
    moved = [on_card(each) for each in given]
    with Meter.counting() as counts:
        found = fm.rprecision.from_candidates(*moved, backend=emulated)
    assert counts.waits <= 3
    assert found.to_dict() == fm.rprecision.from_candidates(*given, backend="reference").to_dict()


@pytest.mark.parametrize("put", [on_card, np.asarray])
def test_the_frechet_distance_waits_little(emulated, rng, put):
    samples = [rng.standard_normal((200, 30)) * np.logspace(0, -2, 30) for _ in range(2)]
    sides = [(rows.mean(axis=0), np.cov(rows.T)) for rows in samples]
    moved = [tuple(map(put, side)) for side in sides]
    with Meter.counting() as counts:
        found = fm.fid.from_stats(*moved, backend=emulated)
    wanted = fm.fid.from_stats(*sides, backend="reference")
    assert counts.waits <= 3
    assert (found.value, found.settings, found.standard) == (pytest.approx(wanted.value), wanted.settings, None)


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
        assert 0 < Meter.peak - before <= limit + 40 * len(rows) and Meter.live == before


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
