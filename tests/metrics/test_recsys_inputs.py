"""Interactions as Python programs hold them, and ties."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastmetrics as fm
from tests import generators as gen


@given(gen.rngs, st.integers(1, 12), st.sampled_from(["binary", "linear"]), st.sampled_from([0.1, 0.7]))
def test_tied_counts_the_users_that_the_tie_rule_changes(place, rng, k, gain, share):
    users, items = (rng.integers(-1, 2, (rows, 2)).astype(np.float32) for rows in (8, 10))
    roles = rng.random((8, 10))
    test = sparse.csr_array((roles < share) * rng.integers(1, 3, roles.shape) + np.eye(8, 10) * (roles < 0.8))
    options = {"train": sparse.csr_array(roles > 0.8), "k": k, "gain": gain, "backend": place.backend}
    results = [
        fm.recsys.from_embeddings(users, items, test, ties=ties, **options)
        for ties in ("index", "pessimistic", "optimistic")
    ]
    changed = np.count_nonzero(results[1].per_user["ndcg"][k] < results[2].per_user["ndcg"][k])
    assert [result.tied for result in results] == [changed] * 3


def test_twenty_equal_scores_are_counted():
    assert fm.recsys.from_scores(np.ones((1, 20)), [[0]]).tied == 1


def test_low_grades_are_negatives_in_the_auc():
    test = sparse.csr_array([[1, 2, 0, 1, 2]])
    for gain in ("binary", "linear"):
        assert fm.recsys.from_scores([[5, 4, 3, 1, 1]], test, auc=True, min_grade=2, gain=gain).auc == pytest.approx(
            5 / 12
        )


@pytest.mark.parametrize("holder", [list, np.array, torch.tensor, lambda rows: [*map(torch.tensor, rows)]])
@pytest.mark.parametrize("grade", [1, 2, 9, 0.5, True])
def test_a_dense_test_is_not_read_as_indices(holder, grade):
    zero = type(grade)(0)
    test = holder([[zero, zero, grade], [grade, zero, zero]])
    for evaluate in (lambda: fm.recsys.from_lists([[2], [0]], test), lambda: fm.recsys.from_scores(np.eye(2, 3), test)):
        with pytest.raises((ValueError, TypeError), match=r"scipy.sparse.csr_array\(np.asarray\(test\)\)"):
            evaluate()
    assert fm.recsys.from_lists([[2], [0]], sparse.csr_array(np.asarray(test)), k=1).recall == {1: 1}


def test_padding():
    scores, wanted = [[4, 3, 2, 1, 0]] * 2, [1, 1 / 2]
    for holder in (list, np.array, torch.tensor):
        result = fm.recsys.from_scores(scores, holder([[2, -1], [2, 4]]), holder([[0, 1, -1], [-1, -1, 0]]))
        assert result.per_user["mrr"][10].tolist() == wanted
    with pytest.raises(ValueError, match="dense"):
        fm.recsys.from_scores(scores, [[0, -1, 0, 1, 0], [1, 0, 0, 0, -1]])
    with pytest.raises(ValueError, match="padded with 0"):
        fm.recsys.from_scores(scores, [[2], [2]], [[3, 0, 0], [1, 3, 4]])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
def test_every_scipy_layout_and_an_empty_train(layout):
    import pandas as pd

    test = sparse.csr_array([[0, 1, 0]]).asformat(layout)
    for train in ({}, pd.DataFrame({"user": [], "item": []})):
        assert fm.recsys.from_scores([[3, 2, 1]], test, train).mrr == {10: 0.5}


@pytest.mark.parametrize(("odd", "tested", "mrr"), [(2.5, 2, 0), ("x", "x", 1)])
def test_one_odd_id_among_many_objects(odd, tested, mrr):
    import pandas as pd

    items = pd.Series([1] * 15_007 + [odd] + [1] * 14_993, dtype=object)
    assert fm.recsys.from_run(pd.DataFrame({"user": items.index, "item": items}), {15_007: [tested]}).mrr == {10: mrr}


def test_a_frame_with_one_row_a_user_is_read_by_name():
    import pandas as pd

    test = pd.DataFrame({"item": [0, 2], "user": [1, 0]})
    assert fm.recsys.from_lists([[2], [0]], test, k=1).recall == {1: 1}
    assert fm.recsys.from_embeddings(np.eye(2), [[0, 1], [0, 0], [1, 0]], test, k=1).recall == {1: 1}
    assert fm.recsys.top_k(np.eye(2), [[0, 2], [1, 1], [2, 0]], 1, exclude=test)[0].tolist() == [[1], [1]]


def test_a_series_goes_by_its_index():
    import pandas as pd
    import polars as pl

    grouped = pd.DataFrame({"user": [1, 0], "item": [0, 2]}).groupby("user", sort=False).item.apply(list)
    assert fm.recsys.from_lists([[2], [0], [1]], grouped, k=1).recall == {1: 1}
    assert fm.recsys.from_lists(grouped, [[2], [0]], k=1).recall == {1: 1}
    unnamed = grouped.rename_axis(None)
    with pytest.raises(ValueError, match=r"rename_axis\('user'\).*reset_index\(drop=True\)"):
        fm.recsys.from_lists([[2], [0]], unnamed)
    assert fm.recsys.from_lists([[0], [2]], unnamed.reset_index(drop=True), k=1).recall == {1: 1}
    assert fm.recsys.from_lists([[0], [2]], pl.Series([[0], [2]]), k=1).recall == {1: 1}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float16, torch.bfloat16])
def test_torch_sparse_tensors(layout, dtype):
    test, train = (torch.tensor(rows).to(dtype).to_sparse(layout=layout) for rows in ([[0, 0, 1]], [[1, 0, 0]]))
    assert fm.recsys.from_scores([[3, 2, 1]], test, train).mrr == {10: 0.5}
    assert fm.recsys.from_lists([[2]], test).mrr == {10: 1}


def test_one_score_an_item_serves_all_users(backend):
    popularity, test, train = [1, 9, 5], [[2], [0, 2], []], [[1], [], []]
    wanted = fm.recsys.from_scores([popularity] * 3, test, train, auc=True).to_dict()
    assert fm.recsys.from_scores(popularity, test, train, auc=True, backend=backend).to_dict() == wanted
    assert fm.recsys.from_scores(popularity, {0: [2], 1: [0, 2]}, {0: [1], 2: [0]}).mrr[10] == wanted["mrr"]["10"]
    with pytest.raises(ValueError, match=r"\[test\] for the items of one user"):
        fm.recsys.from_scores(popularity, [0, 2])


def test_ids_name_the_rows_of_factors():
    import pandas as pd

    users, items = np.eye(2), np.array([[3, 1], [2, 2], [1, 3]])
    ids = {"user_ids": ["zoe", "al"], "item_ids": pd.Index(["x", "y", "z"])}
    for test in ({"al": ["z"], "zoe": ["y"]}, [["y"], ["z"]], [[1], [2]], sparse.csr_array(np.eye(2, 3, 1))):
        result = fm.recsys.from_embeddings(users, items, test, **ids)
        assert (result.users.tolist(), result.per_user["mrr"][10].tolist()) == (["zoe", "al"], [0.5, 1])
    with pytest.raises(ValueError, match="item ids or row numbers"):
        fm.recsys.from_embeddings(users, items, [[1], [2]], item_ids=[2, 1, 0])
    assert fm.recsys.from_embeddings(users, items, {0: [2], 1: [0]}, item_ids={2: 0, 1: 1, 0: 2}).mrr == {10: 1}
    labelled = pd.DataFrame(users, index=[1, 0])
    with pytest.raises(ValueError, match="user_ids="):
        fm.recsys.from_embeddings(labelled, items, {1: [0], 0: [2]})
    assert fm.recsys.from_embeddings(labelled, items, {1: [0], 0: [2]}, user_ids=labelled.index).mrr == {10: 1}


def test_no_frame_library_is_needed():
    code = """
import sys
sys.modules.update(pandas=None, pyarrow=None)
import fastmetrics as fm
assert "duckdb" not in sys.modules and "polars" not in sys.modules
assert fm.recsys.from_run({"q": {"a": 1.0}}, {"q": ["a"]}).recall == {10: 1}
import polars
frame = polars.DataFrame({"user": ["q"], "item": ["a"]})
assert fm.recsys.from_run(frame, frame).recall == {10: 1}
"""
    subprocess.run([sys.executable, "-c", code], check=True)
