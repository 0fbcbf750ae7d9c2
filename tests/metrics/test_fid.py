import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

import fastmetrics as fm
from fastmetrics.dropin.pytorch_fid import calculate_frechet_distance
from fastmetrics.fid import Stats, factors
from tests import generators as gen

KINDS = ["plain", "decaying", "steep", "low rank", "constant features", "offset", "scaled", "repeated features"]


def features(rng, samples, width, kind):
    rows, rotation = rng.standard_normal((samples, width)), np.linalg.qr(rng.standard_normal((width, width)))[0]
    if kind in {"decaying", "steep"}:
        return rows * np.geomspace(1, 1e-3 if kind == "decaying" else 1e-6, width) @ rotation
    if kind == "low rank":
        return rows[:, : width // 3 + 1] @ rotation[: width // 3 + 1]
    if kind == "constant features":
        rows[:, ::2] = 0.1
    if kind == "repeated features":
        return rows[:, np.arange(width) // 2]
    return rows + 1e7 if kind == "offset" else rows * np.geomspace(1e4, 1e-12, width) if kind == "scaled" else rows


def exact(a, b):
    """The covariance term, from the samples so that no covariance is ever rounded, and the sum of the traces."""
    first, second = ((side - side[0] - (side - side[0]).mean(axis=0)) / np.sqrt(len(side) - 1) for side in (a, b))
    traces = np.sum(first**2) + np.sum(second**2)
    root = linalg.svdvals(np.linalg.qr(first, "r") @ np.linalg.qr(second, "r").T).sum()
    return traces - 2 * root, traces


def test_one_feature(backend):
    result = fm.fid.from_stats((0, 1), (3, 25), backend=backend)
    assert (result.value, result.mean_term, result.covariance_term) == pytest.approx((25, 9, 16))
    assert calculate_frechet_distance([0], [[1]], [3], [[25]], eps=1e-6) == pytest.approx(25)


def test_two_rows_a_side(backend):
    assert fm.fid.from_features(
        [[1, 0, 0], [-1, 0, 0]], [[2, 3, 1], [0, 1, 1]], backend=backend
    ).value == pytest.approx(8)


def test_fewer_samples_than_features(backend, rng):
    rows = rng.standard_normal((10, 64))
    for shift, value in ((0, 0), (0.5, 16)):
        pairs = [(side.mean(axis=0), np.cov(side.T)) for side in (rows, rows + shift)]
        for result in (
            fm.fid.from_features(rows, rows + shift, backend=backend),
            fm.fid.from_stats(*pairs, backend=backend),
        ):
            assert result.value == pytest.approx(value, abs=1e-11) and result.covariance_term >= 0


def test_a_side_without_variance(backend):
    assert fm.fid.from_features(np.ones((5, 2)), [[0, 1], [2, 1]], backend=backend).value == pytest.approx(2)


@given(
    gen.rngs,
    st.sampled_from(KINDS),
    st.sampled_from(KINDS),
    st.sampled_from([1, 2, 9, 40]),
    st.sampled_from([-80, 0, 0, 80]),
)
def test_accuracy_on_awkward_features(place, rng, first_kind, second_kind, width, exponent):
    a, b = (
        features(rng, rng.choice([2, 7, 60, 200]), width, kind) * 10.0**exponent for kind in (first_kind, second_kind)
    )
    covariance_term, traces = exact(a, b)
    ours, theirs = (
        fm.fid.from_features(place.put(a), place.put(b), backend=place.backend),
        fm.fid.from_features(a, b, backend="reference"),
    )
    assert ours.covariance_term == pytest.approx(covariance_term, abs=1e-9 * traces)
    assert ours.value == pytest.approx(theirs.value, abs=1e-9 * traces, rel=1e-14)


@pytest.mark.kernels
@pytest.mark.parametrize("second_kind", ["plain", "steep", "low rank"])
@pytest.mark.parametrize("first_kind", KINDS)
def test_accuracy_at_a_size_that_takes_the_eigenvalue_path(rng, first_kind, second_kind):
    a, b = features(rng, 1500, 330, first_kind), features(rng, 700, 330, second_kind)
    covariance_term, traces = exact(a, b)
    assert fm.fid.from_features(a, b).covariance_term == pytest.approx(covariance_term, abs=1e-9 * traces)


@pytest.mark.parametrize("least", [1e-4, 1e-5, 1e-6, 1e-7, 1e-9])
@pytest.mark.parametrize("shape", ["power law", "one spike", "two plateaus"])
@pytest.mark.parametrize("rotated", [False, True])
def test_spectra_on_both_sides_of_the_switch_to_singular_values(rng, least, shape, rotated):
    width, large = 300, {"power law": 0, "one spike": 1, "two plateaus": 150}[shape]
    variances = (
        np.where(np.arange(width) < large, 1, least)
        if large
        else np.arange(1, width + 1) ** (np.log(least) / np.log(width))
    )
    basis = np.linalg.qr(rng.standard_normal((width, width)))[0] if rotated else np.eye(width)[::-1]
    a, b = (rng.standard_normal((900, width)) * np.sqrt(variances) @ basis for _ in range(2))
    covariance_term, traces = exact(a, b)
    assert fm.fid.from_features(a, b).covariance_term == pytest.approx(covariance_term, abs=1e-9 * traces)


@pytest.mark.parametrize("least", [1e-10, 1e-14, 1e-20])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_spectra_that_run_into_rounding_equal_the_reference(fast, rng, least, dtype):
    rotation, width = np.linalg.qr(rng.standard_normal((300, 300)))[0], 300
    sides = [
        (np.zeros(width), ((rotation * np.geomspace(1, least, width)) @ rotation.T).astype(dtype)),
        (np.zeros(width), np.eye(width) / 20),
    ]
    traces = sum(np.trace(covariance) for _, covariance in sides)
    ours, theirs = (fm.fid.from_stats(*sides, backend=backend).value for backend in (fast.backend, "reference"))
    assert ours == pytest.approx(theirs, abs=1e-9 * traces)


def test_the_value_equals_the_sqrtm_formula(backend, rng):
    a, b = features(rng, 300, 20, "plain"), features(rng, 200, 20, "decaying") + 1
    first, second = np.cov(a.T), np.cov(b.T)
    theirs = np.sum((a.mean(axis=0) - b.mean(axis=0)) ** 2) + np.trace(
        first + second - 2 * linalg.sqrtm(first @ second).real
    )
    assert fm.fid.from_features(a, b, backend=backend).value == pytest.approx(theirs, rel=1e-10)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "uint8"])
