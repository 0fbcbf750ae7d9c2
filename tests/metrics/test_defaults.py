"""Arrays whose default reading could mislead, each beside a harmless one like it."""

import numpy as np
import pytest
from sklearn import metrics

import fastmetrics as fm

P = np.array([0.1, 0.2, 0.3, 0.4, 0.9])
LABELS = np.array([0, 0, 0, 1, 0])


@pytest.mark.parametrize("target", [LABELS, np.eye(2)[LABELS]])
def test_two_columns_that_add_up_are_binary(place, target):
    both = np.c_[1 - P, P]
    how = {"backend": place.backend}
    binary = fm.roc.from_scores(P, LABELS, **how).to_dict()
    assert binary["average_precision"] == 0.5
    assert fm.roc.from_scores(place.put(both), place.put(target), **how).to_dict() == binary
    for scores, softmax in ((np.log(both), None), (np.log(both) + 3, True), (both, False)):
        assert fm.roc.from_scores(scores, target, softmax=softmax, **how).average_precision == 0.5
    assert fm.roc.from_scores(both, target, average="macro", **how).average_precision == pytest.approx(0.725)
    assert len(fm.roc.from_scores(both * 3, target, softmax=False, **how).per_class_auc) == 2
    assert len(fm.roc.from_scores(both, np.eye(2)[LABELS], multilabel=True, **how).per_class_auc) == 2


def test_two_columns_in_batches_with_an_ignored_label():
    accumulator = fm.roc.Accumulator(ignore_index=-100)
    for p, label in zip([*P, 0.7], [*LABELS, -100], strict=True):
        accumulator.update([[1 - p, p]], [label])
    assert accumulator.compute().average_precision == 0.5


def test_a_lesion_that_is_only_in_the_prediction():
    masks = {"target": [[0, 1], [0, 0]], "pred": [[0, 1], [0, 1]], "num_classes": 2, "per_image": True}
    assert fm.confusion.from_labels(**masks).case_dice[1] == 0.5
    assert fm.confusion.from_labels(**masks, empty_target="skip").case_dice[1] == 1
    several = np.array(masks["pred"])[:, None], np.array(masks["target"])[:, None]
    assert fm.confusion.from_scores(*several, multilabel=True, per_image=True).case_dice == [0.5]


@pytest.mark.parametrize("void", [255, 3, -1])
@pytest.mark.parametrize("per_image", [False, True])
def test_a_void_prediction_is_a_false_negative(place, rng, void, per_image):
    target, pred = rng.choice([0, 1, 2, void], (2, 60))
    accumulator = fm.confusion.Accumulator(3, void, per_image=per_image, backend=place.backend)
    kept = rng.random(60) < 0.8
    for rows in np.split(np.arange(60), 3):
        accumulator.update(target=place.put(target[rows]), pred=place.put(pred[rows]), mask=kept[rows])
    restored = accumulator.blank()
    restored.load_state_dict(accumulator.state_dict())
    result = accumulator.blank().merge(restored).compute()
    sides = target[kept & (target != void)], pred[kept & (target != void)]
    np.testing.assert_allclose(result.iou, metrics.jaccard_score(*sides, labels=[0, 1, 2], average=None))
    wanted = metrics.accuracy_score(*sides), metrics.matthews_corrcoef(*sides), metrics.cohen_kappa_score(*sides)
    assert (result.accuracy, result.mcc, result.kappa) == pytest.approx(wanted)
    assert result.unpredicted.sum() == np.count_nonzero(sides[1] == void)
    assert result.by(np.zeros(kept.sum(), int))[0] == pytest.approx(result.flat())
    with pytest.raises(ValueError, match="pred has the label 7"):
        accumulator.update(target=[0, 1], pred=[void, 7])
    assert accumulator.compute().to_dict() == result.to_dict()


def test_queries_that_would_find_themselves(place, rng):
    rows, ids = rng.standard_normal((40, 8)), np.arange(40) % 10
    shuffled = rng.permutation(40)
    how = {"backend": place.backend}
    for evaluate, given in (
        (fm.reid.from_embeddings, (place.put(rows), place.put(rows.copy()), ids, ids)),
        (fm.reid.from_embeddings, (rows, rows[shuffled], ids, ids[shuffled])),
        (fm.reid.from_embeddings, (rows[:3], rows[:3], [1, 1, 2], [1, 1, 2])),
        (fm.reid.from_embeddings, (rows, rows, range(40), range(40))),
        (fm.reid.from_distances, (place.put(np.linalg.norm(rows - rows[:, None], axis=2)), ids, ids)),
        (fm.verification.from_embeddings, (rows, rows, ids, ids)),
    ):
        with pytest.raises(ValueError, match="leave_one_out"):
            evaluate(*given, **how)
        assert evaluate(*given, self_matches="keep", **how).flat()


