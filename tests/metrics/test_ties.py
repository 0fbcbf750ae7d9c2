"""Under the default, each value is its mean over all orders of the items."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastmetrics as fm
from tests import generators as gen

few = settings(max_examples=max(settings.default.max_examples // 5, 3))
ORDERS = np.array(list(itertools.permutations(range(5))))
REID_VALUES = "ap", "inp", "ap_at_r", "precision_at_r", "first_rank", "cmc"


def per_user(result):
    values = [result.per_user[name][k] for name in fm.recsys.formulas.MEANS for k in result.ndcg]
    return np.array([*values, np.resize(list(result.hit_ratio.values()), len(result.users))])


def test_a_dead_recommender_scores_as_chance_does(backend):
    ndcg = sum(1 / np.log2(np.arange(2, 12))) / 101
    for result in (
        fm.recsys.from_scores(np.zeros((50, 101)), [[0]] * 50, backend=backend),
        fm.recsys.from_embeddings(np.zeros((50, 4)), np.zeros((101, 4)), [[0]] * 50, backend=backend),
        fm.recsys.from_embeddings(np.ones((50, 4)), np.ones((101, 4)), [[100]] * 50, backend=backend),
    ):
        assert (result.recall[10], result.ndcg[10]) == pytest.approx((10 / 101, ndcg)) and result.tied == 50
    assert ndcg == pytest.approx(0.044986, abs=1e-6)


def test_a_dead_reid_model_scores_as_chance_does(backend):
    for result in (
        fm.reid.from_distances([[1, 1, 1]], [1], [1, 2, 3], backend=backend),
        fm.reid.from_embeddings([[1, 1]], np.ones((3, 2)), [1], [1, 2, 3], backend=backend),
    ):
        assert (result.map, result.cmc[0], result.first_rank[0]) == pytest.approx((11 / 18, 1 / 3, 2))
        assert result.per_sample()["rank-1"] == pytest.approx([1 / 3])


@few
@given(gen.rngs, st.sampled_from(["step", "trapezoid"]), st.booleans(), st.booleans())
def test_reid_is_the_mean_over_all_orders(backend, rng, ap, single_shot, from_embeddings):
    query, gallery = rng.integers(-1, 2, (3, 2)), rng.integers(-1, 2, (5, 2))
    ids = np.array([0, 1, 1]), np.array([0, 1, *rng.integers(-1, 3, 2), 2])
    cams = np.zeros(3, int), np.array([1, 1, *rng.integers(0, 2, 3)])
    options = {"ap": ap, "single_gallery_shot": single_shot, "max_rank": 5}
    distances = -query @ gallery.T
    each = [
        fm.reid.from_distances(
            distances[:, at], ids[0], ids[1][at], cams[0], cams[1][at], ties="index", backend="reference", **options
        )
        for at in ORDERS
    ]
    if from_embeddings:
        result = fm.reid.from_embeddings(query, gallery, *ids, *cams, metric="dot", backend=backend, **options)
    else:
        result = fm.reid.from_distances(distances, *ids, *cams, backend=backend, **options)
    for name in REID_VALUES:
        np.testing.assert_allclose(
            getattr(result, name), np.mean([getattr(one, name) for one in each], 0), 1e-12, 1e-15
        )


@few
@given(gen.rngs, st.sampled_from(["binary", "linear", "exponential"]), st.sampled_from([None, 2]), st.booleans())
def test_a_recommender_is_the_mean_over_all_orders(backend, rng, gain, min_grade, short):
    users, items = rng.integers(-1, 2, (4, 2)), rng.integers(-1, 2, (5, 2))
    grades = rng.integers(-2, 4, (4, 5)).clip(0)
    grades[:, 0] = 3
    train = (rng.random((4, 5)) < 0.2) & (grades == 0)
    options = {"k": (1, 2) if short else (1, 3, 7), "gain": gain, "min_grade": min_grade, "map_denominator": "min"}
    scores = users @ items.T

    def split(at):
        return sparse.csr_array(grades[:, at]), sparse.csr_array(train[:, at])

    each = [
        fm.recsys.from_scores(scores[:, at], *split(at), ties="index", backend="reference", **options) for at in ORDERS
    ]
    run = [(user, item, scores[user, item]) for user, item in np.argwhere(~train).tolist()]
    test = [(user, item, grades[user, item]) for user, item in np.argwhere(grades).tolist()]
    accumulator = fm.recsys.Accumulator(backend=backend, **options)
    for rows in (slice(1), slice(1, 4)):
        accumulator.update(scores[rows], *(side[rows] for side in split(ORDERS[0])))
    results = [
        fm.recsys.from_scores(scores, *split(ORDERS[0]), backend=backend, **options),
        fm.recsys.from_embeddings(users, items, *split(ORDERS[0]), backend=backend, **options),
        accumulator.compute(),
    ]
    if backend == "reference":
        results.append(fm.recsys.from_run(as_nested(run), as_nested(test), ties="average", **options))
    for result in results:
        np.testing.assert_allclose(per_user(result), np.mean(list(map(per_user, each)), axis=0), 1e-12, 1e-15)


def as_nested(rows):
    nested = {}
    for user, item, value in rows:
        nested.setdefault(user, {})[item] = int(value)
    return nested


@few
@given(gen.rngs, st.sampled_from(["duplicates", "grid", "collapsed", "zeros"]), st.sampled_from([3, 40]))
def test_shuffling_the_items_changes_no_value(backend, rng, trouble, identities):
    query, gallery = gen.vectors(rng, 9, 4, trouble), gen.vectors(rng, 300, 4, trouble)
    ids = rng.integers(0, 3, 9), np.append(np.arange(3), rng.integers(0, identities, 297))
    grades = sparse.csr_array(rng.integers(-60, 4, (9, 300)).clip(0) + np.eye(9, 300, dtype=int))
    found = []
    for at in (np.arange(300), rng.permutation(300)):
        reid = fm.reid.from_embeddings(query, gallery[at], ids[0], ids[1][at], metric="dot", backend=backend)
        recsys = fm.recsys.from_embeddings(query, gallery[at], grades[:, at], k=(1, 10), gain="linear", backend=backend)
        found.append((reid.flat(), recsys.flat(), reid.tied, recsys.tied))
    assert found[0] == found[1]


def test_large_groups_lie_between_the_bounds_and_near_a_sample_of_orders(rng):
    distances, ids = rng.integers(0, 3, (4, 3000)), rng.integers(0, 10, 3000)
    maps = {
        ties: fm.reid.from_distances(distances, range(4), ids, ties=ties).map
        for ties in ("pessimistic", "average", "optimistic")
    }
    sampled = [
        fm.reid.from_distances(distances + rng.random(distances.shape) / 2, range(4), ids).map for _ in range(200)
    ]
    assert maps["pessimistic"] < maps["average"] < maps["optimistic"]
    assert maps["average"] == pytest.approx(np.mean(sampled), abs=4 * np.std(sampled) / 200**0.5)


def test_re_ranked_ties_are_averaged_too():
    query, gallery, ids = np.eye(2)[:1], np.eye(2)[[1, 1, 1]], [1, 2, 3]
    only_the_distance = fm.reid.KReciprocal(2, 1, mix=1)
    assert fm.reid.from_embeddings(query, gallery, [1], ids, rerank=only_the_distance).map == pytest.approx(11 / 18)


@pytest.mark.parametrize("trouble", ["collapsed", "grid", "duplicates"])
def test_re_ranking_gains_nothing_from_the_order_of_the_gallery(backend, rng, trouble):
    rows, ids = gen.vectors(rng, 104, 3, trouble), np.arange(100) // 5
    how = {"rerank": fm.reid.KReciprocal(), "metric": "euclidean", "backend": backend}
    found = []
    for at in (np.arange(100), rng.permutation(100)):
        gallery = rows[4:][at]
        sides = fm.reid.from_embeddings(rows[:4], gallery, [0] * 4, ids[at], **how)
        found.append([sides.map, fm.reid.leave_one_out(gallery, ids[at], **how).map])
    assert found[0] == pytest.approx(found[1], abs=1e-14) and max(found[0]) < 0.2
