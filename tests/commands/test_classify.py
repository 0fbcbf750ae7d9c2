"""``fastmetrics classify``."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from tests.commands.conftest import write

LINE = "classify table.csv"


@pytest.mark.parametrize("has_labels", [False, True])
def test_a_report_from_scores_that_pandas_wrote(command, rng, has_labels):
    names = np.array(["dog", "cat", "eel", "ant", "bee", "fox", "gnu"])
    scores, target = rng.dirichlet(np.ones(7), 5000), rng.integers(7, size=5000)
    pred = (scores * np.arange(1, 8) if has_labels else scores).argmax(axis=1)
    frame = pd.DataFrame(scores, columns=[f"prob_{name}" for name in names]).assign(label=names[target])
    (frame.assign(prediction=names[pred]) if has_labels else frame).to_csv("table.csv")
    result = command.json(LINE)
    assert result["matrix"] == sk.confusion_matrix(target, pred).tolist()
    assert result["topk"]["accuracy"]["5"] == sk.top_k_accuracy_score(target, scores, k=5)
    assert result["roc"]["auc"] == pytest.approx(sk.roc_auc_score(target, scores, multi_class="ovr"))
    out = command(f"{LINE} --plot matrix.png").out
    assert all(word in out for word in ("F1", "MCC", "kappa", "balanced accuracy", "top-5", "AUC", "true \\ predicted"))
    assert result["classes"] == names.tolist()


@pytest.mark.parametrize(
    ("lines", "flags", "auc"),
    [
        ("y_true,y_pred / cat,cat / cat,dog / dog,dog", "", None),
        ("Results / id;Actual;Predicted;age / 1;2;2,0;40 / 2;2;10;31 / 3;10;10;77", "", None),
        ("label,pred / False,0 / False,1 / True,1", "", None),
        ("y_true,y_pred / 0,0.2 / 0,0.7 / 1,0.9", "", 1),
        ("y_true,y_pred,y_prob / 0,0,0.2 / 0,1,0.9 / 1,1,0.7", "", 0.5),
        ("label,pred,prob / 0,0,0.99 / 0,1,0.6 / 1,1,0.7", "", None),  # the confidence in each prediction
        ("label,logit / ham,-1 / ham,2 / spam,3", "--positive spam --threshold 0", 1),
        ("label,score / spam,0.1 / spam,0.6 / ham,0.9", "--positive ham", 1),
        ("label,p0,p1 / 0,5,1 / 0,1,2 / 1,0,9", "", None),
        ("label,p0,p1 / 0,5,1 / 0,1,2 / 1,0,9", "--softmax", 1),
        ("truth,guess / a,a / a,b / b,b", "--pred-column guess", None),
        ("label,pred / cat,Cat / cat,DOG / dog,dog", "--ignore-case", None),
    ],
)
def test_tables_as_people_have_them(command, lines, flags, auc):
    write("table.csv", lines)
    result = command.json(f"{LINE} {flags}")
    assert result["matrix"] == [[1, 1], [0, 1]] and result.get("roc", {}).get("auc") == auc


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("label,pred / cat,Cat / dog,dog", "--ignore-case"),
        ("label,pred / cat,0 / dog,1", "no predicted label is a true one"),
        ("truth,guess / a,a / a,b", "--pred-column"),
        ("label,score / ham,0.1 / spam,0.6", "--positive"),
        ("label,logit / 0,-1 / 1,2", "--threshold 0 for logits"),
        ("label,p0,p1 / 0,0.5,0.5 / 2,0.1,0.9", "label '2'"),
        ("label,pred / a,a / b,", "row"),
    ],
)
def test_what_is_unclear_is_refused(command, lines, message):
    write("table.csv", lines)
    assert message in command.error(LINE)
