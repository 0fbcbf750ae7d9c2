import itertools

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import fastmetrics as fm
from fastmetrics.dropin import fastreid, torchreid
from tests import generators as gen

FIVE = [[0.1, 0.2, 0.3, 0.4, 0.5]]


def test_worked_example(backend):
    result = fm.reid.from_distances(FIVE, [1], [2, 1, 3, 1, 4], [0], [1] * 5, max_rank=5, backend=backend)
    assert (result.map, result.minp, result.cmc.tolist(), result.first_rank[0]) == (1 / 2, 1 / 2, [0, 1, 1, 1, 1], 2)
    assert fm.reid.from_distances(FIVE, [1], [2, 1, 3, 1, 4], ap="trapezoid", backend=backend).map == pytest.approx(
        1 / 3
    )


def test_junk_and_the_own_camera_are_removed_and_id_zero_is_ordinary(backend):
    assert fm.reid.from_distances(FIVE, [7], [-1, 7, 0, 7, 3], [0], [1, 0, 1, 1, 1], backend=backend).map == 1 / 2


def test_the_same_camera_rule_says_how_to_turn_it_off(backend):
    with pytest.raises(ValueError, match=r"same-camera rule removed every match.*leave the cameras out"):
        fm.reid.from_distances([[0.1, 0.2]], [1], [2, 1], [0], [0, 0], backend=backend)
    assert fm.reid.from_distances([[0.1, 0.2]], [1], [2, 1], backend=backend).map == 1 / 2


def test_a_query_without_a_match(backend):
    arguments = ([[0.1, 0.2]] * 2, [1, 9], [1, 2])
    result = fm.reid.from_distances(*arguments, backend=backend)
    np.testing.assert_array_equal(result.ap, [1, np.nan])
    assert (result.skipped, result.map, len(result.cmc), result.to_dict()["ap"]) == (1, 1, 50, [1, None])
    zero = fm.reid.from_distances(*arguments, no_match="zero", backend=backend)
    assert (zero.skipped, zero.map, zero.minp, zero.cmc[-1]) == (0, 1 / 2, 1 / 2, 1 / 2)


@pytest.mark.parametrize(
    ("ties", "ap"), [("index", (1 / 2 + 2 / 3) / 2), ("pessimistic", (1 / 3 + 2 / 4) / 2), ("optimistic", 1)]
)
def test_ties(backend, ties, ap):
    assert (
        fm.reid.from_embeddings(np.ones((1, 3)), np.ones((4, 3)), [1], [0, 1, 1, 0], ties=ties, backend=backend).map
        == ap
    )


@pytest.mark.parametrize(
    ("query_ids", "gallery_ids"),
    [
        (["7"], ["-1", "007", "7"]),
        (np.array([b"a"]), np.array(["-1", "b", "a"], object)),
        ([7.0], np.array([[-1, 3, 7]])),
        (np.array([2**60 + 1], np.uint64), np.array([-1, 2**60, 2**60 + 1])),
    ],
)
def test_ids_of_any_kind(query_ids, gallery_ids):
    assert fm.reid.from_distances([[1, 2, 3]], query_ids, gallery_ids).map == 1 / 2


def test_many_ids_of_numpys_variable_width_strings():
    ids = np.array(sorted(map(str, range(1000))), np.dtypes.StringDType())
    assert fm.reid.from_distances(1 - np.eye(1000), ids, ids, ids, ids[::-1]).map == 1


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"query": [[1, 0], [np.nan, 1]]}, ValueError, "query has NaN in row 1"),
        ({"gallery": [[1, 0], [0, 1], [np.inf, 1]]}, ValueError, "gallery has infinity in row 2"),
        ({"gallery": [[1, 0], [0, 0], [1, 1]]}, ValueError, "gallery has a zero vector in row 1"),
        ({"gallery": np.full((3, 2), 1e200)}, ValueError, "row 0 of gallery has a norm outside"),
        ({"gallery": np.ones((3, 5))}, ValueError, r"\(2, 2\).*\(3, 5\)"),
        ({"query": [1, 0]}, ValueError, "query must have the shape"),
        ({"query": [["a", "b"]] * 2}, TypeError, "query must hold real numbers"),
        ({"query": np.ones((0, 2)), "query_ids": []}, ValueError, "no queries"),
        ({"gallery": np.ones((0, 2)), "gallery_ids": []}, ValueError, "no query has a match"),
        ({"query_ids": [1]}, ValueError, "query_ids must have one value for each of the 2"),
        ({"query_ids": ["1", "2"]}, TypeError, "query_ids holds strings and gallery_ids holds numbers"),
        ({"query_ids": ["1", np.nan]}, TypeError, "mixes strings"),
        ({"query_ids": [1.5, 2]}, ValueError, "whole numbers"),
        ({"query_ids": [8, 9]}, ValueError, "no query has a match"),
        ({"query_cams": [0, 0]}, ValueError, "give both"),
        ({"metric": "l2"}, ValueError, "metric must be one of"),
        ({"max_rank": 10**12}, ValueError, "max_rank must be at most"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"thread": 1}, TypeError, "unexpected keyword argument 'thread'"),
    ],
)
def test_bad_input(backend, change, error, message):
    good = {"query": np.eye(2), "gallery": np.ones((3, 2)), "query_ids": [1, 2], "gallery_ids": [1, 2, 3]}
    with pytest.raises(error, match=message):
        fm.reid.from_embeddings(**(good | change), backend=backend)


