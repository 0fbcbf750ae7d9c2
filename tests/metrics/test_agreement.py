"""F1, MCC and kappa; labels of any type; and several labels a sample."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import fastmetrics as fm

NAN = {"zero_division": np.nan}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@given(st.integers(0, 2**32 - 1), st.integers(6, 80), st.integers(2, 9))
def test_against_scikit_learn(seed, samples, classes):
    rng = np.random.default_rng(seed)
    target, pred = np.hstack([[[0, 1], [0, 1]], rng.integers(classes, size=(2, samples))])
    result = fm.confusion.from_labels(target=target, pred=pred, num_classes=classes + 1)
    every = {"labels": range(classes + 1), **NAN}
    np.testing.assert_allclose(result.f1, sk.f1_score(target, pred, average=None, **every))
    theirs = [sk.f1_score(target, pred, average="macro", **every)]
    theirs += [
        score(target, pred) for score in (sk.balanced_accuracy_score, sk.matthews_corrcoef, sk.cohen_kappa_score)
    ]
    assert [result.mean_f1, result.balanced_accuracy, result.mcc, result.kappa] == pytest.approx(theirs, abs=1e-12)


def test_undefined_values_are_nan():
    one_guess = fm.confusion.from_labels(target=[0, 1], pred=[0, 0], num_classes=2)
    one_class = fm.confusion.from_labels(target=[0, 0], pred=[0, 0], num_classes=2)
    assert np.isnan([one_guess.mcc, one_class.mcc, one_class.kappa]).all() and one_guess.kappa == 0


@pytest.mark.parametrize("cells", [(10**12, 3, 5, 7), (4 * 10**11, 10**11, 2 * 10**11, 3 * 10**11), (10**17, 1, 1, 1)])
def test_a_trillion_pixels_neither_overflow_nor_cancel(cells):
    tn, fp, fn, tp = cells
    accumulator = fm.confusion.Accumulator(2)
    accumulator.add_image(np.reshape(cells, (2, 2)))
    result, covariance = accumulator.compute(), tp * tn - fp * fn
    assert result.mcc**2 == pytest.approx(Fraction(covariance**2, (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)), 1e-14)
    assert result.kappa == pytest.approx(Fraction(2 * covariance, (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)), 1e-14)


def as_series(labels):
    import pandas as pd

    return pd.Series(labels, dtype=object)


@pytest.mark.parametrize("classes", [["dog", "cat", "eel"], [7, -2, 2**40], [0.5, 1.5, 0.25], ["1", 1, None]])
@pytest.mark.parametrize("form", [list, lambda labels: np.array(labels, object), as_series])
def test_labels_of_any_type(backend, classes, form):
    target, pred = ([classes[at] for at in side] for side in ([0, 0, 1, 2], [0, 1, 1, 0]))
    result = fm.confusion.from_labels(target=form(target), pred=form(pred), classes=classes, backend=backend)
    assert result.matrix.tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 0]]
    assert json.loads(json.dumps(result.to_dict()))["settings"]["classes"] == classes


def test_named_classes_are_ignored_excluded_and_saved_by_name():
    import pandas as pd

    accumulator = fm.confusion.Accumulator(classes=np.array(["cat", "dog"]), ignore_index="?", exclude_classes="dog")
    accumulator.update(target=np.array([["cat", "?"], ["dog", "cat"]]), pred=[["cat", "dog"], ["dog", "dog"]])
    accumulator = pickle.loads(pickle.dumps(accumulator))
    accumulator.update(target=pd.Series(["cat"], dtype="category"), scores=[[0.9, 0.1]])
    assert accumulator.compute().matrix.tolist() == [[2, 1], [0, 1]] and accumulator.compute().mean_recall == 2 / 3
    with pytest.raises(ValueError, match="pred has the label 'Cat', which is not among"):
        accumulator.update(target=["cat"], pred=["Cat"])
    assert fm.confusion.from_labels(target=torch.tensor([9, 4]), pred=[4, 4], classes=[9, 4]).tp.tolist() == [0, 1]
    for classes in ({"cat", "dog"}, [1, True]):
        with pytest.raises((TypeError, ValueError), match="classes must list"):
            fm.confusion.Accumulator(classes=classes)


def test_several_labels_against_scikit_learn(place, rng):
    target, scores = rng.random((700, 6)) < 0.3, rng.random((700, 6))
    target[:, 5], scores[:, 5] = False, 0
    result = fm.confusion.from_scores(place.put(scores), place.put(target), multilabel=True, backend=place.backend)
    pred = scores > 0.5
    np.testing.assert_array_equal(result.matrix, sk.multilabel_confusion_matrix(target, pred))
    for average, prefix in ((None, ""), ("macro", "mean_"), ("micro", "micro_")):
        theirs = sk.precision_recall_fscore_support(target, pred, average=average, **NAN)[:3]
        np.testing.assert_allclose([getattr(result, prefix + name) for name in ("precision", "recall", "f1")], theirs)
    assert result.accuracy == pytest.approx(1 - sk.hamming_loss(target, pred))
    assert result.mcc[0] == pytest.approx(sk.matthews_corrcoef(target[:, 0], pred[:, 0]))


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([((600, 300), 1), ((70_000, 1), 1), ((9, 7), -1), ((3, 4, 5, 6), 1), ((3, 4, 5), -1)]),
    st.sampled_from([(np.uint8, np.float32), (np.int64, np.float16), (np.float32, np.float64), (np.int8, np.uint8)]),
    st.booleans(),
    st.sampled_from([0.01, 0.7]),
)
def test_several_labels_by_counting(place, seed, layout, dtypes, per_image, share):
    (shape, axis), rng = layout, np.random.default_rng(seed)
    if place.xp is not None or per_image:
        shape = (min(shape[0], 40), *shape[1:])
    target = np.where(rng.random(shape) < share, rng.integers(1, 3, shape), 0).astype(dtypes[0])
    scores = np.where(rng.random(shape) < share, rng.choice([0.3, 2], shape), 0).astype(dtypes[1])
    options = {
        "threshold": 0.3,
        "class_axis": axis,
        "ignore_index": 2,
        "per_image": per_image,
        "backend": place.backend,
    }
    result = fm.confusion.from_scores(place.put(scores), place.put(target), multilabel=True, **options)
    cells = np.moveaxis(2 * target + (scores > 0.3), axis, 1).reshape(len(target), shape[axis], -1)
    wanted = (cells[..., None] == np.arange(4)).sum(axis=2)
    np.testing.assert_array_equal(result.matrix.reshape(-1, 4), wanted.sum(axis=0))
    assert not per_image or np.array_equal(result.per_image["fn"], wanted[..., 2])


@pytest.mark.parametrize("shape", [(5, 3), (5, 3, 1, 2)])
@pytest.mark.parametrize(("side", "value", "message"), [(0, np.nan, "NaN"), (0, 3, "threshold"), (1, 2, "label 2")])
def test_a_fault_among_several_labels_is_placed_and_changes_nothing(place, shape, side, value, message):
    accumulator = fm.confusion.MultilabelAccumulator(3, backend=place.backend)
    batch = np.zeros((2, *shape))
    accumulator.update(*map(place.put, batch))
    batch[side, 4, 2] = value
    with pytest.raises(ValueError, match=message) as error:
        accumulator.update(*map(place.put, batch))
    assert "at [4, 2" in str(error.value) and accumulator.compute().tn.sum() == batch[0].size


def test_several_labels_have_groups_and_intervals(rng):
    scores, target = rng.random((60, 4)), rng.random((60, 4)) < 0.4
    result = fm.confusion.from_scores(scores, target, multilabel=True, per_image=True)
    half = fm.confusion.from_scores(scores[:30], target[:30], multilabel=True)
    assert result.by(np.arange(60) // 30)[0] == pytest.approx(half.flat())
    assert fm.compare_models({"a": result, "b": result.to_dict()}).p_value["b"]["micro_f1"] == 1
    with pytest.raises(ValueError, match="per_image=True"):
        half.interval("micro_f1")
