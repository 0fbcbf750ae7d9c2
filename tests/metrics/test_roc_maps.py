"""ROC in two passes, ignored labels, and operating points."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from sklearn import metrics as sk

import fastmetrics as fm


def in_batches(scores, target, size=3):
    return lambda: ((scores[at : at + size], target[at : at + size]) for at in range(0, len(scores), size))


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([np.float32, np.float16, np.float64, np.uint8, np.int64, bool]),
    st.sampled_from([2, 9, 250]),
    st.sampled_from([None, 2**13]),
)
def test_two_passes_equal_scikit_learn_and_one_pass(place, seed, dtype, levels, memory_limit):
    rng = np.random.default_rng(seed)
    scores, target = rng.integers(levels, size=(7, 9, 20)).astype(dtype), rng.choice([0, 0, 0, 1, 255], (7, 9, 20))
    how = {"ignore_index": 255, "backend": place.backend, "memory_limit": memory_limit}
    result = fm.roc.from_batches(in_batches(place.put(scores), place.put(target)), **how)
    whole = fm.roc.from_scores(place.put(scores), place.put(target), multilabel=False, **how)
    counted = target[target != 255], scores[target != 255].astype(float)
    wanted = {"auc": sk.roc_auc_score(*counted), "average_precision": sk.average_precision_score(*counted)}
    assert result.flat() == pytest.approx(wanted) and whole.flat() == pytest.approx(wanted) and result.auc == whole.auc
    assert (result.best_f1(), result.at(tpr=0.9)) == (whole.best_f1(), whole.at(tpr=0.9))
    false_rates, true_rates, thresholds = result.curve()
    assert np.trapezoid(true_rates, false_rates) == pytest.approx(result.auc)
    assert true_rates[3 % len(true_rates)] == (counted[1][counted[0] == 1] >= thresholds[3 % len(true_rates)]).mean()


@pytest.mark.kernels
@pytest.mark.parametrize("threads", [1, 3])
def test_several_buffers_in_any_order(rng, threads):
    scores = rng.standard_normal((30, 100_000), np.float32).round(4)
    target = rng.random(scores.shape) < 0.1 + scores / 20
    shuffled = lambda: ((scores[at], target[at]) for at in rng.permutation(30))  # noqa: E731
    result, whole = fm.roc.from_batches(shuffled, threads=threads), fm.roc.from_scores(scores.ravel(), target.ravel())
    assert result.auc == whole.auc and result.average_precision == pytest.approx(whole.average_precision, 1e-13)


def test_a_second_pass_that_differs_is_refused(rng):
    scores, target = np.arange(8.0, dtype=np.float32), np.arange(8) % 2
    exhausted = iter([(scores, target)])
    changes = [
        [(scores, target), other]
        for other in ((scores, 1 - target), (scores + np.array([1, 0, -1, 0] * 2, "f4"), target))
    ]
    for batches in (
        lambda: exhausted,
        lambda: [(rng.random(8), target)],
        *(lambda each=each: [each.pop()] for each in changes),
    ):
        with pytest.raises(ValueError, match="second pass"):
            fm.roc.from_batches(batches)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([([0.1], [1])], "must be a function"),
        (list, "no samples"),
        (lambda: [([0.1, 0.2], [0, 0])], "only one class"),
        (lambda: [([0.1, 0.2], [1, 1])], "only one class"),
        (lambda: [([0.1, 0.2], [0, 255])], "label 255 in batch 0"),
        (lambda: [([0.1, 0.2], [0, 1]), ([0.3], [-1])], "-1, 0 and 1"),
        (lambda: [([0.1, np.nan], [0, 1])], "NaN"),
        (lambda: [(np.zeros((2, 3)), np.zeros((3, 2)))], "shape"),
    ],
)
def test_refusals(backend, batches, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.roc.from_batches(batches, backend=backend)


def test_ignored_samples_in_every_reading(place, rng):
    scores, classes, flags = rng.dirichlet(np.ones(3), 60), rng.integers(-1, 3, 60), rng.integers(-1, 2, (60, 3))
    how = {"ignore_index": -1, "backend": place.backend}
    accumulator = fm.roc.Accumulator(**how)
    accumulator.update(place.put(scores), place.put(classes))
    wanted = fm.roc.from_scores(scores[classes >= 0], classes[classes >= 0])
    assert accumulator.compute().flat() == pytest.approx(wanted.flat())
    assert accumulator.compute().interval("auc") == pytest.approx(wanted.interval("auc"))
    several = fm.roc.from_scores(place.put(scores), place.put(flags), multilabel=True, **how)
    theirs = [sk.roc_auc_score(own[own >= 0], column[own >= 0]) for own, column in zip(flags.T, scores.T, strict=True)]
    assert several.per_class_auc == pytest.approx(theirs)
    assert fm.roc.from_scores([1, 2, 3], ["no", "yes", "?"], positive="yes", ignore_index="?").auc == 1


def test_worked_operating_points():
    result = fm.roc.from_scores([1, 2, 3, 3, 4, 5], [0, 1, 0, 1, 0, 1])
    assert result.at(tpr=0.5) == result.at(fpr=2 / 3)._replace(threshold=2, tpr=2 / 3, precision=0.5, f1=4 / 7)
    assert result.at(fpr=0.4) == (4, 1 / 3, 0, 1, 0.5) and result.best_f1() == (1, 1, 2 / 3, 0.6, 0.75)
    assert fm.roc.from_scores([1, 2], [1, 0]).at(fpr=0)[:3] == (np.inf, 0, 0)
    with pytest.raises(ValueError, match="from 0 to 1"):
        result.at(tpr=95)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int16])
@pytest.mark.parametrize("spread", [0.01, 5])
def test_a_threshold_gives_its_counts_in_a_confusion_matrix(rng, dtype, spread):
    target = torch.from_numpy(rng.random(900) < 0.4)
    scores = (spread * (torch.from_numpy(rng.normal(size=900)) + target).round(decimals=1)).to(dtype)
    for result in (fm.roc.from_scores(scores, target), fm.roc.from_batches(in_batches(scores, target, 500))):
        rates = np.linspace(0, 1, 41)
        for point in (result.best_f1(), *(result.at(**{name: rate}) for name in ("tpr", "fpr") for rate in rates)):
            counts = fm.confusion.from_scores(scores, target, threshold=point.threshold)
            wanted = counts.recall[1], 1 - counts.specificity[1], counts.precision[1], counts.f1[1]
            assert point[1:] == pytest.approx(wanted, nan_ok=True)
        assert all(result.at(tpr=rate).tpr >= rate >= result.at(fpr=rate).fpr for rate in rates)


@given(st.integers(0, 2**32 - 1), st.sampled_from(["f2", "f4", "f8", "u1"]), st.sampled_from([0.05, 0.3, 1.0]))
def test_aupro_equals_a_loop_over_the_thresholds(backend, seed, dtype, limit):
    rng = np.random.default_rng(seed)
    target = rng.choice([0, 1, 255], (4, 9, 20), p=[0.75, 0.2, 0.05])
    scores = (rng.integers(rng.choice([1, 5, 200]), size=target.shape) + (target == 1) * rng.integers(3)).astype(dtype)
    regions = []
    for own, mask in zip(scores, target, strict=True):
        ids, count = ndimage.label(mask == 1, np.ones((3, 3)))
        regions += [own[ids == number] for number in range(1, count + 1)]
    levels = [np.inf, *np.unique(scores)[::-1]]
    false = np.array([(scores[target == 0] >= level).mean() for level in levels])
    found = np.array([np.mean([(own >= level).mean() for own in regions]) for level in levels])
    last = false.searchsorted(limit)
    at_limit = np.interp(limit, false[last - 1 : last + 1], found[last - 1 : last + 1])
    wanted = np.trapezoid([*found[:last], at_limit], [*false[:last], limit]) / limit
    result = fm.roc.from_batches(in_batches(scores, target), regions=True, ignore_index=255, backend=backend)
    assert (result.aupro(limit), result.regions) == (pytest.approx(wanted), len(regions))
    assert np.trapezoid(*result.pro_curve()[1::-1]) == pytest.approx(result.aupro(1))
    assert fm.load_result(result.to_dict()).aupro() == result.flat()["aupro"] == result.aupro(0.3)


def test_aupro_says_what_it_needs():
    with pytest.raises(fm.InputError, match="regions=True"):
        fm.roc.from_batches(lambda: [([1, 2], [0, 1])]).aupro()
    with pytest.raises(fm.InputError, match="need maps"):
        fm.roc.from_batches(lambda: [([1, 2], [0, 1])], regions=True)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_order_of_scores_that_differ_in_their_last_bits(rng, dtype):
    from fastmetrics.backends import cpu
    from fastmetrics.primitives.run import Run

    near = 1 + np.finfo(dtype).eps * rng.integers(0, 99, 3000)
    values = rng.permutation(np.concatenate([near, -near, rng.normal(size=3000), [0.0, -0.0, np.inf, -np.inf] * 9]))
    np.testing.assert_array_equal(
        cpu.rising_order(values.astype(dtype), Run(2)), values.astype(dtype).argsort(stable=True)
    )