@pytest.mark.parametrize("memory_limit", [None, 2**13])
def test_batching_changes_no_bit_and_merging_only_rounding(place, rng, dtype, memory_limit):
    rows = gen.typed(rng.standard_normal((2500, 6)) * 9 + np.arange(2500)[:, None] / 50, dtype)
    whole, batched, first, second = (
        fm.fid.Accumulator(backend=place.backend, memory_limit=memory_limit) for _ in range(4)
    )
    whole.update(place.put(rows))
    for part in np.split(np.arange(2500), [1, 1, 700, 2100]):
        batched.update(place.put(rows[part]))
        with pytest.raises(ValueError, match="NaN in row 1999"):
            batched.update(place.put(np.vstack([np.ones((1999, 6)), np.full((1, 6), np.nan)])))
        if len(part) > 1:
            batched.compute()
    first.update(place.put(rows), mask=np.arange(2500) < 1100)
    second.update(place.put(rows[1100:]))
    stats, merged = whole.compute(), first.merge(pickle.loads(pickle.dumps(second))).compute()
    np.testing.assert_array_equal(batched.compute().covariance, stats.covariance)
    for each in (stats, merged):
        np.testing.assert_allclose(each.covariance, np.cov(np.asarray(rows, float).T), rtol=1e-12)
        np.testing.assert_allclose(each.mean, np.asarray(rows, float).mean(axis=0), rtol=1e-13)
        assert each.count == 2500


@pytest.mark.parametrize(
    ("a", "message"),
    [
        ([[1, 2]], "at least 2 samples, but a has 1"),
        ([[1, 2], [np.nan, 0]], "a has NaN in row 1"),
        ([[1, 2], [0, np.inf]], "a has infinity in row 1"),
        (np.ones((2, 3)), r"\(2, 3\) and b has \(2, 2\)"),
    ],
)
def test_bad_features(backend, a, message):
    with pytest.raises(ValueError, match=message):
        fm.fid.from_features(a, np.eye(2), backend=backend)


