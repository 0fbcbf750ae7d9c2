"""Runs and interactions as Python programs hold them."""

import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import pytrec_eval
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastmetrics as fm
from tests import generators as gen

RUN = {"user": [2, 1, 1, 2], "item": [10, 10, 11, 12], "score": [0.1, 0.2, 0.9, 0.5]}
TEST = {"user": [1, 2], "item": [10, 12]}
MEASURES = {"precision": "P", "recall": "recall", "ndcg": "ndcg_cut", "map": "map_cut", "hit_rate": "success"}
HOLDERS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype({"user": "category", "item": "category"}),
    "pandas index": lambda columns: pd.DataFrame(columns).set_index(["user", "item"]).assign(note="x"),
    "pandas lists": lambda columns: pd.DataFrame(columns).groupby("user").agg(list),
    "polars": pl.DataFrame,
    "polars, lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda columns: pa.table(columns).to_reader(),
    "columns": dict,
}


@pytest.mark.parametrize("spell", [int, float, "id{}".format, lambda number: b"%d" % number])
@pytest.mark.parametrize("holder", HOLDERS)
def test_frames_with_ids_of_any_type(holder, spell):
    run, test = (
        HOLDERS[holder](side | {name: [*map(spell, side[name])] for name in ("user", "item")}) for side in (RUN, TEST)
    )
    assert fm.recsys.from_run(run, test).per_user["mrr"][10].tolist() == [0.5, 1]


@pytest.mark.parametrize(
    "test",
    [
        {1: {10: 1}, 2: {12: 1, 10: 0}},
        {"1": ["10"], "2": {"12"}},
        {np.int32(1): np.array([10]), 2: torch.tensor([12])},
        {1.0: 10, 2: 12.0},
        pd.Series([[12], [10]], [2, 1]),
        pd.Series([[12], [10], [10]], [2, 1, 1]),
        pd.DataFrame(TEST).astype(np.float32),
        pd.DataFrame(TEST).groupby(["user", "item"]).size(),
    ],
    ids=range(8),
)
def test_other_ways_to_hold_a_test(test):
    assert fm.recsys.from_run(pl.DataFrame(RUN), test).mrr == {10: 0.75}


def test_users_come_back_as_their_ids():
    assert fm.recsys.from_run({10: [1], 9: [1]}, {10: [1], 200: [1]}).users.tolist() == [9, 10, 200]
    result = fm.recsys.from_run({("a", 1): [2**70], "b": [1]}, {("a", 1): [2**70], "c": [1]})
    assert (result.recall, result.unjudged, result.unserved) == ({10: 0.5}, 1, 1)


def test_columns_by_name(caplog):
    run = pd.DataFrame(RUN).rename(columns={"item": "thing", "score": "value"})
    with pytest.raises(ValueError, match=r"columns=\{'run': \{'item': 'NAME'\}\}"):
        fm.recsys.from_run(run, TEST)
    with pytest.raises(ValueError, match=r"columns=\{'score': 'value'\}"):
        fm.recsys.from_run(run, TEST, columns={"run": {"item": "thing"}})
    with caplog.at_level(logging.INFO, "fastmetrics"):
        assert fm.recsys.from_run(run, TEST, columns={"item": "thing", "score": "value"}).mrr == {10: 0.75}
    assert "item = thing" in caplog.messages[0]


