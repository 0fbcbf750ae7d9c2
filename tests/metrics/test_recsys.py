import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import roc_auc_score

import fastmetrics as fm
from fastmetrics.dropin.implicit import ranking_metrics_at_k
from tests import generators as gen

FALLING = [6, 5, 4, 3, 2, 1]
NAMES = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate", "hit_ratio")


@pytest.fixture(params=["scores", "embeddings"])
def evaluate(request, backend):
    """The same scores, given outright or as factors."""

    def run(scores, *split, **options):
        if request.param == "scores":
            return fm.recsys.from_scores(scores, *split, **options, backend=backend)
        return fm.recsys.from_embeddings(np.eye(len(scores)), np.transpose(scores), *split, **options, backend=backend)

    return run


def random_split(rng, users, items):
    roles = rng.random((users, items))
    roles[0, 0], roles[-1] = 0, 0.9
    return sparse.csr_array((roles < 0.15) * rng.integers(1, 4, roles.shape)), sparse.csr_array(
        (roles > 0.15) & (roles < 0.4)
    )


def test_worked_example(evaluate):
    arguments = ([FALLING] * 2, [[0], [1, 3, 4, 5]])
    for result in (evaluate(*arguments, k=3), evaluate(*arguments, k=3, auc=True)):
        found = [getattr(result, name)[3] for name in NAMES]
        assert found == pytest.approx([1 / 3, 5 / 8, 0.648041, 9 / 16, 3 / 4, 1, 2 / 5], abs=1e-6)
    assert result.auc == 9 / 16
    assert evaluate(*arguments, k=3, map_denominator="min").map[3] == pytest.approx(7 / 12)


@pytest.mark.parametrize(("test", "ndcg"), [([0, 4, 5], 0.469279), ([0, 2, 5], 0.703918)])
def test_the_ideal_list_has_every_test_item(evaluate, test, ndcg):
    assert evaluate([FALLING], [test], k=3).ndcg[3] == pytest.approx(ndcg, abs=1e-6)


@pytest.mark.parametrize(("gain", "ndcg"), [("linear", 0.678762), ("exponential", 0.609090), ("binary", 1)])
def test_gains(evaluate, gain, ndcg):
    assert evaluate([FALLING], sparse.csr_array([[1, 3, 0, -1, 0, 2]]), k=2, gain=gain).ndcg[2] == pytest.approx(
        ndcg, abs=1e-6
    )


def test_hit_ratio_pools_the_users():
    test = [[*range(hits), *range(20, 20 + count - hits)] for count, hits in ((10, 6), (12, 5), (8, 4))]
    result = fm.recsys.from_lists([range(10)] * 3, test)
    assert (result.hit_ratio[10], result.precision[10]) == (0.5, 0.5)


def test_overlap(evaluate):
    arguments = ([[4, 3, 2, 1]], [[0, 2]], [[0]])
    with pytest.raises(ValueError, match=r"overlap in 1 \(user, item\) pair,"):
        evaluate(*arguments, k=2)
    for overlap, values in (("drop", [1, 0.630930]), ("keep", [1 / 2, 0.613147])):
        result = evaluate(*arguments, k=2, overlap=overlap)
        assert [result.recall[2], result.ndcg[2]] == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(("ties", "hit_rate"), [("pessimistic", 0), ("optimistic", 1), ("index", 0)])
def test_equal_scores(evaluate, ties, hit_rate):
    result = evaluate(np.ones((1, 20)), [[7]], k=5, ties=ties, auc=True)
    assert (result.hit_rate[5], result.auc) == (hit_rate, 1 / 2)


def test_tied_test_items_are_ordered_by_grade(evaluate):
    found = [
        evaluate([[1, 1, 1]], sparse.csr_array([[2, 4, 1]]), k=1, gain="linear", ties=ties)
        for ties in ("pessimistic", "index", "optimistic")
    ]
    assert [result.ndcg[1] for result in found] == [1 / 4, 1 / 2, 1]


