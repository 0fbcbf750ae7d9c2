"""Exclusions, MAP@R and the accumulator."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from tests import generators as gen
from tests.backends.test_matching import sorting

DISTANCES, IDS, CLOTHES = [[1, 2, 3, 4, 5]], ([1], [1, 2, 1, 2, 1]), (["red"], ["red", "red", "blue", "blue", "blue"])


@pytest.mark.parametrize(
    ("protocol", "ap", "ap_at_r", "precision_at_r"),
    [
        ({}, (1 + 2 / 3 + 3 / 5) / 3, (1 + 2 / 3) / 3, 2 / 3),
        ({"exclude_same": {"clothes": CLOTHES}}, (1 / 2 + 2 / 4) / 2, (1 / 2) / 2, 1 / 2),
        ({"exclude_different": {"clothes": CLOTHES}}, 1, 1, 1),
    ],
)
def test_the_three_clothes_settings(backend, protocol, ap, ap_at_r, precision_at_r):
    result = fm.reid.from_distances(DISTANCES, *IDS, **protocol, backend=backend)
    assert (result.map, result.map_at_r, result.r_precision) == pytest.approx((ap, ap_at_r, precision_at_r))
    assert result.settings.keys() & {"exclude_same", "exclude_different"} == protocol.keys()


@given(gen.rngs, gen.ties, st.sampled_from([3, 1000]), st.booleans())
def test_exclusions_are_each_querys_own_junk(place, rng, ties, levels, is_sorted):
    distances = rng.integers(0, levels, (4, 700))
    ids, cams, clothes, season = ([rng.integers(0, 3, count) for count in (4, 700)] for _ in range(4))
    options = {"exclude_same": {"clothes": clothes}, "exclude_different": {"season": season}, "ties": ties}
    with sorting() if is_sorted else np.errstate():
        found = fm.reid.from_distances(
            place.put(distances.astype(float)), *ids, *cams, **options, backend=place.backend
        )
    for row in range(4):
        removed = (cams[1] == cams[0][row]) | (clothes[1] == clothes[0][row]) | (season[1] != season[0][row])
        with_junk = np.where(removed & (ids[1] == ids[0][row]), -1, ids[1])
        alone = fm.reid.from_distances(distances[[row]], ids[0][[row]], with_junk, ties=ties, backend="reference")
        assert (found.ap[row], found.ap_at_r[row], found.inp[row]) == (alone.map, alone.map_at_r, alone.minp)


def test_one_set_takes_one_array_for_an_exclusion(backend, rng):
    rows, ids, clothes = rng.standard_normal((40, 4)), np.arange(40) % 4, np.arange(40) % 3
    found = fm.reid.leave_one_out(rows, ids, exclude_same={"clothes": clothes}, backend=backend)
    assert found.ap.tolist() == fm.reid.leave_one_out(rows, ids, clothes, backend=backend).ap.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude_same": CLOTHES}, "must be a dict of labels by name"),
        ({"exclude_same": {"clothes": CLOTHES[1]}}, "must be a pair"),
        ({"exclude_same": {"clothes": (["red"], ["red"])}}, "gallery_clothes must have one value for each of the 5"),
        ({"exclude_same": {"a": CLOTHES}, "exclude_different": {"a": CLOTHES}}, "would remove every match"),
        ({"exclude_different": {"a": (["x"], CLOTHES[1])}}, "excluding by 'a' removed every match"),
        ({"exclude_same": {"a": ([3], ["3"] * 5)}}, "holds strings and query_a holds numbers"),
    ],
)
def test_bad_exclusions(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.reid.from_distances(DISTANCES, *IDS, **options)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_omniglot(data, expected, backend):
    query, gallery = (np.load(data / f"omniglot/{side}.npz") for side in ("query", "gallery"))
    given = [side[key] for key in ("features", "ids", "cams") for side in (query, gallery)]
    labels = {"row": [np.arange(len(side)) % 3 for side in given[:2]]}
    for kind in ("exclude_same", "exclude_different"):
        result = fm.reid.from_embeddings(*given, **{kind: labels}, backend=backend)
        wanted = expected["omniglot"][f"{kind}_row_mod_3"]
        assert {"map": result.map, "skipped": result.skipped} == pytest.approx(wanted, abs=2e-6)
    result = fm.reid.leave_one_out(gallery["features"], gallery["ids"], backend=backend)
    wanted = expected["omniglot"]["gallery_leave_one_out_no_cams"]
    assert {"map_at_r": result.map_at_r, "r_precision": result.r_precision} == pytest.approx(wanted, abs=2e-6)


@pytest.fixture
def people(rng):
    ids = np.array([f"person {number}" for number in rng.integers(0, 6, 60)])
    return rng.standard_normal((60, 5), np.float32), ids, rng.integers(0, 3, 60), rng.integers(0, 4, 60)


def test_batches_merges_and_saved_states_give_the_one_call(place, people, tmp_path):
    rows, ids, cams, clothes = people
    is_query, mask = np.arange(60) % 4 == 0, np.arange(60) != 17
    options = {"rerank": fm.reid.KReciprocal(5, 2), "max_rank": 7, "backend": place.backend}
    first, second, resumed = (fm.reid.Accumulator(exclude_same=["clothes"], **options) for _ in range(3))
    for accumulator, part in ((first, slice(0, 7)), (first, slice(7, 30)), (second, slice(30, 60))):
        batch = rows[part].copy()
        labels = {"clothes": clothes[part]}
        accumulator.update(
            place.put(batch), ids[part], cams[part], is_query=is_query[part], labels=labels, mask=mask[part]
        )
        batch[:] = 0  # a loop reuses its buffers
    torch.save(first.state_dict(), tmp_path / "state.pt")
    resumed.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    sides = [values[side & mask] for values in people for side in (is_query, ~is_query)]
    wanted = fm.reid.from_embeddings(*sides[:6], exclude_same={"clothes": sides[6:]}, **options).to_dict()
    assert resumed.merge(pickle.loads(pickle.dumps(second))).compute().to_dict() == wanted
    assert first.merge(second).compute().to_dict() == wanted


def test_without_sides_each_row_queries_the_rest(people):
    rows, ids, *_ = people
    accumulator = fm.reid.Accumulator()
    for part in (slice(0, 0), slice(0, 20), slice(20, 60)):
        accumulator.update(rows[part], ids[part].tolist(), is_query=None)
    assert accumulator.compute().to_dict() == fm.reid.leave_one_out(rows, ids).to_dict()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"embeddings": [[1.0, np.nan], [1, 1]]}, "NaN in row 0"),
        ({"embeddings": np.ones((2, 3))}, "width 3.*earlier ones had width 2"),
        ({"ids": ["a", "b"]}, r"ids \(text\).*ids \(numbers\)"),
        ({"cams": [1, 2]}, "cams"),
        ({"is_query": None}, "is_query=None"),
        ({"is_query": [0, 1]}, "must be a boolean"),
        ({"labels": {"clothes": [1, 2]}}, "labels has 'clothes'"),
    ],
)
def test_a_refused_batch_changes_nothing(change, message):
    accumulator = fm.reid.Accumulator()
    with pytest.raises(ValueError, match="no queries"):
        accumulator.compute()
    accumulator.update([[1.0, 0]], [1], is_query=True)
    good = {"embeddings": np.eye(2), "ids": [2, 1], "is_query": False}
    with pytest.raises(ValueError, match=message):
        accumulator.update(**good | change)
    accumulator.update(**good)
    assert accumulator.compute().map == 0.5


@pytest.mark.parametrize("items", [60, 6000])
def test_map_at_r_of_short_and_long_lists(rng, items):
    ids = np.arange(items) % 2
    distances = np.array([ids, rng.random(items), 1 - ids, rng.random(items), ids], float)
    result = fm.reid.from_distances(distances, np.zeros(5, int), ids)
    hits = ids[np.argsort(distances, axis=1, kind="stable")][:, : items // 2] == 0
    precisions = hits.cumsum(axis=1) / np.arange(1, items // 2 + 1)
    np.testing.assert_allclose(result.ap_at_r, (precisions * hits).mean(axis=1))
    np.testing.assert_allclose(result.precision_at_r, hits.mean(axis=1))
