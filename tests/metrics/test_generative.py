"""KID and the ball metrics, from features."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import fastmetrics as fm
from fastmetrics.backends import cpu

BALLS = "precision", "recall", "density", "coverage"


def ball_values(result):
    return [getattr(result, name) for name in BALLS]


def by_definition(real, generated, k):
    real_radii, generated_radii = (np.sort(cdist(x, x, "sqeuclidean"))[:, k] for x in (real, generated))
    distances = cdist(real, generated, "sqeuclidean")
    inside = distances < real_radii[:, None]
    recall = (distances < generated_radii).any(axis=1).mean()
    return pytest.approx(
        [inside.any(axis=0).mean(), recall, inside.sum(axis=0).mean() / k, inside.any(axis=1).mean()], 1e-12
    )


def after_relu(rng, samples, width=24):
    return np.maximum(rng.normal(size=(samples, 6)) @ np.cos(np.arange(6 * width)).reshape(6, width) + 0.2, 0).astype(
        np.float32
    )


def test_worked_balls_are_strict(place):
    """The real radii are 1, 1, 2 and 7, and the generated 4.5, 4.5 and 25. Point 5 is on the edge of 3's ball."""
    real, generated = place.put([[0.0], [1], [3], [10]]), place.put([[0.5], [5], [30]])
    result = fm.generative.from_features(real, generated, metrics="prdc", k=1, backend=place.backend)
    assert ball_values(result) == [2 / 3, 1, 1, 3 / 4] and result.fid is None and list(result.flat()) == list(BALLS)


def test_worked_kid(backend):
    """The kernel is 1 within the real set, 27 within the generated, and 1, 1, 8 and 27 across."""
    result = fm.generative.from_features([[0], [1]], [[1], [2]], metrics="kid", kid_subsets=None, backend=backend)
    assert result.kid == 1 + 27 - 2 * 37 / 4 and np.isnan(result.kid_std)


@given(
    st.integers(0, 2**32 - 1),
    st.tuples(st.integers(5, 150), st.integers(5, 150), st.sampled_from([1, 3, 33]), st.integers(1, 4)),
    st.sampled_from([2, 5, 1000]),
    st.sampled_from([(np.float32, 0), (np.float16, 0), (np.int16, 0), (np.float64, 1e9)]),
    st.sampled_from([None, 2**16]),
)
def test_balls_equal_their_definition(place, seed, sizes, levels, kind, memory_limit):
    """Whole numbers of few levels repeat and tie, and their distances are exact."""
    (*counts, width, k), (dtype, offset), rng = sizes, kind, np.random.default_rng(seed)
    real, generated = ((rng.integers(levels, size=(count, width)) + offset).astype(dtype) for count in counts)
    how = {"backend": place.backend, "memory_limit": memory_limit}
    result = fm.generative.from_features(place.put(real), place.put(generated), metrics="prdc", k=k, **how)
    assert ball_values(result) == by_definition(real, generated, k)


@pytest.mark.parametrize(
    "generator", ["fair", "copies", "one point", "three modes", "nearly one point", "some repeats"]
)
def test_unusual_generators(place, rng, generator):
    real = after_relu(rng, 300)
    fair = after_relu(rng, 280)
    generated = {
        "fair": fair,
        "copies": real.copy(),
        "one point": real[[7] * 280],
        "three modes": fair[np.arange(280) % 3],
        "nearly one point": real.mean(axis=0) + 1e-6 * fair.astype(np.float64),
        "some repeats": fair[np.maximum(np.arange(280), 6)],
    }[generator]
    for sides in ((real, generated), (generated, real)):
        result = fm.generative.from_features(*map(place.put, sides), metrics="prdc", backend=place.backend)
        assert ball_values(result) == by_definition(*sides, 5)


def test_a_collapsed_generator_is_one_row(rng, monkeypatch):
    shapes, count_inside = [], cpu.count_inside
    monkeypatch.setattr(
        cpu, "count_inside", lambda scores, *rest: shapes.append(scores.shape) or count_inside(scores, *rest)
    )
    fm.generative.from_features(after_relu(rng, 50), np.ones((100_000, 24), np.float32), metrics="prdc")
    assert shapes == [(50, 1)]


def test_many_blocks_and_threads_agree_with_prdc(rng):
    from prdc import compute_prdc

    real, generated = (rng.normal(size=(count, 40)) / np.arange(1, 41) for count in (2500, 2100))
    results = [fm.generative.from_features(real, generated, kid_subsets=2, threads=threads) for threads in (1, 5)]
    assert ball_values(results[0]) == pytest.approx(list(compute_prdc(real, generated, 5).values()))
    assert results[0].flat() | {"fid": 0} == results[1].flat() | {"fid": 0}