def test_a_k_above_the_catalogue_and_users_without_test_items(evaluate):
    result = evaluate([FALLING] * 3, [[], [5], []], [[0], [0, 1], []], k=[2, 10**9])
    assert (result.skipped, result.recall, result.mrr[10**9], result.precision[10**9]) == (
        2,
        {2: 0, 10**9: 1},
        1 / 4,
        1e-9,
    )
    np.testing.assert_array_equal(result.per_user["hit_rate"][2], [np.nan, 0, np.nan])


def test_top_k_pads_and_breaks_ties_by_index(backend):
    items, scores = fm.recsys.top_k([[1], [0]], [[2], [5], [2]], 4, exclude=[[1], [0]], backend=backend)
    assert (items.tolist(), scores.tolist()) == (
        [[0, 2, -1, -1], [1, 2, -1, -1]],
        [[2, 2, -np.inf, -np.inf], [0, 0, -np.inf, -np.inf]],
    )
    assert fm.recsys.top_k([[1]], [[2], [5], [2]], 1, item_bias=[0, 0, 4], backend=backend)[0].tolist() == [[2]]


def test_lists_may_be_ragged_padded_or_of_huge_ids():
    assert fm.recsys.from_lists([[2**62, -1, 5], []], [{5}, [1]], k=3).per_user["mrr"][3].tolist() == [1 / 3, 0]


