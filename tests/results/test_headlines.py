"""What each result declares of itself, and that logging and comparing follow from that alone."""

from dataclasses import dataclass

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.results.result import Headline, Result

rng = np.random.default_rng(0)
SCORES, TARGET = rng.standard_normal((40, 6)), rng.integers(0, 6, 40)
IDS = np.append(TARGET[1:], 99)  # the last query has no match
RECSYS = ["precision", "recall", "ndcg", "map", "mrr", "hit_rate", "hit_ratio"]
AT_R = ["map_at_r", "r_precision", "mrr"]
AGREEMENT = ["mean_f1", "balanced_accuracy", "mcc", "kappa"]
CASES = {
    "verification": (lambda: fm.verification.all_pairs(SCORES, IDS, far=(0.01, 0.1)), ["tar@0.01", "tar@0.1"], 0),
    "reid": (lambda: fm.reid.leave_one_out(SCORES, IDS, max_rank=9), ["map", "minp", "rank-1", "rank-5", *AT_R], 7),
    "reid, zero": (
        lambda: fm.reid.leave_one_out(SCORES, IDS, max_rank=1, no_match="zero"),
        ["map", "minp", "rank-1", *AT_R],
        6,
    ),
    "single shot": (
        lambda: fm.reid.leave_one_out(SCORES, IDS, max_rank=1, single_gallery_shot=True),
        ["map", "minp", "rank-1", *AT_R],
        5,
    ),
    "recsys": (lambda: fm.recsys.from_scores(SCORES, TARGET, k=3), [f"{name}@3" for name in RECSYS], 6),
    "auc": (
        lambda: fm.recsys.from_scores(SCORES, TARGET, k=3, auc=True),
        [*(f"{name}@3" for name in RECSYS), "auc"],
        7,
    ),
    "topk": (lambda: fm.topk.from_scores(SCORES, TARGET, ignore_index=0), ["accuracy@1", "accuracy@5"], 2),
    "rprecision": (lambda: fm.rprecision.from_embeddings(SCORES, SCORES + 1, candidates=9), ["score"], 1),
    "confusion": (
        lambda: fm.confusion.from_scores(SCORES, TARGET),
        ["accuracy", "mean_precision", "mean_recall", "mean_dice", "mean_iou", "weighted_iou", *AGREEMENT],
        0,
    ),
    "roc": (lambda: fm.roc.from_scores(SCORES, TARGET, softmax=True), ["auc", "average_precision"], 0),
    "lanes": (lambda: fm.lanes.from_scores(SCORES, TARGET, k=2), ["accuracy@2", "accuracy_all@2"], 0),
    "fid": (lambda: fm.fid.from_features(SCORES, SCORES + 1), ["value"], 0),
}


@pytest.mark.parametrize(("make", "names", "means"), CASES.values(), ids=CASES)
def test_flat_compare_and_the_samples_agree(make, names, means):
    result = make()
    flat, per_sample = result.flat(), result.per_sample()
    assert list(flat) == names and {type(value) for value in flat.values()} == {float}
    assert {change.metric: change.baseline for change in fm.compare(result.to_dict(), result)} == flat
    assert len(per_sample) == means
    for name, values in per_sample.items():
        assert len(values) == 40 and np.nanmean(values) == pytest.approx(flat[name], abs=1e-14)
    np.testing.assert_equal(fm.load_result(result.to_dict()).per_sample(), per_sample)


def test_confusion_has_each_images_values_if_asked():
    result = fm.confusion.from_labels(target=[[0, 1], [1, 1]], pred=[[0, 1], [0, 1]], num_classes=2, per_image=True)
    assert result.per_sample()["accuracy"].tolist() == [1, 0.5]


def test_a_new_family_needs_only_its_declaration(monkeypatch):
    monkeypatch.setattr(Result, "BY_FAMILY", dict(Result.BY_FAMILY))

    @dataclass(frozen=True)
    class ErrorResult(Result, family="error"):
        mean: float

        def _declare(self):
            yield Headline("mae", "mean absolute error", self.mean, higher_is_better=False)

    small, large = (ErrorResult({"family": "error"}, mean) for mean in (0.1, 0.2))
    assert fm.compare(small.to_dict(), large) == [("mae", 0.1, 0.2, True)]
    fm.assert_no_regression(large, small)
