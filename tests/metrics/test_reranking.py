"""Re-ranking, query expansion and lists of the nearest, against dense forms that share no code with them."""

import functools
import importlib.util
from importlib import metadata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics.dropin import fastreid, torchreid
from fastmetrics.reid import KReciprocal
from tests import generators as gen

methods = st.builds(
    KReciprocal, st.sampled_from([1, 3, 5, 20]), st.sampled_from([1, 2, 6, 30]), st.sampled_from([0, 0.3, 0.3, 1])
)


def squared_distances(rows, metric):
    rows = np.asarray(rows, np.float64)
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else rows
    return np.square(rows[:, None] - rows).sum(axis=2)


def final_distances(squares, method):
    """The paper's four steps, for every pair of the pooled set."""
    count = len(squares)
    d = squares / np.where(squares.max(axis=1) > 0, squares.max(axis=1), 1)[:, None]
    order = np.argsort(squares - np.eye(count), axis=1, kind="stable")

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    v = np.zeros((count, count))
    for i in range(count):
        own = reciprocal(i, method.k1)
        halves = (reciprocal(j, round(method.k1 / 2)) for j in own)
        members = sorted(own.union(*(half for half in halves if 3 * len(half & own) > 2 * len(half))))
        v[i, members] = np.exp(-d[i, members]) / np.exp(-d[i, members]).sum()
    v = v[order[:, : method.k2]].mean(axis=1)
    shared = np.minimum(v[:, None], v).sum(axis=2)
    return (1 - method.mix) * (1 - shared / (2 - shared)) + method.mix * d


def labelled(rng, queries, items):
    """With junk, cameras and clothes. The first query has a match and a wrong item."""
    ids = rng.integers(-1, 4, queries), rng.integers(-1, 4, items)
    cams, clothes = ([rng.integers(0, 3, count) for count in (queries, items)] for _ in range(2))
    ids[0][0], ids[1][:2], cams[1][0], clothes[1][0] = 0, (0, 5), 3, 3
    return (*ids, *cams), {"clothes": tuple(clothes)} if rng.random() < 0.5 else None


def without_settings(result):
    return result.to_dict() | {"settings": None}


@given(gen.rngs, methods, st.sampled_from(["cosine", "euclidean"]), st.integers(1, 6), st.integers(2, 45))
def test_the_final_distances_are_the_papers(place, rng, method, metric, queries, items):
    query, gallery = rng.standard_normal((queries, 5)), rng.standard_normal((items, 5))
    labels, clothes = labelled(rng, queries, items)
    kept = np.flatnonzero(labels[1] != -1)
    wanted = np.full((queries, items), np.inf)
    pooled = squared_distances(np.vstack([query, gallery[kept]]), metric)
    wanted[:, kept] = final_distances(pooled, method)[:queries, queries:]
    options = {"metric": metric, "rerank": method, "exclude_same": clothes, "backend": place.backend}
    best, scores = fm.reid.nearest(place.put(query), place.put(gallery), *labels, n=items, **options)
    found = np.where(best >= 0, np.take_along_axis(wanted, best, axis=1), np.inf)
    np.testing.assert_allclose(-scores, found, atol=1e-12)
    assert (scores[:, 1:] <= scores[:, :-1]).all()

    is_removed = labels[2][:, None] == labels[3]
    is_removed |= clothes["clothes"][0][:, None] == clothes["clothes"][1] if clothes else False
    is_listed = (best[:, :, None] == np.arange(items)).any(axis=1)
    np.testing.assert_array_equal(is_listed, (labels[1] != -1) & ~(is_removed & (labels[0][:, None] == labels[1])))
    if method.mix:  # otherwise rounding orders the many equal distances of the dense form
        result = fm.reid.from_embeddings(place.put(query), place.put(gallery), *labels, **options)
        dense = fm.reid.from_distances(wanted, *labels, exclude_same=clothes, backend="reference")
        assert without_settings(result) == without_settings(dense)


