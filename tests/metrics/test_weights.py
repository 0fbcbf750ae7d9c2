"""Sample weights and calibration, against scikit-learn."""

import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

import fastmetrics as fm
from tests import generators as gen

few = settings(max_examples=max(settings.default.max_examples // 6, 3))


def made_up(rng, samples=200, classes=4):
    target = np.arange(samples) % classes
    scores = softmax(np.eye(classes)[target] + rng.normal(size=(samples, classes)), axis=1)
    return scores, target, rng.random(samples) * (rng.random(samples) < 0.9) * rng.choice([1e-9, 1, 1e6])


@few
@given(gen.rngs, st.sampled_from([3, 40]), st.booleans())
def test_a_report_equals_scikit_learn(place, rng, classes, is_weighted):
    scores, target, weights = made_up(rng, 400, classes)
    pred, how = scores.argmax(axis=1), {"sample_weight": weights if is_weighted else None}
    result = fm.classification.from_scores(place.put(scores), place.put(target), k=2, backend=place.backend, **how)
    wanted = {
        "accuracy": metrics.accuracy_score(target, pred, **how),
        "balanced_accuracy": metrics.balanced_accuracy_score(target, pred, **how),
        "mean_f1": metrics.f1_score(target, pred, average="macro", **how),
        "mcc": metrics.matthews_corrcoef(target, pred, **how),
        "kappa": metrics.cohen_kappa_score(target, pred, **how),
        "accuracy@2": metrics.top_k_accuracy_score(target, scores, k=2, **how),
        "auc": metrics.roc_auc_score(target, scores, multi_class="ovr", **how),
        "average_precision": metrics.average_precision_score(target, scores, **how),
        "brier": metrics.brier_score_loss(target, scores, **how),
        "log_loss": metrics.log_loss(target, scores, **how),
    }
    assert {name: result.flat()[name] for name in wanted} == pytest.approx(wanted, rel=1e-10)
    np.testing.assert_allclose(result.confusion.matrix, metrics.confusion_matrix(target, pred, **how))


@pytest.mark.kernels
@given(gen.rngs, st.sampled_from(["float16", "float32", "float64"]), st.sampled_from([1, 3]))
def test_binary_scores_with_ties_equal_scikit_learn(rng, dtype, digits):
    scores, target, weights = made_up(rng, classes=2)
    scores, how = scores[:, 1].round(digits).astype(dtype), {"sample_weight": weights}
    result = fm.classification.from_scores(scores, target, backend="cpu", **how)
    assert result.roc.auc == pytest.approx(metrics.roc_auc_score(target, scores, **how))
    assert result.roc.average_precision == pytest.approx(metrics.average_precision_score(target, scores, **how))
    false, true, _ = metrics.roc_curve(target, scores, drop_intermediate=False, **how)
    np.testing.assert_allclose(result.roc.curve()[:2], [false, true], atol=1e-12)
    assert result.roc.at(fpr=0.3).tpr == pytest.approx(true[false <= 0.3].max())
    assert result.roc.eer == pytest.approx(np.interp(1, false + true, false))
    if dtype == "float64":
        assert result.calibration.brier == pytest.approx(metrics.brier_score_loss(target, scores, **how))
        assert result.calibration.log_loss == pytest.approx(metrics.log_loss(target, scores, **how))


def test_a_whole_weight_is_as_a_repeated_sample(rng):
    scores, target, _ = made_up(rng)
    target[::9], counts = -100, rng.integers(0, 4, 200)
    weighted = fm.classification.from_scores(scores, target, k=2, ignore_index=-100, sample_weight=counts)
    repeated = fm.classification.from_scores(scores.repeat(counts, 0), target.repeat(counts), k=2, ignore_index=-100)
    assert weighted.flat(per_class=True) == pytest.approx(repeated.flat(per_class=True))
    assert weighted.by(np.zeros(200, int))[0] == pytest.approx(repeated.flat())


@pytest.mark.parametrize(
    "make",
    [
        lambda: fm.confusion.Accumulator(4),
        lambda: fm.topk.Accumulator(k=2),
        fm.roc.Accumulator,
        fm.calibration.Accumulator,
        lambda: fm.classification.Accumulator(k=2, classes=[0, 1, 2, 3]),
    ],
)
def test_batches_states_and_merges_change_nothing(rng, make):
    scores, target, weights = made_up(rng)
    kept = rng.random(200) < 0.8
    whole, first, second = make(), make(), make()
    whole.update(scores=scores[kept], target=target[kept], sample_weight=weights[kept])
    for own, rows in ((first, slice(1)), (first, slice(1, 70)), (second, slice(70, None))):
        own.update(scores=scores[rows], target=target[rows], sample_weight=weights[rows], mask=kept[rows])
    with pytest.raises(fm.InputError, match="with every batch"):
        first.update(scores=scores, target=target)
    resumed = make()
    resumed.load_state_dict(first.state_dict())
    assert resumed.merge(pickle.loads(pickle.dumps(second))).compute().to_dict() == whole.compute().to_dict()
    assert set(whole.headline_names(per_class=True)) >= whole.compute().flat().keys()


@pytest.mark.parametrize("family", [fm.confusion, fm.topk, fm.roc, fm.calibration, fm.classification])
def test_bad_weights_and_other_weights(rng, family):
    scores, target, weights = made_up(rng)
    for bad, cause in (
        (weights - 1e7, "must be from 0"),
        (weights * np.nan, "is nan"),
        (weights * 0, "are 0"),
        (weights[1:], "each of 200"),
    ):
        with pytest.raises(fm.InputError, match=cause):
            family.from_scores(scores, target, sample_weight=bad)
    result = family.from_scores(scores, target, sample_weight=weights)
    fm.assert_no_regression(result.to_dict(), family.from_scores(scores, target, sample_weight=weights.astype("f")))
    for other in (None, weights[::-1]):
        with pytest.raises(fm.InputError):
            fm.compare(result, family.from_scores(scores, target, sample_weight=other))


def test_uneven_weights_widen_an_interval(rng):
    scores, target, _ = made_up(rng, 2000)
    weights = np.where(np.arange(2000) < 100, 1, 1e-6)
    heavy, alone = (
        fm.classification.from_scores(scores, target, k=2, sample_weight=weights),
        fm.classification.from_scores(scores[:100], target[:100], k=2),
    )
    for name in ("accuracy", "accuracy@2", "auc", "brier"):
        assert heavy.interval(name, resamples=999) == pytest.approx(alone.interval(name, resamples=999), abs=0.02)


def test_a_model_that_predicts_one_class_has_no_mcc(rng):
    result = fm.confusion.from_labels(target=np.arange(999) % 7, pred=np.full(999, 3), sample_weight=rng.random(999))
    assert np.isnan(result.mcc)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_bin_holds_its_upper_edge(backend, dtype):
    scores = np.array([[0.6, 0.4], [0.3, 0.7], [0.5, 0.5], [0, 1]], dtype)
    result = fm.calibration.from_scores(scores, [0, 0, 1, 1], bins=5, backend=backend)
    assert result.bins["size"].tolist() == [0, 0, 2, 1, 1]
    assert (result.ece, result.mce) == pytest.approx(((0.1 + 0.7) / 4, 0.7), abs=1e-3)


@pytest.mark.parametrize("classes", [3, 32, 77])
def test_ece_equals_torchmetrics_from_every_form(backend, rng, classes):
    theirs = pytest.importorskip("torchmetrics.functional.classification")
    scores, target, _ = made_up(rng, 500, classes)
    wanted = [
        float(theirs.multiclass_calibration_error(torch.tensor(scores), torch.tensor(target), classes, norm=norm))
        for norm in ("l1", "max")
    ]
    for result in (
        fm.calibration.from_scores(scores, np.eye(classes)[target], backend=backend),
        fm.calibration.from_scores(np.log(scores), target, backend=backend),
        fm.calibration.from_scores(np.log(scores) + 9, target, softmax=True, backend=backend),
        fm.classification.from_labels(
            target=target, pred=scores.argmax(axis=1), confidence=scores.max(axis=1)
        ).calibration,
    ):
        assert [result.ece, result.mce] == pytest.approx(wanted, abs=1e-6)
    with pytest.raises(fm.InputError, match="softmax=True"):
        fm.calibration.from_scores(scores * 2, target, backend=backend)
    scores[7, -1] = np.nan
    with pytest.raises(fm.InputError, match="NaN in row 7"):
        fm.calibration.from_scores(scores, target, backend=backend)


def test_an_overconfident_model_is_worse(rng):
    scores, target, _ = made_up(rng, 2000)
    honest, sure = (fm.classification.from_scores(softmax(np.log(scores) * heat, axis=1), target) for heat in (1, 4))
    comparison = fm.compare_models({"honest": honest.to_dict(), "sure": sure}, significant=True, resamples=199)
    assert {"sure in ece", "sure in brier", "sure in log_loss"} <= set(comparison.drops)
    with pytest.raises(fm.InputError, match="numbers of bins"):
        fm.compare_models({"honest": honest, "other": fm.classification.from_scores(scores, target, bins=5)})
