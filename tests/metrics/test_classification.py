"""Top-k accuracy, ROC and lanes."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics

import fastmetrics as fm
from fastmetrics.dropin.ufld import AccTopk, MultiLabelAcc
from tests import generators as gen

LANE_SCORES, LANE_TARGET = np.eye(6)[[2, 4, 1, 5, 0]].T[None], [[2, 3, 3, -1, -1]]


def test_top_k_worked_examples(backend):
    row = [[0.1, 0.05, 0.1, 0.2, 0.35, 0.01, 0.03, 0.05, 0.01, 0.1]]
    assert fm.topk.from_scores(row, [3], k=(1, 2, 99), backend=backend).accuracy == {1: 0, 2: 1, 99: 1}
    rows = [[0.8, 0.1, 0.1], [0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.6, 0.2, 0.2], [0.2, 0.3, 0.5]]
    assert fm.topk.from_scores(rows, [0, 1, 2, 0, 1], backend=backend).cmc.tolist() == [0.4, 0.8, 1]
    assert fm.topk.from_scores(np.zeros((4, 4)), [0, 0, 1, 3], k=(1, 2), backend=backend).accuracy == {1: 0.5, 2: 0.75}


def test_top_k_ignored_labels_and_tie_rules(backend):
    result = fm.topk.from_scores(np.zeros((2, 4)), [-100, 1], ignore_index=-100, ties="pessimistic", backend=backend)
    np.testing.assert_array_equal(result.ranks, [np.nan, 4])
    assert (result.skipped, result.accuracy) == (1, {1: 0, 5: 1})


@pytest.mark.parametrize(
    ("scores", "target", "message"),
    [
        ([[0, 1]], [2], "label 2 in row 0"),
        ([[0, 1]], [0.5], "whole numbers"),
        ([[0, 1], [0, np.nan]], [0, 0], "NaN in row 1"),
        ([[0, 1]], [0, 1], r"target must have \(1,\)"),
        (np.zeros((0, 2)), [], "nothing to score"),
    ],
)
def test_top_k_bad_input(backend, scores, target, message):
    with pytest.raises(ValueError, match=message):
        fm.topk.from_scores(scores, target, backend=backend)


@given(gen.rngs, st.integers(1, 4))
def test_top_k_equals_scikit_learn_for_any_batching(rng, batches):
    scores, target, accumulator = rng.random((50, 9)), rng.integers(0, 9, 50), fm.topk.Accumulator(k=3)
    for part in np.split(np.arange(50), np.sort(rng.integers(0, 50, batches))):
        accumulator.update(scores[part], target[part])
    assert accumulator.compute().accuracy[3] == metrics.top_k_accuracy_score(target, scores, k=3, labels=range(9))


def test_roc_worked_example(backend):
    result = fm.roc.from_scores([0.1, 0.5, 0.5, 0.9], [0, 0, 1, 1], backend=backend)
    assert result.auc == 0.875
    assert [part.tolist() for part in result.curve()] == [[0, 0, 0.5, 1], [0, 0.5, 1, 1], [np.inf, 0.9, 0.5, 0.1]]


@pytest.mark.parametrize(
    ("scores", "auc"),
    [([-np.inf, np.inf], 1), ([-0.0, 0.0], 0.5), (np.array([1e-44, 2e-44], np.float32), 1), ([2**62, 2**62 + 1], 1)],
)
def test_roc_compares_exactly(place, scores, auc):
    assert fm.roc.from_scores(place.put(scores), [False, True], backend=place.backend).auc == auc


@pytest.mark.parametrize(
    ("scores", "target", "message"),
    [
        ([0.1, 0.2], [1, 1], "only one class"),
        ([0.1, np.nan], [0, 1], "NaN in row 1"),
        ([0.1, 0.2], [-2, 1], "label -2 in row 0"),
        ([0.1, 0.2], [0, 0.5], "label 0.5 in row 1"),
        ([0.1, 0.2], [0, np.nan], "label nan in row 1"),
        (np.eye(2), [0, 2], "label 2 in row 1"),
        ([0.1, 0.2], [0, 1, 1], r"\(2,\) and target has \(3,\)"),
        ([], [], "no samples"),
    ],
)
def test_roc_bad_input(place, scores, target, message):
    with pytest.raises(ValueError, match=message):
        fm.roc.from_scores(place.put(scores), place.put(target), backend=place.backend)


@given(gen.rngs, gen.number_types, gen.layouts, st.integers(1, 4))
def test_roc_equals_scikit_learn_for_any_batching(place, rng, dtype, layout, batches):
    target = np.append([0, 1], rng.random(rng.integers(1, 200)) < rng.random())
    scores = gen.laid_out(
        gen.typed(np.round(rng.standard_normal(len(target)) + target, rng.integers(0, 4)), dtype), layout
    )
    accumulator, plain = fm.roc.Accumulator(backend=place.backend), np.asarray(scores, np.float64)
    for part in np.split(np.arange(len(target)), np.sort(rng.integers(0, len(target), batches))):
        accumulator.update(place.put(scores[part]), place.put(target[part]))
    for result in (accumulator.compute(), fm.roc.from_scores(place.put(scores), target, backend=place.backend)):
        assert result.auc == pytest.approx(metrics.roc_auc_score(target, plain))
        assert result.average_precision == pytest.approx(metrics.average_precision_score(target, plain))
    np.testing.assert_allclose(result.curve(), metrics.roc_curve(target, plain, drop_intermediate=False))
    np.testing.assert_allclose(
        result.precision_recall_curve()[0], metrics.precision_recall_curve(target, plain)[0][-2::-1]
    )


def test_one_versus_rest_and_multi_label(place, rng):
    scores, target = rng.dirichlet(np.ones(21), 300), np.arange(300) % 20
    theirs = metrics.roc_auc_score(np.eye(20)[target], scores[:, :20], average=None)
    for labels in (target, np.eye(21)[target]):
        result = fm.roc.from_scores(place.put(scores), place.put(labels), backend=place.backend)
        np.testing.assert_allclose(result.per_class_auc, [*theirs, np.nan])
        assert (result.auc, result.skipped) == (pytest.approx(theirs.mean()), 1)
    with pytest.raises(ValueError, match="say which"):
        result.curve()


@pytest.mark.kernels
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_roc_across_chunks_and_threads(rng, share):
    target = rng.random(1_300_000) < share
    scores = np.round(rng.standard_normal(len(target)) + target, 3).astype(np.float32)
    scores[:600] = rng.choice([-np.inf, -1e-44, -0.0, 0.0, 1e-44, np.inf], 600)
    one, three, theirs = (
        fm.roc.from_scores(scores, target, **how) for how in ({"threads": 1}, {"threads": 3}, {"backend": "reference"})
    )
    assert one.to_dict() == three.to_dict()
    assert (one.auc, one.average_precision) == (theirs.auc, pytest.approx(theirs.average_precision, rel=1e-12))


def test_lanes_worked_example(backend):
    result = fm.lanes.from_scores(LANE_SCORES, LANE_TARGET, backend=backend)
    assert (result.accuracy, result.accuracy_all) == ({1: 1 / 3, 2: 2 / 3, 3: 1}, {1: 0.2, 2: 0.4, 3: 0.6})


def test_ufld_drop_ins():
    near, plain = AccTopk(-1, 2), MultiLabelAcc()
    near.update(LANE_SCORES, np.full((1, 5), -1))
    assert near.get() == 0
    near.reset()
    near.update(LANE_SCORES, LANE_TARGET)
    plain.update(LANE_SCORES, [[2, 4, 1, 0, 0]])
    assert (near.get(), plain.get(), plain.get_acc()) == (0.4, 0.8, 0.8)


@pytest.mark.parametrize("family", [fm.topk, fm.roc, fm.lanes])
def test_accumulators_merge_pickle_mask_and_survive_refusals(place, rng, family):
    scores, target = rng.dirichlet(np.ones(4), 30), np.arange(30) % 4
    first, second = family.Accumulator(backend=place.backend), family.Accumulator(backend=place.backend)
    reused = scores[:20].copy()
    first.update(place.put(reused), place.put(target[:20]), mask=np.arange(20) < 12)
    reused[:] = 0
    for bad in ((scores * np.nan, target), (scores, target + 9), (np.full((30, 3), 1 / 3), target % 3)):
        with pytest.raises(ValueError, match=r"NaN|label|earlier"):
            first.update(*map(place.put, bad))
    second.update(place.put(scores[12:]), place.put(target[12:]))
    whole = family.from_scores(scores, target, backend=place.backend)
    assert first.merge(pickle.loads(pickle.dumps(second))).compute().to_dict() == whole.to_dict()


def test_roc_labels_of_other_kinds(place):
    scores, how = place.put([0.1, 0.5, 0.5, 0.9]), {"backend": place.backend}
    assert fm.roc.from_scores(scores, place.put([-1, -1, 1, 1]), **how).auc == 0.875
    assert fm.roc.from_scores(scores, place.put([-1, 0, 2, 2]), positive=2, **how).auc == 0.875
    words = ["benign", "benign", "malignant", "malignant"]
    assert fm.roc.from_scores(scores, words, positive="malignant", **how).auc == 0.875
    with pytest.raises(ValueError, match="'benign', 'malignant'; pass positive="):
        fm.roc.from_scores(scores, words, **how)


def test_minus_one_beside_zero_is_refused_however_it_is_batched():
    with pytest.raises(ValueError, match="positive=1"):
        fm.roc.from_scores([1, 2, 3], [-1, 0, 1])
    first, second = fm.roc.Accumulator(), fm.roc.Accumulator()
    first.update([1, 3], [-1, 1])
    second.update([2], [0])
    for join in (lambda: first.update([2], [0]), lambda: first.merge(second)):
        with pytest.raises(ValueError, match="-1, 0 and 1"):
            join()
    assert fm.roc.from_scores([1, 2, 3], [-1, 0, 1], positive=1).auc == first.compute().auc == 1


def test_roc_of_logits_is_that_of_their_softmax(place, rng):
    logits, target = rng.standard_normal((200, 5)) + 9 * rng.standard_normal((200, 1)), rng.integers(0, 5, 200)
    wanted = pytest.approx(metrics.roc_auc_score(target, special.softmax(logits, axis=1), multi_class="ovr"))
    for labels in (target, np.eye(5)[target]):
        with pytest.raises(ValueError, match="softmax=True"):
            fm.roc.from_scores(place.put(logits), place.put(labels), backend=place.backend)
        assert (
            fm.roc.from_scores(place.put(logits), place.put(labels), softmax=True, backend=place.backend).auc == wanted
        )
    assert (
        fm.roc.from_scores(place.put(special.log_softmax(logits, axis=1)), target, backend=place.backend).auc == wanted
    )


def test_roc_pools_maps_of_any_shape(place, rng):
    maps, masks = rng.random((4, 1, 5, 6)), rng.random((4, 5, 6)) < 0.3
    with pytest.raises(ValueError, match="multilabel=False"):
        fm.roc.from_scores(maps, masks)
    accumulator = fm.roc.Accumulator(multilabel=False, backend=place.backend)
    accumulator.update(place.put(maps), place.put(masks), mask=np.arange(4) < 3)
    assert accumulator.compute().auc == pytest.approx(metrics.roc_auc_score(masks[:3].ravel(), maps[:3].ravel()))


def test_top_k_of_a_one_hot_target():
    assert fm.topk.from_scores([[3, 2, 1], [3, 2, 1]], [[0, 0, 1], [1, 0, 0]]).ranks.tolist() == [3, 1]


def test_a_target_of_minus_one_is_a_miss_for_ufld():
    plain = MultiLabelAcc()
    plain.update(LANE_SCORES, LANE_TARGET)
    assert plain.get() == 1 / 5


@pytest.mark.parametrize("family", [fm.roc, fm.topk, fm.confusion])
def test_one_pandas_index_in_two_orders(family):
    import pandas as pd

    scores, target = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]]), pd.Series([1, 0], index=[1, 0])
    with pytest.raises(ValueError, match=r"sort_index\(\).*to_numpy\(\)"):
        family.from_scores(scores, target)
    for labels, plain in ((target.sort_index(), [0, 1]), (target.to_numpy(), [1, 0])):
        assert family.from_scores(scores, labels).to_dict() == family.from_scores(scores.to_numpy(), plain).to_dict()


@pytest.mark.parametrize("keyword", [{"class_names": ["a", "b"]}, {"per_image": True}, {"exclude_classes": [0]}])
def test_a_report_refuses_a_keyword_that_only_one_of_its_parts_takes(keyword):
    with pytest.raises(TypeError, match="unexpected keyword"):
        fm.classification.from_scores([[0.9, 0.1], [0.2, 0.8]], [0, 1], **keyword)
    with pytest.raises(TypeError, match="unexpected keyword"):
        fm.classification.from_labels(target=[0, 1], pred=[0, 1], **keyword)
    with pytest.raises(TypeError, match="unexpected keyword"):
        fm.classification.from_table({"label": [0, 1], "pred": [0, 1]}, **keyword)
