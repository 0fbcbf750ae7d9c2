"""Which columns and arrays are scores, and what ROC makes of their labels."""

import numpy as np
import pytest

import fastmetrics as fm
from tests.commands.conftest import write

LABELS, PROBABILITIES = [0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.4, 0.8, 0.9]


def binary_table(header, labels=LABELS):
    rows = (f"{label},{int(score > 0.5)},{score}" for label, score in zip(labels, PROBABILITIES, strict=True))
    write("t.csv", " / ".join([header, *rows]))


@pytest.mark.parametrize("name", ["y_prob", "Probability", "prob_1", "p_click", "anomaly_score", "pred_proba"])
def test_a_predicted_label_is_no_class(command, name):
    binary_table(f"y_true,y_pred,{name}")
    assert command.json("roc t.csv")["auc"] == 8 / 9


@pytest.mark.parametrize(
    "header",
    [
        "label,y_pred,risk",
        "label,age,risk",
        "label,score,prob",
        "label,a_score,b_score",
        "label,credit_score,y_pred",
        "label,p_value,y_pred",
    ],
)
def test_columns_that_are_left_over_are_no_scores(command, header):
    binary_table(header)
    assert command.fixed("roc t.csv", f"--score-column {header.rpartition(',')[2]}")["auc"] == 8 / 9


def test_a_lone_prediction_is_the_score(command):
    binary_table("y_true,patient_id,y_pred")
    assert command.json("roc t.csv")["auc"] == 8 / 9


@pytest.mark.parametrize(
    ("names", "positive"),
    [((-1, 1), None), (("no", "Yes"), None), (("benign", "malignant"), "Malignant"), ((1, 2), "2")],
)
def test_binary_labels(command, names, positive):
    binary_table("label,y_pred,score", [names[label] for label in LABELS])
    if positive:
        assert "--positive" in command.error("roc t.csv")
    assert command.json(f"roc t.csv {f'--positive {positive}' * bool(positive)}")["auc"] == 8 / 9


@pytest.mark.parametrize(
    "table",
    [
        "patient_id,label,cat,dog / 101,cat,2,1 / 102,dog,4,3",
        "age,label,dog,cat / 51,Cat,.3,.7 / 62,dog,.4,.6",
        "age,label,prob_cat,prob_dog,pred / 51,cat,2,1,0 / 62,dog,4,3,0",
        "label,cat,dog,eel / cat,.7,.2,.1 / dog,.1,.2,.7",
        "label,p1,p2,score / 1,2,1,2 / 2,4,3,4",
        "label,p0,p1 / False,2,1 / True,4,3",
        "0,1,label / 1,0,0 / 0,1,0",
        "label,1,0,height / 0,1,2,9 / 1,3,4,9",
    ],
)
def test_only_the_classes_are_classes(command, table):
    write("t.csv", table)
    assert command.json("topk t.csv -k 1")["ranks"] == [1, 2]


@pytest.mark.parametrize(
    ("table", "fix"),
    [
        ("age,label,cat,dog / 51,cat,2,1 / 62,dog,4,3", "--score-column cat --score-column dog"),
        ("label,cat,dog,eel / cat,3,2,1 / dog,1,2,3", "--score-column cat --score-column dog --score-column eel"),
        ("label,dog,cat / 0,.9,.1 / 1,.8,.2", "--score-column dog --score-column cat"),
        ("label,a,b,c,d,e / 0,2,1,0,0,0 / 1,4,3,0,0,0", "--score-column a..e"),
        ("label,p1,p2,p3 / 0,2,1,0 / 1,4,3,0", "--score-column p1 --score-column p2 --score-column p3"),
        ("label,p0,p1,logit0,logit1 / 0,2,1,0,1 / 1,4,3,0,1", "--score-column p0 --score-column p1"),
    ],
)
def test_columns_that_may_be_classes(command, table, fix):
    write("t.csv", table)
    assert command.fixed("topk t.csv -k 1", fix)["ranks"] == [1, 2]


def test_a_score_of_the_negative_class(command):
    write("t.csv", "label,prob_0 / 0,.9 / 1,.2")
    assert "pass --positive ..." in command.error("roc t.csv")
    assert command.json("roc t.csv --positive 0")["auc"] == 1
    write("t.csv", "label,p_benign / benign,.9 / malignant,.2")
    assert command.fixed("roc t.csv --positive malignant", "--score-column p_benign")["auc"] == 0
    write("t.csv", "label,prob_benign,prob_malignant / benign,.9,.1 / malignant,.2,.8")
    assert command.json("roc t.csv --positive malignant")["per_class_auc"] == [1]


def test_a_total_is_no_sample(command):
    write("t.csv", "name,label,score / a,0,0.25 / b,1,0.5 / Total,1,0.75")
    assert "sums up the others" in command.error("roc t.csv")


def test_a_label_without_a_column(command):
    write("t.csv", "label,cat,dog / cat,2,1 / cow,1,2")
    assert "none for 'cow'" in command.error("topk t.csv")


def test_arrays_by_their_usual_names(command):
    np.savez("t", y_true=LABELS, y_pred=np.round(PROBABILITIES), y_prob=PROBABILITIES)
    torch = pytest.importorskip("torch")
    torch.save({"preds": torch.tensor(PROBABILITIES), "targets": torch.tensor(LABELS)}, "t.pt")
    np.save("scores", PROBABILITIES)
    write("labels.txt", " / ".join(map(str, LABELS)))
    for files in ("t.npz", "t.pt", "scores.npy labels.txt"):
        assert command.json(f"roc {files}")["auc"] == 8 / 9


def test_logits_need_softmax(command):
    np.savez("t", logits=[[0, 1], [9, 5]], labels=[1, 0])
    assert command.fixed("roc t.npz", "--softmax")["auc"] == 1
    assert command.fixed("roc t.npz", "--no-softmax")["auc"] == 1 / 2


def test_a_map_and_its_mask(command, rng):
    scores, mask = rng.random((20, 30)), rng.random((20, 30)) < 0.3
    np.savez("t", scores=scores, target=mask)
    assert command.fixed("roc t.npz", "--no-multilabel")["auc"] == fm.roc.from_scores(scores.ravel(), mask.ravel()).auc
    by_column = [fm.roc.from_scores(*pair).auc for pair in zip(scores.T, mask.T, strict=True)]
    assert command.fixed("roc t.npz", "--multilabel")["per_class_auc"] == by_column
