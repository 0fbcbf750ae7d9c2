"""Intervals, groups and paired tests, against independent tools and worked cases."""

import json
import pickle

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn import metrics as sk

import fastmetrics as fm
from fastmetrics.results import resampling
from fastmetrics.results.models import holm
from tests.results import test_calibration as simulated
from tests.test_released import FOLDER, MADE_TODAY, accumulator

FAMILIES = [
    getattr(simulated, name)
    for name in ["recsys", "reid", "masks", "labels", "topk", "roc", "roc_of_classes", "lanes", "rprecision"]
]


def compared(first, second, **keywords):
    return fm.compare_models({"a": first, "b": second}, **keywords)


def as_saved(result):
    return json.loads(json.dumps(result.to_dict(), allow_nan=False))


@pytest.mark.parametrize("simulate", FAMILIES)
def test_what_holds_for_every_family(simulate, rng):
    first, second = simulate(rng, 120)
    live = compared(first, second, resamples=199)
    assert live.tested_metrics == list(first.flat())
    assert compared(as_saved(first), pickle.loads(pickle.dumps(second)), resamples=199).to_dict() == live.to_dict()
    same = compared(first, as_saved(first), resamples=199)
    assert set(same.p_value["b"].values()) == {1} and set(same.interval["b"].values()) == {(0, 0)}
    for name, value in first.flat().items():
        low, high = first.interval(name, resamples=199)
        inner = first.interval(name, 0.5, resamples=199)
        assert low < value < high and low <= inner[0] <= inner[1] <= high
        assert live.difference["b"][name] == second.flat()[name] - value
    count = len(first.ap) if simulate is simulated.reid else 120
    assert first.by(["all"] * count) == {"all": pytest.approx(first.flat())}
    with pytest.raises(ValueError, match="different data"):
        compared(first, simulate(rng, 121 if simulate is simulated.rprecision else 120)[0])


def test_intervals_are_scipys(rng):
    result = simulated.recsys(rng, 400)[0]
    scored = ~np.isnan(result.per_user["ndcg"][5])
    hits, relevant = (
        5 * result.per_user["precision"][5][scored],
        np.array(as_saved(result)["pairing"]["relevant"])[scored],
    )
    for name, data, statistic in (
        ("ndcg@5", [result.per_user["ndcg"][5][scored]], np.mean),
        ("hit_ratio@5", [hits, relevant], lambda hits, relevant, axis: hits.sum(axis) / relevant.sum(axis)),
    ):
        theirs = stats.bootstrap(data, statistic, paired=True, method="percentile", rng=rng).confidence_interval
        assert result.interval(name) == pytest.approx(theirs, abs=0.04 * (theirs.high - theirs.low))


@pytest.mark.parametrize(("size", "tolerance"), [(11, 1e-12), (400, 0.02)])
def test_p_values_are_scipys_and_exact_for_few_samples(rng, size, tolerance):
    first, second = simulated.masks(rng, size)
    counts = np.concatenate(
        [np.stack([each.per_image[name] for name in ("tp", "fp", "fn")], 1) for each in (first, second)]
    )

    def gap(*sides):
        sums = [counts[side].sum(axis=0) for side in sides]
        with np.errstate(invalid="ignore"):
            return np.diff([np.nanmean(each[0] / each.sum(axis=0)) for each in sums])[0]

    sides = np.arange(2 * size).reshape(2, size)
    theirs = stats.permutation_test(sides, gap, permutation_type="samples", rng=rng).pvalue
    assert compared(first, second).p_value["b"]["mean_iou"] == pytest.approx(theirs, abs=tolerance)


def test_p_values_are_those_of_ranx(rng):
    from ranx.statistical_tests import fisher_randomization_test

    results = simulated.recsys(rng, 300)
    values = [each.per_user["ndcg"][5] for each in results]
    theirs, _ = fisher_randomization_test(*(each[~np.isnan(each)] for each in values), 20_000)
    assert compared(*results).p_value["b"]["ndcg@5"] == pytest.approx(theirs, abs=0.02)


def test_holm_worked(rng):
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    first, second = simulated.topk(rng, 200)
    alone = compared(first, second).p_value["b"]["accuracy@1"]
    three = fm.compare_models({"b": second, "a": first, "c": first}, baseline="a")
    assert three.p_value == {"b": {"accuracy@1": min(2 * alone, 1)}, "c": {"accuracy@1": 1}}


@pytest.mark.parametrize("samples", [300, 9000])
def test_delong_from_its_definition(place, rng, samples):
    target = rng.random(samples) < 0.1
    sides = [(rng.normal(size=samples) + target * shift).round(1) for shift in (1, 1.1)]
    wins = [np.sign(scores[target][:, None] - scores[~target]) / 2 + 0.5 for scores in sides]
    covariance = sum(np.cov([each.mean(axis) for each in wins]) / wins[0].shape[1 - axis] for axis in (0, 1))
    results = [fm.roc.from_scores(place.put(each), place.put(target), backend=place.backend) for each in sides]
    assert results[0].interval("auc") == pytest.approx(
        stats.norm.interval(0.95, wins[0].mean(), covariance[0, 0] ** 0.5), 1e-9
    )
    deviation = np.sqrt(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1])
    wanted = 2 * stats.norm.sf(abs(wins[1].mean() - wins[0].mean()) / deviation)
    assert compared(*results).p_value["b"]["auc"] == pytest.approx(wanted, 1e-9)


