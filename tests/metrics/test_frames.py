"""Frames and Series, whose labels say a second time what their order says."""

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("names", [("dog", "cat"), ("p_dog", "p_cat"), ("Dog score", "Cat score")])
def test_columns_go_by_the_names_of_their_classes(library, names):
    scores = pytest.importorskip(library).DataFrame(dict(zip(names, [[0.1, 0.9], [0.9, 0.1]], strict=True)))
    assert fm.confusion.from_scores(scores, ["cat", "dog"], classes=["cat", "dog"]).accuracy == 1
    assert fm.confusion.from_scores(scores, [1, 0]).accuracy == 1


@pytest.mark.parametrize("name", ["score_{}".format, int])
def test_numbered_columns_that_were_sorted_as_text(name):
    scores = pd.DataFrame(np.eye(11), columns=map(name, range(11))).sort_index(axis=1, key=lambda at: at.astype(str))
    target = np.arange(11)
    assert fm.confusion.from_scores(scores, target).accuracy == fm.topk.from_scores(scores, target).accuracy[1] == 1
    assert fm.roc.from_scores(scores, target).auc == 1


def test_two_frames_with_their_columns_in_other_orders():
    target = pd.DataFrame({"a": [1, 0], "b": [1, 1]})
    with pytest.raises(ValueError, match="same pandas columns in different orders"):
        fm.confusion.from_scores(target[["b", "a"]] * 0.9, target, multilabel=True)


@pytest.mark.parametrize(
    "evaluate",
    [
        lambda scores, target: fm.topk.from_scores(scores, target),
        lambda scores, target: fm.confusion.from_scores(scores, target),
        lambda scores, target: fm.roc.from_scores(scores[:, 1], target),
        lambda scores, target: fm.reid.leave_one_out(scores, target),
    ],
)
def test_groups_in_another_order_than_the_samples(rng, evaluate):
    table = pd.DataFrame({"label": np.arange(40) % 2, "site": np.arange(40) // 20}).sample(frac=1, random_state=0)
    result = evaluate(rng.random((40, 2)), table["label"])
    assert result.by(table["site"]) == result.by(table["site"].to_numpy())
    with pytest.raises(ValueError, match="another order"):
        result.by(table["site"][::-1])
