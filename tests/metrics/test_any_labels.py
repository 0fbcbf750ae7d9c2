"""Labels of any type work alike in confusion, top-k and ROC. Classes are inferred only where there is no doubt."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import fastmetrics as fm

rng = np.random.default_rng(0)
NUMBERS = rng.integers(0, 3, 60)
SCORES = rng.dirichlet([1, 1, 1], 60) * 0.7 + 0.3 * np.eye(3)[NUMBERS]
FAMILIES = [fm.confusion, fm.topk, fm.roc, fm.classification]
LABELS = {"text": ["fox", "cat", "dog"], "from one": [3, 1, 2], "far apart": [-7, 1000, 5], "digits": ["2", "0", "1"]}
every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)


@every_family
@pytest.mark.parametrize("classes", LABELS.values(), ids=LABELS)
def test_classes_or_a_frames_columns_name_the_scores(family, classes):
    wanted = pytest.approx(family.from_scores(SCORES, NUMBERS).flat())
    target = [classes[number] for number in NUMBERS]
    frame = pd.DataFrame(SCORES, columns=classes)
    for labels in (target, np.array(target), pd.Series(target), pd.Series(target, dtype="category")):
        assert family.from_scores(SCORES, labels, classes=classes).flat() == wanted
        assert family.from_scores(frame, labels).flat() == wanted
    assert family.from_scores(frame.iloc[:, ::-1], target, classes=iter(classes)).flat() == wanted
    assert family.from_scores(frame.add_prefix("p_"), target).flat() == wanted
    assert family.from_scores(pl.DataFrame(SCORES, list(map(str, classes))), pl.Series(target)).flat() == wanted


@every_family
def test_text_labels_and_unnamed_columns_are_refused_with_the_usual_order(family):
    target = np.array(["cat", "dog", "fox"])[NUMBERS]
    with pytest.raises(fm.InputError, match="nothing says which column") as refusal:
        family.from_scores(SCORES, target)
    assert family.from_scores(SCORES, target, **refusal.value.fix).flat() == family.from_scores(SCORES, NUMBERS).flat()


@every_family
def test_classes_must_fit_the_scores_and_the_labels(family):
    target = np.array(["cat", "dog", "fox"])[NUMBERS]
    with pytest.raises(fm.InputError, match="3 classes"):
        family.from_scores(SCORES, target, classes=["cat", "dog", "fox", "owl"])
    with pytest.raises(fm.InputError, match="'fox', which is not among the classes"):
        family.from_scores(SCORES, target, classes=["cat", "dog", "Fox"])
    with pytest.raises(fm.InputError, match="column 'id'"):
        family.from_scores(
            pd.DataFrame(SCORES, columns=["cat", "dog", "fox"]).add_prefix("p_").assign(id=range(60)), target
        )


@pytest.mark.parametrize("family", FAMILIES[:3], ids=lambda family: family.__name__)
def test_accumulators_ignore_a_label_and_keep_their_classes(family):
    classes = LABELS["text"]
    target = np.array([*classes, "void"])[np.where(np.arange(60) < 9, 3, NUMBERS)]
    first, second = (family.Accumulator(classes=classes, ignore_index="void") for _ in range(2))
    first.update(scores=SCORES[:25], target=target[:25])
    second.load_state_dict(first.state_dict())
    second.update(scores=pd.DataFrame(SCORES[25:], columns=classes)[sorted(classes)], target=target[25:])
    assert second.compute().flat() == pytest.approx(family.from_scores(SCORES[9:], NUMBERS[9:]).flat())


def test_one_score_is_for_the_second_class_unless_another_is_positive():
    target = np.where(NUMBERS == 0, "spam", "ham")
    wanted = metrics.roc_auc_score(NUMBERS == 0, SCORES[:, 0])
    assert fm.roc.from_scores(SCORES[:, 0], target, classes=["ham", "spam"]).auc == pytest.approx(wanted)
    assert fm.roc.from_scores(SCORES[:, 0], target, classes=["spam", "ham"], positive="spam").auc == pytest.approx(
        wanted
    )
    assert fm.classification.from_scores(SCORES[:, 0], target, classes=["ham", "spam"]).roc.auc == pytest.approx(wanted)


@pytest.mark.parametrize("classes", [*LABELS.values(), [0, 1, 2], [0.0, 1.0, 4.0], [253, 254, 255]])
def test_the_classes_of_labels_are_those_that_occur(classes):
    target, pred = np.array(classes)[NUMBERS], np.array(classes)[SCORES.argmax(axis=1)]
    result = fm.confusion.from_labels(target=target, pred=pred)
    np.testing.assert_array_equal(result.matrix, metrics.confusion_matrix(target, pred))


@pytest.mark.parametrize(
    ("target", "pred", "accuracy"),
    [([-1, 1], [1, 1], 0.5), ([0, 255], [0, 0], 0.5), ([True, False], [1, 1], 0.5), ([0, 0], [1, 1], 0), ([1], [1], 1)],
)
def test_usual_binary_labels_and_dead_models_pass(target, pred, accuracy):
    assert fm.confusion.from_labels(target=target, pred=pred).accuracy == accuracy


@pytest.mark.parametrize(
    ("target", "pred", "cause"),
    [
        ([0, 1, 255], [0, 1, 1], "255 could be a class"),
        ([0, 1, -100], [0, 1, 1], "-100 could be a class"),
        (["0", "1"], [0, 1], "mix text"),
        (["cat", "dog"], ["Cat", "dog"], "letter case"),
        (["cat", "dog"], ["LABEL_0", "LABEL_1"], "no predicted label is a true one"),
        ([0, 1], [0.2, 0.9], "not a whole number"),
        (["cat", None], ["cat", "cat"], "no label"),
        ([0.0, np.nan], [0, 0], "no label"),
        (np.eye(3)[NUMBERS], np.eye(3)[NUMBERS], "one-hot"),
        ([], [], "nothing to score"),
    ],
)
def test_a_doubt_about_the_classes_is_refused(target, pred, cause):
    with pytest.raises(fm.InputError, match=cause):
        fm.confusion.from_labels(target=target, pred=pred)


@pytest.mark.parametrize("family", [fm.topk, fm.roc], ids=lambda family: family.__name__)
def test_an_accumulator_asks_for_its_classes(family):
    frame, target = pd.DataFrame(SCORES, columns=LABELS["text"]), np.array(LABELS["text"])[NUMBERS]
    with pytest.raises(fm.InputError, match="when it is made") as refusal:
        family.Accumulator().update(frame, target)
    assert refusal.value.fix == {"classes": LABELS["text"]}


@pytest.mark.parametrize("dtype", ["int8", "uint8", ">i2", "int64", "uint64"])
@pytest.mark.parametrize("late", [0, 3, 4, 127])
def test_a_class_that_first_occurs_at_the_very_end(rng, dtype, late):
    usual = [1, 2, 5] if dtype.startswith("u") else [-128, 2, 5]
    target = np.append(rng.choice(usual, 200_000), late).astype(dtype)
    pred = np.roll(target, -1)
    result = fm.confusion.from_labels(target=target, pred=pred)
    assert result.settings["classes"] == sorted([*usual, late])
    np.testing.assert_array_equal(result.matrix, metrics.confusion_matrix(target.tolist(), pred.tolist()))