@pytest.mark.parametrize("memory_limit", [None, 2**15])
def test_kid_is_that_of_torch_fidelity(place, rng, memory_limit):
    from torch_fidelity.metric_kid import kid_features_to_metric

    real, generated = after_relu(rng, 90, 37), 1.1 * after_relu(rng, 70, 37)
    options = {"kid_subsets": 4, "kid_subset_size": 50}
    sides = (torch.from_numpy(side).double() for side in (generated, real))
    theirs = kid_features_to_metric(*sides, **options, rng_seed=2020, verbose=False)
    how = {"backend": place.backend, "memory_limit": memory_limit}
    ours = fm.generative.from_features(
        place.put(real), place.put(generated), metrics="kid", seed=2020, **options, **how
    )
    assert [ours.kid, ours.kid_std] == pytest.approx(list(theirs.values()), rel=1e-9)


def test_a_small_set_says_what_it_used(rng):
    real, generated = after_relu(rng, 40), after_relu(rng, 30)
    result = fm.generative.from_features(torch.from_numpy(real).bfloat16(), generated.tolist())
    assert (result.settings["kid_subset_size"], result.real_samples, result.generated_samples) == (30, 40, 30)
    assert result.fid == fm.fid.from_features(torch.from_numpy(real).bfloat16(), generated.tolist()).value
    assert result.to_dict()["settings"]["real_samples"] == 40 and not fm.compare(result.to_dict(), result)[0].worse


def test_a_further_checkpoint_pays_nothing_for_the_real_set(rng, monkeypatch):
    rows = after_relu(rng, 60)
    real, sets = fm.generative.Features(rows), [after_relu(rng, 50) for _ in range(2)]
    wanted = fm.generative.from_features(rows, sets[1]).to_dict()
    rows[:] = 0
    fm.generative.from_features(real, sets[0])
    spies = {name: Mock(wraps=getattr(cpu, name)) for name in ("neighbours", "sum_kernel", "cholesky", "count_inside")}
    for name, spy in spies.items():
        monkeypatch.setattr(cpu, name, spy)
    assert fm.generative.from_features(real, sets[1]).to_dict() == wanted
    assert [spy.call_count for spy in spies.values()] == [1, 2, 1, 1]


def test_the_accumulator(place, rng):
    real, generated = after_relu(rng, 40), after_relu(rng, 30)
    options = {"kid_subsets": 2, "kid_subset_size": 9, "backend": place.backend}
    first, second = (fm.generative.Accumulator(**options) for _ in range(2))
    first.update(place.put(real[:25]), real=True)
    second.update(place.put(generated), real=False)
    second.update(place.put(real), real=True, mask=np.arange(40) >= 25)
    restored = first.blank()
    restored.load_state_dict(first.merge(second).state_dict())
    wanted = fm.generative.from_features(real, generated, **options).flat()
    assert first.compute().flat() == restored.compute().flat() == wanted and first.headline_names() == list(wanted)


def test_in_a_training_loop(rng):
    from fastmetrics.dropin.torchmetrics import Metric

    real, generated = after_relu(rng, 40), after_relu(rng, 30)
    metric = Metric(fm.generative.Accumulator(kid_subset_size=9), reference=fm.generative.Features(real))
    for numbers in np.split(np.append(rng.permutation(30), [0, 1]), 4):
        metric.update(generated[numbers], real=False, indices=numbers)
    wanted = fm.generative.from_features(real, generated, kid_subset_size=9).flat()
    assert {name: each.item() for name, each in pickle.loads(pickle.dumps(metric)).compute().items()} == wanted


ONES = np.ones((6, 3))


@pytest.mark.parametrize(
    ("generated", "options", "message"),
    [
        (ONES[:5], {}, "generated has 5 samples.*needs 6"),
        (ONES[:1], {"metrics": "kid"}, "at least 2"),
        (ONES[:, :2], {}, "same width"),
        *((ONES * np.nan, {"metrics": name}, "generated has NaN in row 0") for name in ("fid", "kid", "prdc")),
        (ONES * 1e90, {"metrics": "kid"}, "too large for KID"),
        (ONES, {"metrics": ["is"]}, "each of metrics"),
        (fm.fid.Stats(ONES[0], np.eye(3)), {}, "only statistics.*metrics='fid'"),
    ],
)
def test_refusals(backend, generated, options, message):
    with pytest.raises(ValueError, match=message):
        fm.generative.from_features(ONES, generated, backend=backend, **options)


def test_omniglot(data, expected):
    gallery, query = (np.load(data / "omniglot" / f"{side}.npz")["features"] for side in ("gallery", "query"))
    wanted = expected["omniglot"]
    result = fm.generative.from_features(gallery, query)
    assert ball_values(result) == pytest.approx([wanted["prdc_real_gallery_k5"][name] for name in BALLS], abs=1e-8)
    assert result.fid == pytest.approx(wanted["frechet_query_vs_gallery"])
    all_pairs = fm.generative.from_features(gallery[:544], query, metrics="kid", kid_subsets=None)
    assert all_pairs.kid == pytest.approx(wanted["kid_all_pairs_first_544_gallery_rows"], abs=1e-10)