def test_equal_rows_that_are_not_the_queries_themselves(rng):
    rows, ids = rng.standard_normal((40, 8)), np.arange(40) % 10
    some_duplicates = np.where(np.arange(40)[:, None] % 3, rng.standard_normal((40, 8)), rows)
    assert fm.reid.from_embeddings(rows, some_duplicates, ids, ids).map < 1
    assert fm.reid.from_embeddings(np.ones((40, 8)), np.ones((40, 8)), ids, ids).cmc[0] == pytest.approx(0.1)
    assert fm.reid.from_embeddings(np.eye(10)[ids], np.eye(10)[ids], ids, ids).map == 1
    alone = fm.reid.leave_one_out(rows, ids)
    assert fm.reid.from_embeddings(rows, rows, ids, ids, range(40), range(40)).map == alone.map
    distances = np.linalg.norm(rows - rows[:, None], axis=2) + np.diag(np.full(40, np.inf))
    assert fm.reid.from_distances(distances, ids, ids).map < 1


def test_text_that_stands_for_a_missing_id():
    with pytest.raises(ValueError, match="missing value"):
        fm.reid.from_distances(np.eye(2, 3), ["1", "nan"], ["1", "2", "nan"])
    assert fm.reid.from_distances(1 - np.eye(2, 3), ["Nan", "Bo"], ["Nan", "Bo", "Al"]).map == 1


def test_cameras_that_were_printed_as_tensors():
    with pytest.raises(ValueError, match=r"tensor\(1\)"):
        fm.reid.from_distances([[1, 2]], [1], [1, 1], ["tensor(1)"], ["1", "2"])


def test_dicts_of_grades_have_a_linear_gain_in_every_interface():
    run, test = {0: {0: 2, 1: 1}}, {0: {0: 1, 1: 3}}
    accumulator = fm.recsys.Accumulator()
    accumulator.update([[2, 1]], test)
    for result in (fm.recsys.from_run(run, test), fm.recsys.from_scores([[2, 1]], test), accumulator.compute()):
        assert (result.ndcg[10], result.settings["gain"]) == (pytest.approx(0.796708, abs=1e-6), "linear")
    assert fm.recsys.from_run(run, test, gain="binary").ndcg[10] == 1
    with pytest.raises(ValueError, match="pass gain="):
        accumulator.update([[2, 1]], [[0]])


def test_excluded_items_take_no_place_and_are_no_part_of_the_catalogue(backend):
    users, items, test = [[1.0]], [[9.0], [2.0], [1.0]], {"u": ["a"]}
    how = {"user_ids": ["u"], "k": 1, "backend": backend, "beyond_accuracy": True, "auc": True}
    without = fm.recsys.from_embeddings(users, items[1:], test, item_ids=["a", "b"], **how)
    for first, excluded in (("[PAD]", None), ("pad", ["pad"])):
        result = fm.recsys.from_embeddings(
            users, items, test, item_ids=[first, "a", "b"], exclude_items=excluded, **how
        )
        assert result.flat() == without.flat() and result.items == 2
    assert (
        fm.recsys.from_embeddings(users, items, test, item_ids=["[PAD]", "a", "b"], exclude_items=[], **how).mrr[1] == 0
    )
    assert fm.recsys.from_scores([[9, 2, 1]], [[0, 1]], exclude_items=[0], backend=backend).recall[10] == 0.5


def test_a_relevant_item_or_a_user_without_factors_is_a_miss(backend):
    test = {"u": ["a", "gone"], "new": ["a"]}
    how = {"user_ids": ["u"], "item_ids": ["a", "b"], "backend": backend, "beyond_accuracy": True}
    with pytest.raises(ValueError, match=r"'miss'.*'drop'"):
        fm.recsys.from_embeddings([[1]], [[2], [1]], test, **how)
    result = fm.recsys.from_embeddings([[1]], [[2], [1]], test, unknown_ids="miss", **how)
    assert result.per_user["recall"][10].tolist() == [0.5, 0] and result.unserved == 1
    run = fm.recsys.from_run({"u": ["a", "b"]}, test)
    assert (result.ndcg, result.digest) == (run.ndcg, run.digest)
    assert result.interval("novelty@10")