def test_the_interval_of_average_precision_is_close_to_the_bootstraps(rng):
    target = rng.random(12_000) < 0.5
    scores = rng.normal(size=len(target)) + target
    draws = [
        sk.average_precision_score(target[at], scores[at]) for at in rng.integers(0, len(target), (400, len(target)))
    ]
    low, high = fm.roc.from_scores(scores, target).interval("average_precision")
    assert (high - low) / 2 / 1.96 == pytest.approx(np.std(draws), rel=0.1)


def test_copies_of_a_query_add_no_certainty(rng):
    distances, ids = rng.random((60, 120)), np.arange(120) % 60
    once = fm.reid.from_distances(distances, ids[:60], ids)
    tenfold = fm.reid.from_distances(distances.repeat(10, 0), ids[:60].repeat(10), ids)
    assert tenfold.interval("map") == pytest.approx(once.interval("map"))


def test_units_that_are_dealt_into_groups_give_the_same_interval(rng, monkeypatch):
    result = simulated.topk(rng, 9000)[0]
    low, high = result.interval("accuracy@1")
    monkeypatch.setattr(resampling, "MOST_UNITS", 2000)
    assert result.interval("accuracy@1") == pytest.approx((low, high), abs=0.05 * (high - low))


@pytest.mark.parametrize(
    "evaluate",
    [
        lambda scores, target, **how: fm.topk.from_scores(scores, target, ignore_index=1, **how),
        lambda scores, target, **how: fm.confusion.from_scores(scores, target, ignore_index=1, **how),
        lambda scores, target, **how: fm.confusion.from_scores(scores, target, per_image=True, **how),
        lambda scores, target, **how: fm.confusion.from_labels(
            target=target, pred=scores.argmax(1), num_classes=5, **how
        ),
        lambda scores, target, **how: fm.roc.from_scores(scores, target, softmax=False, **how),
        lambda scores, target, **how: fm.lanes.from_scores(scores, target, background=1, **how),
        lambda scores, target, **how: fm.recsys.from_scores(scores, target, k=2, auc=True, **how),
    ],
)
def test_a_group_has_the_values_of_its_samples_alone(backend, rng, evaluate):
    scores, target = simulated.class_scores(rng, 90)[0]
    sites = rng.choice(["north", "south"], 90)
    result = evaluate(scores, target, backend=backend)
    assert result.digest == evaluate(scores, target).digest
    for site, flat in result.by(sites).items():
        assert flat == pytest.approx(evaluate(scores[sites == site], target[sites == site]).flat())


def test_a_recommender_is_the_same_however_its_lists_were_made(rng):
    import pandas as pd

    users, items = rng.normal(size=(50, 4)), rng.normal(size=(30, 4))
    test = sparse.csr_array(rng.random((50, 30)) < 0.06)
    base = fm.recsys.from_embeddings(users, items, test, k=(3, 5))
    lists = fm.recsys.top_k(users, items, 5)[0]
    rows, columns = test.nonzero()
    user_order, item_order = rng.permutation(50), rng.permutation(30)
    frame = pd.DataFrame({"user": rows, "item": columns})
    run = {str(user): {str(item): -rank for rank, item in enumerate(row)} for user, row in enumerate(lists.tolist())}
    others = {
        "scores": fm.recsys.from_scores(users @ items.T, test, k=5, ties="pessimistic"),
        "lists": fm.recsys.from_lists(lists, test, k=5),
        "run": as_saved(fm.recsys.from_run(run | {"stranger": {"1": 1}}, frame.astype(str), k=5)),
        "shuffled": fm.recsys.from_embeddings(
            users[user_order], items[item_order], frame, user_ids=user_order, item_ids=item_order, k=5
        ),
    }
    comparison = fm.compare_models({"base": base, **others}, resamples=99)
    assert {each for own in comparison.interval.values() for each in own.values()} == {(0, 0)}
    with pytest.raises(ValueError, match="different data"):
        compared(base, fm.recsys.from_embeddings(users, items, test[:, item_order], k=5))
    with pytest.raises(ValueError, match="gain is 'binary' in one and 'linear'"):
        compared(base, fm.recsys.from_embeddings(users, items, test, k=5, gain="linear"))
    with pytest.raises(ValueError, match=r"labels.loc\[result.users\]"):
        others["shuffled"].by(pd.Series(np.arange(50) % 2))


