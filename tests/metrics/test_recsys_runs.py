"""Runs with ids, as Python programs hold them."""

import logging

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
    with pytest.raises(ValueError, match=r"columns=\{'run': \{'item': \.\.\.\}\}"):
        fm.recsys.from_run(run, TEST)
    with pytest.raises(ValueError, match=r"columns=\{'run': \{'item': 'thing'\}, 'score': 'value'\}"):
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
    assert fm.recsys.from_run(frame(run, "score"), frame(test, "rating")).mrr == {10: 3 / 4}
    assert fm.recsys.from_run(frame(run, "score"), frame(test, "rating"), ties="index").mrr == {10: 1 / 2}
    assert fm.recsys.from_run(frame(run, "score"), frame(test, "rating"), no_match="zero").mrr == {10: 3 / 8}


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
    assert ours.to_dict() | {"items": None} == theirs.to_dict() | {"items": None}