@given(
    gen.rngs,
    methods,
    gen.ties,
    gen.executions,
    st.sampled_from([2, 30, 200]),
    st.sampled_from([0.3, 1, 4]),
    st.booleans(),
)
def test_the_sparse_form_equals_the_references_dense_one(fast, rng, method, ties, execution, items, spread, is_one_set):
    """Whole numbers have exact distances, and many identical rows."""
    items = items if fast.name == "cpu" else min(items, 30)
    query, gallery = (np.rint(spread * rng.standard_normal((rows, 3))).astype(np.float32) for rows in (9, items))
    labels, clothes = labelled(rng, 9, items)
    options = {"metric": "euclidean", "rerank": method}

    def evaluate(put, **how):
        if is_one_set:
            ids = np.append(labels[1], [0, 5])
            return [
                fm.reid.leave_one_out(put(np.vstack([gallery, query[:2]])), ids, ties=ties, **options, **how).to_dict()
            ]
        given = put(query), put(gallery), *labels
        result = fm.reid.from_embeddings(*given, ties=ties, exclude_same=clothes, **options, **how)
        lists = fm.reid.nearest(*given, n=4, exclude_same=clothes, **options, **how)
        return [result.to_dict(), *(each.tolist() for each in lists)]

    assert evaluate(fast.put, backend=fast.backend, **execution) == evaluate(np.asarray, backend="reference")


@pytest.mark.kernels
@pytest.mark.parametrize("execution", [{}, {"threads": 3, "memory_limit": 2**21}])
def test_a_set_of_several_blocks_equals_the_reference(rng, execution):
    ids = rng.integers(0, 150, 1500)
    rows = rng.standard_normal((150, 40))[ids] + 1.3 * rng.standard_normal((1500, 40))
    given, options = (rows[:300], rows[300:], ids[:300], ids[300:]), {"rerank": KReciprocal()}
    wanted = fm.reid.from_embeddings(*given, **options, backend="reference")
    assert fm.reid.from_embeddings(*given, **options, **execution).to_dict() == wanted.to_dict()
    assert wanted.map > fm.reid.from_embeddings(*given).map + 0.05


@pytest.mark.parametrize(("ties", "ap"), [("optimistic", 1), ("pessimistic", 0.25)])
def test_identical_rows_and_fewer_items_than_k1(backend, ties, ap):
    rows = np.ones((5, 3))
    options = {"rerank": KReciprocal(), "ties": ties, "backend": backend}
    for metric in ("cosine", "euclidean"):
        result = fm.reid.from_embeddings(rows[:1], rows[1:], [1], [2, 1, 2, 2], metric=metric, **options)
        assert (result.map, result.tied) == (ap, 1)


