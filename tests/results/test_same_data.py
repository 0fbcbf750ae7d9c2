"""Results of different data are not compared, and a share has an exact interval."""

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm


def test_a_check_against_a_baseline_of_other_data(rng):
    target = rng.integers(0, 3, 2000)
    baseline, new = (fm.topk.from_scores(np.eye(3)[labels], labels) for labels in (target, target[:2]))
    for check in (fm.assert_no_regression, fm.compare):
        with pytest.raises(AssertionError, match=r"different data.*same_data=False"):
            check(baseline.to_dict(), new)
        check(baseline.to_dict(), new, same_data=False)
    without_digest = {name: value for name, value in baseline.to_dict().items() if name != "pairing"}
    fm.assert_no_regression(without_digest, new)


@pytest.mark.parametrize(
    "evaluate",
    [fm.topk.from_scores, fm.confusion.from_scores, fm.lanes.from_scores, fm.recsys.from_scores, fm.reid.leave_one_out],
)
def test_the_same_data_in_another_order_passes_a_check(rng, evaluate):
    scores, target, order = rng.random((30, 3)), rng.integers(0, 3, 30), rng.permutation(30)
    baseline = evaluate(scores, target).to_dict()
    fm.assert_no_regression(baseline, evaluate(scores[order], target[order]))
    with pytest.raises(ValueError, match="different data"):
        fm.compare(baseline, evaluate(scores[1:], target[1:]))


def test_sizes_that_the_labels_do_not_show(rng):
    features, scores = rng.random((5000, 2)), rng.random((20, 101))
    for small, large, sizes in (
        (fm.fid.from_features(features, features[:100]), fm.fid.from_features(features, features), "100 samples"),
        (fm.recsys.from_scores(scores[:, :11], [[0]] * 20), fm.recsys.from_scores(scores, [[0]] * 20), "11 items"),
    ):
        with pytest.raises(ValueError, match=sizes):
            fm.compare(small.to_dict(), large)
        with pytest.raises(ValueError, match=sizes):
            fm.compare_models({"small": small, "large": large})
        assert "*" not in fm.compare_models({"small": small, "large": large}, same_data=False).table().note
    published = features.mean(axis=0), np.cov(features.T)
    assert fm.compare(fm.fid.from_stats(published, published), fm.fid.from_features(features, features))


def test_a_baseline_with_other_ties_passes_only_where_nothing_is_tied():
    apart, tied = [[1, 2]], [[1, 1]]
    fm.assert_no_regression(*(fm.reid.from_distances(apart, [1], [1, 2], ties=each) for each in ("index", "average")))
    for old, new in ((apart, tied), (tied, apart)):
        with pytest.raises(ValueError, match="ties is 'index'"):
            fm.compare(fm.reid.from_distances(old, [1], [1, 2], ties="index"), fm.reid.from_distances(new, [1], [1, 2]))


@pytest.mark.parametrize("right", [0, 1, 150, 300])
def test_a_share_has_an_exact_interval(right):
    pred = np.arange(300) < right
    wanted = tuple(stats.binomtest(right, 300).proportion_ci())
    scores, target = np.eye(2)[pred.astype(int)], np.ones(300, int)
    assert fm.topk.from_scores(scores, target).interval("accuracy@1") == pytest.approx(wanted)
    assert fm.confusion.from_scores(scores, target).interval("accuracy") == pytest.approx(wanted)
    assert fm.recsys.from_scores(scores, target, k=1).interval("hit_rate@1") == pytest.approx(wanted)


def test_a_perfect_score_is_not_certain():
    ids = np.arange(40) % 10
    low = 0.025 ** (1 / 10)
    assert fm.reid.leave_one_out(np.eye(10)[ids], ids).interval("map") == pytest.approx((low, 1))
    assert fm.roc.from_scores(np.arange(40), np.arange(40) >= 30).interval("auc") == pytest.approx((low, 1))
