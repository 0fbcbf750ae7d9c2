"""The value of one class has a name, such as "iou/road", wherever a metric can be named."""

import pickle

import numpy as np
import pytest

import fastmetrics as fm

CLASSES = ["road", "car", "sky"]


@pytest.fixture
def models(rng):
    """The second has lost most of the cars."""
    target = rng.choice(3, (30, 8, 8), p=[0.6, 0.05, 0.35])
    good = np.where(rng.random(target.shape) < 0.9, target, 2)
    bad = np.where((target == 1) & (rng.random(target.shape) < 0.8), 0, good)
    named = np.array(CLASSES)
    return [
        fm.confusion.from_labels(target=named[target], pred=named[pred], classes=CLASSES, per_image=True)
        for pred in (good, bad)
    ]


def test_flat_keeps_its_keys_unless_asked(models):
    result = models[0]
    assert not [name for name in result.flat() if "/" in name]
    assert [result.flat(per_class=True)[f"iou/{name}"] for name in CLASSES] == result.iou.tolist()


def test_the_interval_is_a_bootstrap_of_the_images(models, rng):
    result = models[1]
    tp, fp, fn = (result.per_image[name][:, 1] for name in ("tp", "fp", "fn"))
    drawn = rng.integers(0, 30, (20_000, 30))
    wanted = np.quantile(tp[drawn].sum(axis=1) / (tp + fp + fn)[drawn].sum(axis=1), [0.025, 0.975])
    assert result.interval("iou/car") == pytest.approx(wanted, abs=0.01)
    with pytest.raises(fm.InputError, match="no value called 'iou/bus'; it has iou/road, iou/car, iou/sky"):
        result.interval("iou/bus")


def test_comparisons_and_tolerances(models):
    good, bad = models
    comparison = fm.compare_models({"good": good.to_dict(), "bad": bad}, metrics=["iou/car", "recall/sky"])
    assert comparison.is_significant("bad", "iou/car") and comparison.p_value["bad"]["recall/sky"] == 1
    fm.assert_no_regression(good, bad, tolerance={"*": 0.5, "iou/sky": 0})
    with pytest.raises(AssertionError, match=r"--\niou/car [^\n]+$"):
        fm.assert_no_regression(good, bad, tolerance={"*": 0.5, "iou/car": 0.1})
    with pytest.raises(fm.InputError, match="no value for 'iou/cars'"):
        fm.assert_no_regression(good, bad, tolerance={"iou/cars": 0.1})


def test_the_auc_of_one_class_is_as_a_binary_result(rng):
    target = rng.integers(0, 3, 200)
    scores = rng.random((200, 3)) + 0.3 * np.eye(3)[target]
    result = fm.roc.from_scores(scores, np.array(CLASSES)[target], classes=CLASSES, softmax=False)
    alone = fm.roc.from_scores(scores[:, 1], target == 1)
    for metric in ("auc", "average_precision"):
        assert result.interval(f"{metric}/car") == pytest.approx(alone.interval(metric))


def test_a_classifiers_report_tests_each_part_in_its_own_way(rng):
    target = rng.integers(0, 3, 300)
    noise = rng.standard_normal((300, 3))
    weak, strong = (
        fm.classification.from_scores(noise + gain * np.eye(3)[target], target, k=2, softmax=True) for gain in (1, 2)
    )
    together = fm.compare_models({"weak": weak, "strong": strong.to_dict()}, resamples=999)
    for part, metric in (("confusion", "mcc"), ("topk", "accuracy@2"), ("roc", "auc")):
        alone = fm.compare_models({"weak": getattr(weak, part), "strong": getattr(strong, part)}, resamples=999)
        assert together.interval["strong"][metric] == pytest.approx(alone.interval["strong"][metric])
    assert list(strong.by(target % 2)[0]) == list(strong.flat())
    assert {change.metric for change in fm.compare(strong, strong.confusion)} == set(strong.confusion.flat())


def test_masks_of_numbers_get_names_in_every_way_in():
    from fastmetrics.dropin.torchmetrics import Metric

    target, pred = np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])
    metric = Metric(pickle.loads(pickle.dumps(fm.confusion.Accumulator(class_names=CLASSES))), value="iou/car")
    metric.update(pred, target)
    result = fm.confusion.from_labels(target=target, pred=pred, class_names=CLASSES)
    assert metric.compute() == result.flat(per_class=True)["iou/car"] == 0.5
    with pytest.raises(fm.InputError, match="a name for each of the 4 classes"):
        fm.confusion.Accumulator(4, class_names=CLASSES)