def test_the_layouts_rule_for_ties_and_for_nothing_relevant():
    run, test = {"q": {"a": 1, "b": 1}, "r": {"a": 1}}, {"q": {"b": 1}, "r": {"a": 0}}

    def frame(nested, name):
        return pd.DataFrame([(q, *each) for q in nested for each in nested[q].items()], columns=["user", "item", name])

    assert fm.recsys.from_run(run, test).mrr == {10: (1 + 0) / 2}
    assert fm.recsys.from_run(run, test, no_match="skip").mrr == {10: 1}
    assert fm.recsys.from_run(frame(run, "score"), frame(test, "rating")).mrr == {10: 1 / 2}
    assert fm.recsys.from_run(frame(run, "score"), frame(test, "rating"), no_match="zero").mrr == {10: 1 / 4}


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (pd.DataFrame(RUN | {"score": [1, np.nan, 2, 3]}), "'score' is empty"),
        (pl.DataFrame(RUN | {"score": [1, np.nan, 2, 3]}, strict=False), "'score' must be a number"),
        (pd.DataFrame(RUN | {"item": [1, None, 2, 3]}), "'item' is empty"),
        (pd.DataFrame(RUN).head(0), "no rows"),
        ({1: {10: "high"}}, "must be numbers"),
        ({1: [(10, 0.5)]}, "list ids alone"),
        ({1: [10, 10]}, "repeats item 10 for user 1"),
        ({1: [99, 99]}, "repeats item 99 for user 1"),
        ({}, "empty"),
        ({1: {10, 11}}, "no order"),
        (pd.DataFrame(RUN).to_dict(), "names of columns"),
        ([[10, 11]], "see from_lists"),
    ],
)
def test_bad_runs(run, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.recsys.from_run(run, TEST)


@given(gen.rngs, st.sampled_from([None, 1, 2, 3]), st.sampled_from([2, 10**6]), st.sampled_from([1, 1e-30, 1e30]))
def test_runs_equal_trec_evals(rng, min_grade, levels, scale):
    def nested(count, values):
        return {f"q{query}": {f"d{doc}": values() for doc in rng.permutation(30)[:count]} for query in range(6)}

    run = nested(20, lambda: float(rng.integers(-levels, levels)) * scale)
    test = nested(10, lambda: int(rng.integers(0, 4)))
    measures = {f"{name}_5" for name in MEASURES.values()}
    theirs = pytrec_eval.RelevanceEvaluator(test, measures, relevance_level=min_grade or 1).evaluate(run)
    ours = fm.recsys.from_run(run, test, k=5, gain="linear", min_grade=min_grade)
    for name, measure in MEASURES.items():
        assert ours.per_user[name][5] == pytest.approx([theirs[query][f"{measure}_5"] for query in ours.users])


@given(gen.rngs, st.sampled_from([1e-12, 1, 1e300, 1e-300]), st.sampled_from(["binary", "linear"]))
def test_a_run_equals_its_matrix_in_float64(rng, step, gain):
    scores = (step == 1e-12) + step * rng.integers(-6, 6, (5, 12))
    grades = sparse.csr_array(rng.integers(0, 3, (5, 12)) * (rng.random((5, 12)) < 0.3) + np.eye(5, 12))
    run = {"user": np.arange(5).repeat(12), "item": np.tile(np.arange(12), 5), "score": scores.ravel()}
    test = dict(zip(("user", "item", "grade"), sparse.find(grades), strict=True))
    ours, theirs = fm.recsys.from_run(run, test, k=4, gain=gain), fm.recsys.from_scores(scores, grades, k=4, gain=gain)
    assert ours.to_dict() == theirs.to_dict()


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
    test = sparse.csr_array([[0, 1, 0]]).asformat(layout)
    for train in ({}, pd.DataFrame({"user": [], "item": []})):
        assert fm.recsys.from_scores([[3, 2, 1]], test, train).mrr == {10: 0.5}


@pytest.mark.parametrize(("odd", "tested", "mrr"), [(2.5, 2, 0), ("x", "x", 1)])
def test_one_odd_id_among_many_objects(odd, tested, mrr):
    items = pd.Series([1] * 15_007 + [odd] + [1] * 14_993, dtype=object)
    assert fm.recsys.from_run(pd.DataFrame({"user": items.index, "item": items}), {15_007: [tested]}).mrr == {10: mrr}


def test_a_frame_with_one_row_a_user_is_read_by_name():
    test = pd.DataFrame({"item": [0, 2], "user": [1, 0]})
    assert fm.recsys.from_lists([[2], [0]], test, k=1).recall == {1: 1}
    assert fm.recsys.from_embeddings(np.eye(2), [[0, 1], [0, 0], [1, 0]], test, k=1).recall == {1: 1}
    assert fm.recsys.top_k(np.eye(2), [[0, 2], [1, 1], [2, 0]], 1, exclude=test)[0].tolist() == [[1], [1]]


def test_a_series_goes_by_its_index():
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