def test_re_ranking_is_no_reason_to_refuse_but_other_labels_are(rng):
    rows, ids, cams = rng.normal(size=(90, 5)), np.arange(90) % 15, np.arange(90) % 4

    def evaluate(query_ids=ids[:30], gallery_ids=ids[30:], query_cams=cams[:30], **options):
        return fm.reid.from_embeddings(rows[:30], rows[30:], query_ids, gallery_ids, query_cams, cams[30:], **options)

    other = evaluate(ids[:30].astype(str), ids[30:].astype(str), metric="euclidean", rerank=fm.reid.KReciprocal(4, 2))
    assert compared(evaluate(), other).tested_metrics
    for changed in ({"query_ids": ids[:30][::-1]}, {"gallery_ids": ids[30:][::-1]}, {"query_cams": cams[:30] + 1}):
        with pytest.raises(ValueError, match="different data"):
            compared(evaluate(), evaluate(**changed))


def test_samples_in_another_order_do_not_pair(rng):
    scores, target = simulated.class_scores(rng, 50)[0]
    for family in (fm.confusion, fm.topk, fm.lanes):
        with pytest.raises(ValueError, match="different data"):
            compared(family.from_scores(scores, target), family.from_scores(scores[::-1], target[::-1]))


def test_a_result_keeps_its_own_copy(rng):
    scores, target = simulated.class_scores(rng, 50)[0]
    makers = fm.confusion.from_scores, fm.topk.from_scores, lambda *given: fm.roc.from_scores(*given, softmax=False)
    wanted = [make(scores, target).to_dict() for make in makers]
    results = [make(scores, target) for make in makers]
    scores[:], target[:] = 0, 0
    assert [each.to_dict() for each in results] == wanted


EYE = np.eye(4, dtype=int)


@pytest.mark.parametrize(
    ("result", "name", "message"),
    [
        (lambda: fm.confusion.from_labels(target=EYE * 2, pred=EYE, num_classes=3), "mean_iou", "per_image=True"),
        (
            lambda: fm.confusion.from_labels(target=np.zeros(2_000_001), pred=np.zeros(2_000_001), num_classes=2),
            "accuracy",
            "2,000,000",
        ),
        (lambda: fm.fid.from_features(EYE, EYE), "value", "FID has no interval"),
        (lambda: fm.verification.all_pairs(EYE, [0, 0, 1, 1], far=0.5), "tar@0.5", "not independent"),
        (lambda: fm.roc.from_scores(EYE, EYE, multilabel=False), "auc", "not independent"),
        (lambda: fm.roc.from_scores([1, 2, 3], [0, 0, 1]), "auc", "at least 2 positives"),
        (lambda: fm.topk.from_scores([[1, 2]], [0]), "accuracy@1", "at least 2 samples, not 1"),
        (lambda: fm.reid.from_distances(EYE, [0] * 4, range(4)), "map", "at least 2 identities"),
    ],
)
def test_what_cannot_be_resampled_says_why(result, name, message):
    result = result()
    with pytest.raises(ValueError, match=message):
        result.interval(name)
    for side in (result, as_saved(result)):
        with pytest.raises(ValueError, match=message):
            compared(side, side)


@pytest.mark.parametrize("family", [family for family in MADE_TODAY if family != "fid"])
def test_released_results_compare_by_their_headlines(family):
    comparison = compared(FOLDER / f"{family}.json", MADE_TODAY[family]())
    assert list(comparison.difference["b"].values()) == pytest.approx([0] * len(comparison.metrics))
    assert comparison.metrics and not comparison.tested_metrics and "no digest" in comparison.to_markdown()


def test_a_released_accumulator_still_has_intervals():
    assert accumulator("topk").compute().interval("accuracy@1") == MADE_TODAY["topk"]().interval("accuracy@1")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"confidence": 95}, "between 0 and 1"), ({"baseline": "c"}, "not one of"), ({"metrics": "map"}, "accuracy@1")],
)
def test_bad_arguments(rng, keywords, message):
    with pytest.raises(ValueError, match=message):
        compared(*simulated.topk(rng, 20), **keywords)


@pytest.mark.parametrize("options", [{}, {"auc": True}, {"ties": "pessimistic"}, {"memory_limit": 2**14}])
def test_beyond_accuracy_from_its_definition(backend, rng, options):
    users, items = rng.normal(size=(40, 4)), rng.normal(size=(12, 4))
    roles = rng.choice(3, (40, 12), p=[0.6, 0.1, 0.3])
    test, train = sparse.csr_array(roles == 1), sparse.csr_array(roles == 2)
    result = fm.recsys.from_embeddings(
        users, items, test, train, k=(2, 10), beyond_accuracy=True, backend=backend, **options
    )
    for k in (2, 10):
        lists = fm.recsys.top_k(users, items, k, exclude=train)[0][test.sum(axis=1) > 0]
        shown = lists[lists >= 0]
        counts = np.bincount(shown, minlength=12)
        assert result.coverage[k] == len(set(shown)) / 12
        assert result.novelty[k] == pytest.approx(-np.log2(np.maximum(train.sum(axis=0)[shown], 1) / 40).mean())
        assert result.gini[k] == pytest.approx(np.abs(counts[:, None] - counts).mean() / (2 * counts.mean()))
    assert result.by([0] * 40)[0]["novelty@10"] == pytest.approx(result.novelty[10])
