"""Sampled negatives, given candidates, and trec_eval's further measures."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import fastmetrics as fm
from tests import generators as gen

few = settings(max_examples=max(settings.default.max_examples // 6, 3))
ties = st.sampled_from(["average", "index", "pessimistic", "optimistic"])
MEASURES = ["bpref", "r_precision", "judged", "rbp"]


def values(result):
    return np.array(list(result.per_sample().values()))


@few
@given(gen.rngs, ties)
def test_candidates_equal_a_catalogue_of_only_those(place, rng, ties):
    users, items = rng.integers(-1, 2, (6, 2)), rng.integers(-1, 2, (9, 2))
    orders = [rng.permutation(9).tolist() for _ in users]
    cuts = rng.integers(2, 9, 6) if rng.random() < 0.5 else [5] * 6
    test = [order[:1] for order in orders[:5]] + [[]]
    lists = [order[user % 2 : cut + user % 2] for user, (order, cut) in enumerate(zip(orders, cuts, strict=True))]
    train = [order[cut + user % 2 :] for user, (order, cut) in enumerate(zip(orders, cuts, strict=True))]
    options = {"k": [1, 3, 50], "ties": ties, "auc": True}
    wanted = fm.recsys.from_scores(
        users @ items.T, test, sparse.csr_array(np.array([np.isin(range(9), each) for each in train])), **options
    )
    padded = np.array([each + [-1] * (9 - len(each)) for each in lists], np.int32)
    options["backend"] = place.backend
    results = [
        fm.recsys.from_embeddings(place.put(users), place.put(items), test, candidates=lists, **options),
        fm.recsys.from_scores(place.put(users @ items.T), test, candidates=padded, memory_limit=1000, **options),
    ]
    for result in results:
        np.testing.assert_allclose(values(result), values(wanted), atol=1e-12)
        assert (result.tied, result.digest) == (wanted.tied, results[0].digest)


@few
@given(
    gen.rngs,
    st.sampled_from(["dot", "cosine", "euclidean"]),
    st.sampled_from([0, 1e-20, 1, 1e15]),
    st.sampled_from([-200, -3, 0, 90]),
    st.sampled_from([1, 1e-3, 1e-9]),
)
def test_a_table_of_candidates_counts_as_true_scores_do(place, rng, metric, bias_size, power, spread):
    """Index ties take every true score. Their AUC counts the items that are better, and half of those that tie."""
    width = rng.integers(1, 70)
    users = rng.standard_normal((12, width))
    items = rng.standard_normal(width) + spread * rng.standard_normal((20, width))
    items[1] = items[0]
    if metric != "cosine":
        users *= 10.0 ** (power * rng.integers(0, 2, (12, 1)))
        items *= 10.0 ** (power * rng.integers(0, 2, (20, 1)))
        users[0] = items[2] = 0
    test = rng.integers(0, 20, (12, 1))
    table = np.array([rng.permutation(20)[:15] for _ in users])
    bias = bias_size * rng.integers(1, 3, 20) if bias_size else None
    options = {"candidates": table, "metric": metric, "item_bias": bias, "auc": True, "backend": place.backend}
    found, wanted = (
        fm.recsys.from_embeddings(place.put(users), place.put(items), test, ties=each, **options)
        for each in ("average", "index")
    )
    assert found.per_user["auc"].tolist() == wanted.per_user["auc"].tolist()
    assert (found.tied, found.digest) == (wanted.tied, wanted.digest)


@few
@given(gen.rngs, ties, st.integers(1, 5))
def test_negatives_give_the_mean_over_every_draw(place, rng, ties, drawn):
    user, items, order = rng.integers(-1, 2, (1, 2)), rng.integers(-1, 2, (8, 2)), rng.permutation(8).tolist()
    options = {"k": [1, 2, 10], "ties": ties, "auc": True}
    draws = np.array(list(itertools.combinations(order[3:], drawn)))
    wanted = fm.recsys.from_embeddings(
        user.repeat(len(draws), 0), items, [order[:1]] * len(draws), candidates=draws, **options
    )
    given = place.put(user), place.put(items), [order[:1]], [order[1:3]]
    result = fm.recsys.from_embeddings(*given, negatives=drawn, backend=place.backend, **options)
    assert result.flat() == pytest.approx(wanted.flat())


def test_negatives_in_a_large_catalogue():
    scores, ranks = -np.arange(10.0**6), np.array([0, 5000, 90_000, 400_000])
    result = fm.recsys.from_scores(scores, ranks[:, None], negatives=100)
    np.testing.assert_allclose(
        result.per_user["hit_rate"][10], stats.hypergeom.cdf(9, 10**6 - 1, ranks, 100), atol=1e-10
    )
    assert fm.recsys.from_scores(0 * scores, ranks[:, None], negatives=100).recall[10] == pytest.approx(10 / 101)


def test_protocols_are_never_compared_as_alike(rng):
    scores, test = rng.random((5, 9)), [[0]] * 5
    protocols = [{}, {"negatives": 3}, {"negatives": 4}, {"candidates": [[1, 2]] * 5}, {"candidates": [[1, 3]] * 5}]
    for first, second in itertools.combinations([fm.recsys.from_scores(scores, test, **each) for each in protocols], 2):
        with pytest.raises(fm.InputError):
            fm.compare(first, second)
        with pytest.raises(fm.InputError):
            fm.compare_models({"first": first, "second": second})


@pytest.mark.parametrize(
    ("test", "options", "cause"),
    [
        ([[0]], {"negatives": 4}, "only 3 items"),
        ([[0, 1]], {"negatives": 2}, "only one"),
        ([[0, 1]], {"candidates": [[2]]}, "only one"),
        ([[0]], {"candidates": [[0]]}, "no candidates"),
        ([[0]], {"candidates": np.array([[4]])}, "out of range"),
        ([[0]], {"candidates": [[3]]}, "NaN in row 0"),
        ([[0]], {"candidates": [[1]], "train": [[2]]}, "leave train"),
        ({0: ["a"]}, {"candidates": {0: ["b", "x"]}, "item_ids": [*"abcd"]}, "such as 'x'"),
    ],
)
def test_refusals(test, options, cause):
    with pytest.raises(fm.InputError, match=cause):
        fm.recsys.from_scores([[1, 2, 3, np.nan]], test, **options)


def test_measures_equal_trec_evals_own_output(data):
    import pandas as pd

    result = fm.recsys.from_run(data / "trec/results.test", data / "trec/qrels.test", k=[5, 10, 20], measures=MEASURES)
    frame = result.to_frame(per="sample").rename(index=str)
    frame.loc["all"] = result.flat()
    printed = pd.read_csv(data / "trec/out.test.aq", sep=r"\s+", header=None, index_col=[0, 1], dtype=str)[2]
    theirs = {
        "bpref": "bpref",
        "r_precision": "Rprec",
        "rbp": "rbp",
        **{f"judged@{k}": f"unj_{k}" for k in (5, 10, 20)},
    }
    for (ours, name), query in itertools.product(theirs.items(), frame.index):
        wanted = float(printed[name, query])
        assert frame.loc[query, ours] == pytest.approx(1 - wanted if "unj" in name else wanted, abs=5.1e-5)


@few
@given(gen.rngs)
def test_measures_under_ties(rng):
    import pytrec_eval

    qrels = {"q": {f"d{item}": int(rng.integers(-1, 3)) for item in rng.permutation(6)[:4]} | {"d9": 1}}
    run = {"q": {f"d{item}": float(rng.integers(2)) for item in range(4)}}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"bpref", "Rprec"}).evaluate(run)["q"]
    result = fm.recsys.from_run(run, qrels, measures=MEASURES)
    assert (result.bpref, result.r_precision) == pytest.approx((theirs["bpref"], theirs["Rprec"]))
    orders = list(itertools.permutations(range(4)))
    nudged = {
        n: {doc: score + place / 9 for (doc, score), place in zip(run["q"].items(), order, strict=True)}
        for n, order in enumerate(orders)
    }
    wanted = fm.recsys.from_run(nudged, dict.fromkeys(nudged, qrels["q"]), k=2, measures=MEASURES)
    assert fm.recsys.from_run(run, qrels, k=2, measures=MEASURES, ties="average").flat() == pytest.approx(wanted.flat())