def test_nan_distances_name_the_row(backend):
    with pytest.raises(ValueError, match="distances has NaN in row 1"):
        fm.reid.from_distances([[1, 2], [np.nan, np.nan]], [1, 9], [1, 2], backend=backend)


@given(st.data(), gen.rngs, gen.metrics, gen.ties, gen.layouts, gen.executions)
def test_every_backend_equals_the_reference(fast, data, rng, metric, ties, layout, execution):
    trouble, scale = (
        data.draw(st.sampled_from(["none", "duplicates", "collapsed", "skewed"])),
        10.0 ** rng.integers(-30, 30),
    )
    query, gallery = (
        gen.laid_out((gen.vectors(rng, rows, 19, trouble) * scale).astype(np.float32), layout) for rows in (9, 150)
    )
    labels = rng.integers(0, 6, 9), rng.integers(-1, 5, 150), rng.integers(0, 3, 9), rng.integers(0, 3, 150)
    options = {"metric": metric, "ties": ties}
    ours = fm.reid.from_embeddings(
        fast.put(query), fast.put(gallery), *labels, **options, backend=fast.backend, **execution
    )
    assert ours.to_dict() == fm.reid.from_embeddings(query, gallery, *labels, **options, backend="reference").to_dict()


@given(gen.rngs)
def test_ap_equals_scikit_learns(rng):
    distances, gallery_ids = rng.random((4, 60)), rng.integers(0, 4, 60)
    assume(len(set(gallery_ids)) == 4)
    theirs = [average_precision_score(gallery_ids == query, -distances[query]) for query in range(4)]
    assert fm.reid.from_distances(distances, range(4), gallery_ids).ap == pytest.approx(theirs)


@pytest.mark.parametrize("with_cameras", [False, True])
def test_leave_one_out_is_each_item_against_the_others(backend, rng, with_cameras):
    rows, ids, cams = gen.vectors(rng, 24, 5, "duplicates"), np.arange(24) % 4, np.arange(24) % 3
    result = fm.reid.leave_one_out(rows, ids, cams if with_cameras else None, backend=backend)
    for item, others in enumerate(~np.eye(24, dtype=bool)):
        cameras = (cams[[item]], cams[others]) if with_cameras else ()
        assert (
            result.ap[item]
            == fm.reid.from_embeddings(rows[[item]], rows[others], ids[[item]], ids[others], *cameras).map
        )


@pytest.mark.parametrize("ties", ["index", "pessimistic", "optimistic"])
def test_single_gallery_shot_is_the_mean_over_every_draw(backend, rng, ties):
    distances, ids = rng.integers(0, 4, (3, 10)), np.array([0, 1, 2, 0, 1, 2, 3, 0, -1, 1])
    draws = [sorted(draw) for draw in itertools.product(*(np.flatnonzero(ids == identity) for identity in range(4)))]
    options = {"max_rank": 6, "ties": ties}
    mean = np.mean(
        [fm.reid.from_distances(distances[:, draw], [0, 1, 2], ids[draw], **options).cmc for draw in draws], axis=0
    )
    result = fm.reid.from_distances(distances, [0, 1, 2], ids, **options, single_gallery_shot=True, backend=backend)
    assert result.cmc == pytest.approx(mean)
    assert result.map == fm.reid.from_distances(distances, [0, 1, 2], ids, **options).map


def test_drop_ins_keep_their_tools_conventions():
    arguments = (np.array(FIVE * 2), [7, 9], [-1, 7, 0, 7, 3], [0, 0], [1, 0, 1, 1, 1])
    cmc, mean_ap = torchreid.evaluate_rank(*arguments)
    assert (cmc.dtype, cmc.tolist(), mean_ap) == (np.float32, [0, 0, 1, 1, 1], 1 / 3)
    cmc, aps, inps = fastreid.evaluate_rank(*arguments, max_rank=3, use_metric_cuhk03=True, use_cython=False)
    assert (cmc.tolist(), aps.tolist(), inps.tolist()) == ([0, 0, 1], [1 / 3], [1 / 3])


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_omniglot(data, expected, place, metric):
    if place.name in {"emulated-forward", "emulated-reverse"}:
        pytest.skip("one emulated order is enough at this size")
    query, gallery = (np.load(data / f"omniglot/{side}.npz") for side in ("query", "gallery"))
    arguments = (side[key] for key in ("features", "ids", "cams") for side in (query, gallery))
    result = fm.reid.from_embeddings(*arguments, metric=metric, backend=place.backend)
    found = {"map": result.map, "minp": result.minp} | {f"rank{k}": result.cmc[k - 1] for k in (1, 5, 10)}
    assert found == pytest.approx(expected["omniglot"][metric], abs=2e-6)