@pytest.mark.parametrize(
    ("ranked", "test", "message"),
    [
        ([[4, 4, 9]], [[4]], "repeats item 4 for user 0"),
        ([[-2]], [[4]], "item -2 for user 0, which is out of range"),
        ([[7]], sparse.csr_array([[1, 0]]), "item 7 for user 0, which is out of range"),
        ([[1], [2]], [[1]], "test has 1 lists, but there are 2 users"),
        ([[1]], [[]], "nothing to score"),
    ],
)
def test_bad_lists(ranked, test, message):
    with pytest.raises(ValueError, match=message):
        fm.recsys.from_lists(ranked, test)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"users": [[1, np.nan], [1, 1]]}, "users has NaN in row 0"),
        ({"item_bias": [0, np.nan, 0]}, "item_bias is NaN for item 1"),
        ({"item_bias": [0, 0]}, "item_bias must have one value for each of the 3"),
        ({"test": [[3], [0]]}, "test has item 3 for user 0, which is out of range"),
        ({"train": [[], [-2]]}, "train has item -2 for user 1"),
        ({"test": sparse.csr_array((3, 2))}, r"test has shape \(3, 2\), but there are 2 users and 3 items"),
        ({"test": sparse.csr_array(([1], [9], [0, 1, 1]), shape=(2, 3))}, "index 9, which is out of range"),
        ({"test": sparse.csr_array([[np.nan, 0, 0], [0, 0, 1]])}, "test has NaN for user 0"),
        ({"test": np.array([[0, 1, 0], [1, 0, 0]])}, "looks like a dense users x items matrix"),
        ({"test": sparse.csr_array([[5000, 0, 0], [0, 0, 1]]), "gain": "exponential"}, "grade of 5000"),
        ({"k": 0}, "k must be at least 1"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        fm.recsys.from_embeddings(**({"users": np.eye(2), "items": np.ones((3, 2)), "test": [[0], [1]]} | change))


def test_an_unsorted_sparse_array_is_read_and_left_unchanged():
    test = sparse.csr_array(([1, 1, 2, 0], [5, 0, 0, 1], [0, 4]), shape=(1, 6))
    assert fm.recsys.from_scores([FALLING], test, k=2, gain="linear").ndcg[2] == pytest.approx(3 / (3 + 1 / np.log2(3)))
    assert test.indices.tolist() == [5, 0, 0, 1]


@given(
    gen.rngs, gen.metrics, gen.ties, st.booleans(), st.sampled_from(["none", "duplicates", "skewed"]), gen.executions
)
def test_every_backend_equals_the_reference(fast, rng, metric, ties, auc, trouble, execution):
    users, items = (gen.vectors(rng, rows, 12, trouble).astype(np.float32) for rows in (8, 90))
    split, options = (
        random_split(rng, 8, 90),
        {"k": (1, 5, 20), "metric": metric, "ties": ties, "auc": auc, "gain": "linear"},
    )
    ours = fm.recsys.from_embeddings(
        fast.put(users), fast.put(items), *split, **options, backend=fast.backend, **execution
    )
    assert ours.to_dict() == fm.recsys.from_embeddings(users, items, *split, **options, backend="reference").to_dict()


@given(gen.rngs)
def test_values_equal_trec_evals_and_scikit_learns(rng):
    import pytrec_eval

    scores, (test, train) = rng.permuted(np.tile(np.arange(40.0), (6, 1)), axis=1), random_split(rng, 6, 40)
    result, tied = (
        fm.recsys.from_scores(scores, test, train, k=10, gain="linear"),
        fm.recsys.from_scores(scores // 8, test, train, auc=True),
    )
    measures = {
        "precision": "P_10",
        "recall": "recall_10",
        "ndcg": "ndcg_cut_10",
        "map": "map_cut_10",
        "hit_rate": "success_10",
    }
    for user, (grades, seen) in enumerate(zip(test.toarray(), train.toarray(), strict=True)):
        if grades.any():
            judged = {"q": {str(item): int(grade) for item, grade in enumerate(grades)}}
            run = {"q": {str(item): scores[user, item] for item in np.flatnonzero(~seen)}}
            theirs = pytrec_eval.RelevanceEvaluator(judged, set(measures.values())).evaluate(run)["q"]
            assert {measure: result.per_user[name][10][user] for name, measure in measures.items()} == pytest.approx(
                theirs
            )
            assert tied.per_user["auc"][user] == pytest.approx(
                roc_auc_score(grades[~seen] > 0, scores[user, ~seen] // 8)
            )


def test_batching_merging_pickling_and_refusals_change_nothing(place, rng):
    scores, (test, train) = rng.random((9, 30)), random_split(rng, 9, 30)
    first, second = (fm.recsys.Accumulator(k=5, auc=True, backend=place.backend) for _ in range(2))
    first.update(place.put(scores[:5]), test[:5], train[:5], mask=np.arange(5) < 4)
    with pytest.raises(ValueError, match="NaN"):
        first.update(place.put(scores[:1] * np.nan), test[:1])
    second.update(place.put(scores[4:]), test[4:], train[4:])
    whole = fm.recsys.from_scores(scores, test, train, k=5, auc=True, backend="reference")
    assert first.merge(pickle.loads(pickle.dumps(second))).compute().to_dict() == whole.to_dict()


@pytest.mark.filterwarnings("ignore:.*BLAS")
@pytest.mark.parametrize("k", [1, 10, 40])
def test_the_drop_in_equals_implicit(rng, k):
    from implicit import evaluation
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors=8)
    model.user_factors, model.item_factors = (rng.standard_normal((rows, 8), np.float32) for rows in (30, 120))
    test, train = (sparse.csr_matrix(side, dtype=np.float32) for side in random_split(rng, 30, 120))
    train = sparse.csr_matrix(train + test.multiply(rng.random((30, 120)) < 0.1), dtype=np.float32)
    theirs = evaluation.ranking_metrics_at_k(model, train, test, K=k, show_progress=False)
    assert ranking_metrics_at_k(model, train, test, K=k) == pytest.approx(theirs, rel=1e-12)


def test_gowalla_auc(data, expected):
    users, items = (np.load(data / f"gowalla/{side}.npy") for side in ("users", "items"))
    split = (sparse.load_npz(data / f"gowalla/{side}.npz").tocsr()[:1000] for side in ("test", "train"))
    result = fm.recsys.from_embeddings(users[:1000], items, *split, auc=True)
    assert result.auc == pytest.approx(expected["gowalla"]["auc_first_1000_users"], abs=1e-8)