@pytest.mark.parametrize(
    ("side", "message"),
    [
        (([0, 0], [[1, 0.5], [0, 1]]), "in b: covariance is not symmetric"),
        (([0, 0], [[1, 2], [2, 1]]), "second covariance is not positive semi-definite"),
        (([0, 0], [[0, 1], [1, 0]]), "not positive semi-definite"),
        (([0, 0], -np.eye(2)), "not positive semi-definite"),
        (([0, 0], [[1, 0], [0, np.nan]]), r"covariance has NaN at \[1, 1\]"),
        (([0, np.nan], np.eye(2)), "mean has NaN at 1"),
        (([0, 0, 0], np.eye(2)), "must be D and D x D"),
        (([0, 0, 0], np.eye(3)), "differ in width"),
    ],
)
def test_bad_statistics(backend, side, message):
    with pytest.raises(ValueError, match=message):
        fm.fid.from_stats(([0, 0], np.eye(2)), side, backend=backend)


@pytest.mark.parametrize("label", ["preset", "weights"])
def test_statistics_of_different_origins_do_not_compare(label):
    first, second = (Stats(0, 1, **{label: value}) for value in ("clean", "tensorflow"))
    with pytest.raises(ValueError, match=f"differ in {label}, 'clean' and 'tensorflow'"):
        fm.fid.from_stats(first, second)
    assert fm.fid.from_stats(first, (0, 1)).value == 0


def test_statistics_are_factored_once_and_cannot_change(monkeypatch):
    calls, factor, covariance = [], factors.unit_factor, np.eye(3)
    monkeypatch.setattr(factors, "unit_factor", lambda *arguments: calls.append(1) or factor(*arguments))
    stats = Stats(np.zeros(3), covariance)
    covariance *= 4
    assert [fm.fid.from_stats(stats, (np.zeros(3), covariance)).value for _ in range(3)] == pytest.approx([3] * 3)
    assert len(calls) == 4 and not stats.covariance.flags.writeable


def test_the_first_file_format_still_opens():
    stats = Stats.load(Path(__file__).parents[1] / "fixtures/fid_stats_v1.npz")
    assert (stats.mean.tolist(), stats.covariance.tolist(), stats.count) == ([1, 2], [[4, 1], [1, 9]], 50)
    assert stats.origin == ("clean", "0123abcd")


def test_files_go_both_ways_with_other_tools(tmp_path, rng):
    accumulator, rows = fm.fid.Accumulator(), rng.standard_normal((3, 8))
    accumulator.update(rows)
    accumulator.compute().save(tmp_path / "ours")
    with np.load(tmp_path / "ours") as saved:
        np.testing.assert_allclose(saved["sigma"], np.cov(rows.T))
        np.savez(tmp_path / "theirs.npz", mu=saved["mu"], sigma=saved["sigma"].astype(np.float32), count="anything")
    assert fm.fid.from_stats(Stats.load(tmp_path / "ours"), Stats.load(tmp_path / "theirs.npz")).value < 1e-5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"mu": [0], "sigma": [[1]], "format_version": 2}, "format version 2"),
        ({"mu": [0]}, "no array named sigma; it has: mu"),
        ({"mu": np.array([print], object), "sigma": [[1]]}, "never loaded"),
    ],
)
def test_bad_files(tmp_path, content, message):
    np.savez(tmp_path / "stats.npz", **content)
    with pytest.raises(ValueError, match=message):
        Stats.load(tmp_path / "stats.npz")


def test_omniglot(data, expected, backend):
    query, gallery = (np.load(data / f"omniglot/{side}.npz")["features"] for side in ("query", "gallery"))
    found = [fm.fid.from_features(query[:rows], gallery[:rows], backend=backend).value for rows in (None, 200)]
    wanted = [expected["omniglot"][name] for name in ("frechet_query_vs_gallery", "frechet_first_200_rows_of_each")]
    assert found == pytest.approx(wanted, abs=2e-9)