def test_a_query_without_a_match_is_skipped_but_is_still_a_neighbour(backend, rng):
    query, gallery, ids = rng.standard_normal((6, 4)), rng.standard_normal((40, 4)), np.arange(40) % 5
    found, wanted = (
        fm.reid.from_embeddings(query, gallery, [*range(5), last], ids, rerank=KReciprocal(4, 2), backend=backend)
        for last in (99, 0)
    )
    assert found.skipped == 1 and np.isnan(found.ap[5]) and found.ap[:5].tolist() == wanted.ap[:5].tolist()
    assert found.settings["rerank"] == {"k1": 4, "k2": 2, "mix": 0.3}
    with pytest.raises(ValueError, match="no query has a match"):
        fm.reid.from_embeddings(query, gallery, [9] * 6, ids, rerank=KReciprocal(), backend=backend)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.reid.from_distances([[1, 2]], [1], [1, 2], rerank=KReciprocal()), "among the queries and among"),
        (lambda: fm.reid.leave_one_out(np.eye(3), [1, 1, 2], metric="dot", rerank=KReciprocal()), "needs a distance"),
        (
            lambda: fm.reid.leave_one_out(np.eye(3), [1, 1, 2], single_gallery_shot=True, rerank=KReciprocal()),
            "whole gallery",
        ),
        (lambda: fm.reid.leave_one_out(np.eye(3), [1, 1, 2], rerank="yes"), "KReciprocal"),
        (lambda: KReciprocal(k1=0), "k1 must be at least 1"),
        (lambda: KReciprocal(k2=10**6), "k2 must be at most"),
        (lambda: KReciprocal(mix=1.5), "mix must be"),
        (lambda: fm.reid.expand_queries([[1.0]], [[-1.0]], alpha=0.5), "negative cosine"),
        (lambda: torchreid.re_ranking(np.ones((2, 3)), np.ones((2, 2)), np.ones((2, 2))), r"\(3, 3\)"),
        (lambda: torchreid.re_ranking([[np.nan]], [[0]], [[0]]), "NaN"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@given(gen.rngs, gen.metrics, gen.executions, st.sampled_from([1, 4, 99]))
def test_nearest_is_a_stable_sort_without_the_removed(place, rng, metric, execution, n):
    query, gallery = (rng.integers(1, 4, (rows, 3)) for rows in (5, 60))
    labels, clothes = labelled(rng, 5, 60)
    order, scores = fm.recsys.top_k(query, gallery, 60, metric=metric, backend="reference")
    options = {"n": n, "metric": metric, "exclude_different": clothes, "backend": place.backend, **execution}
    best, values = fm.reid.nearest(place.put(query), place.put(gallery), *labels, **options)
    for row, items in enumerate(order):
        is_removed = labels[3][items] == labels[2][row]
        is_removed |= clothes["clothes"][1][items] != clothes["clothes"][0][row] if clothes else False
        kept = (labels[1][items] != -1) & ~(is_removed & (labels[1][items] == labels[0][row]))
        assert best[row].tolist() == [*items[kept], *[-1] * n][:n]
        assert values[row].tolist() == [*scores[row, kept], *[-np.inf] * n][:n]


@pytest.mark.parametrize(("k", "alpha"), [(1, 3), (4, 0.5), (99, 3)])
def test_expansion_is_the_weighted_mean_of_the_nearest(place, rng, k, alpha):
    rows = 2 + rng.standard_normal((30, 6))
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    nearest = np.argsort(-unit @ unit.T, axis=1)[:, :k]
    weights = np.take_along_axis(unit @ unit.T, nearest, axis=1) ** alpha
    found = fm.reid.expand_queries(place.put(rows[:7]), place.put(rows[7:]), k=k, alpha=alpha, backend=place.backend)
    assert [len(side) for side in found] == [7, 23]
    np.testing.assert_allclose(np.vstack(found), (weights[..., None] * unit[nearest]).mean(axis=1), rtol=1e-12)


@pytest.mark.kernels
@given(gen.rngs, methods, st.integers(1, 8), st.integers(1, 40))
def test_the_drop_in_equals_the_dense_form(rng, method, queries, items):
    distances = rng.random((queries + items, queries + items))
    distances[queries:, :queries] = distances[:queries, queries:].T
    np.fill_diagonal(distances, 0)
    parts = distances[:queries, queries:], distances[:queries, :queries], distances[queries:, queries:]
    found = fastreid.re_ranking(*parts, method.k1, method.k2, method.mix)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, final_distances(distances.T**2, method)[:queries, queries:], atol=1e-6)


@functools.cache
def fast_reids_re_ranking():
    """From its wheel; the file needs only NumPy."""
    try:
        source = next(file for file in metadata.files("fastreid") if file.name == "rerank.py")
    except metadata.PackageNotFoundError:
        pytest.skip("fastreid is not installed")
    spec = importlib.util.spec_from_file_location("rerank", source.locate())
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.re_ranking


def test_the_drop_in_equals_fast_reids(rng):
    distances = np.sqrt(squared_distances(rng.standard_normal((300, 8)), "cosine"))
    parts = distances[:50, 50:], distances[:50, :50], distances[50:, 50:]
    np.testing.assert_allclose(torchreid.re_ranking(*parts), fast_reids_re_ranking()(*parts), atol=1e-6)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_omniglot(data, expected, backend):
    query, gallery = (np.load(data / f"omniglot/{side}.npz") for side in ("query", "gallery"))
    given = [side[key] for key in ("features", "ids", "cams") for side in (query, gallery)]
    results = {
        "reranked": fm.reid.from_embeddings(*given, rerank=KReciprocal(), backend=backend),
        "expanded_k10_alpha3": fm.reid.from_embeddings(
            *fm.reid.expand_queries(*given[:2], backend=backend), *given[2:]
        ),
    }
    for name, result in results.items():
        assert {"map": result.map, "rank1": result.cmc[0]} == pytest.approx(expected["omniglot"][name], abs=2e-6)
