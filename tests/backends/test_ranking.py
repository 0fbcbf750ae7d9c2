"""The ranking primitives against the reference.

Backends sum in different orders, so scores within float64 rounding may rank differently. Each is therefore held to
two things: its true scores are the reference's up to rounding, and its counts and lists are exactly those that sorting
its own true scores gives.
"""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmetrics.backends import cpu, reference
from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.screens.repeats import Repeats
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.ranking import ItemLists, Matrix
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.sessions import started


def on_each_path(fast):
    """The CPU also takes, at these small sizes, each path that its costs keep for larger ones."""
    yield
    for screen in ("raw products", "int8", "int16", "float32", "whole rows") if fast.name == "cpu" else ():
        choices = {
            "is_small": False,
            "raw_products_pay": screen == "raw products",
            "whole_rows_pay": screen == "whole rows",
            "top_k_screen": screen if screen.startswith("int") else "float32",
        }
        with mock.patch.multiple(
            costs, THREAD=1, **{name: mock.Mock(return_value=each) for name, each in choices.items()}
        ):
            yield


def all_true_scores(backend, run, scores):
    rows, items = scores.shape
    everything = ItemLists(np.arange(rows + 1) * items, np.tile(np.arange(items), rows))
    return backend.score_items(scores, everything, run).reshape(rows, items)


def draw_bias(data, rng, items):
    scale = data.draw(st.sampled_from([None, None, 1e-30, 1, 1e6]))
    return scale and scale * gen.vectors(rng, items, 1, data.draw(gen.troubles))


def assert_counts_match(backend, run, scores, sorted_by_reference, rng, most_targets):
    rows, items = scores.shape
    targets, skipped = gen.item_lists(rng, rows, items, most_targets), gen.item_lists(rng, rows, items, items // 2)
    removed = None if rng.random() < 0.5 else np.flatnonzero(rng.random(items) < 0.2)
    found = ranking.count_ahead(backend, run, scores, targets, skipped, removed)
    np.testing.assert_array_equal(
        found, ranking.count_ahead(reference, Run(), sorted_by_reference, targets, skipped, removed)
    )


@given(st.data(), gen.metrics, gen.rngs)
def test_true_scores_are_the_references_up_to_rounding(fast, data, metric, rng):
    queries, items = data.draw(gen.embedding_sets(metric, most_items=40))
    bias = draw_bias(data, rng, len(items))
    with started(fast.backend, **data.draw(gen.executions)) as (backend, run):
        ours = ranking.embeddings(backend, run, fast.put(queries), fast.put(items), ("q", "g"), metric, bias)
        found = all_true_scores(backend, run, ours)
    theirs = ranking.embeddings(reference, Run(), queries, items, ("q", "g"), metric, bias)
    lengths = theirs.query_norms[:, None] + 1e-150, theirs.item_norms + 1e-150
    size = {"cosine": 1, "dot": lengths[0] * lengths[1], "euclidean": (lengths[0] + lengths[1]) ** 2}[metric]
    size = size + (0 if bias is None else np.abs(bias.T))
    assert (np.abs(found - all_true_scores(reference, Run(), theirs)) <= 1e-13 * size).all()


@given(st.data(), gen.metrics, gen.rngs, st.sampled_from([1, 5, 30, 330]))
def test_screened_counts_are_those_of_the_true_scores(fast, data, metric, rng, most_targets):
    queries, items = data.draw(gen.embedding_sets(metric))
    bias = draw_bias(data, rng, len(items))
    with started(fast.backend, **data.draw(gen.executions)) as (backend, run):
        for _ in on_each_path(fast):
            scores = ranking.embeddings(backend, run, fast.put(queries), fast.put(items), ("q", "g"), metric, bias)
            truth = Matrix(all_true_scores(backend, Run(), scores), "truth")
            assert_counts_match(backend, run, scores, truth, rng, most_targets)


@given(st.data(), gen.metrics, gen.rngs, st.sampled_from([1, 2, 7, 20, 40, 10**6]))
def test_top_k_lists_are_those_of_the_true_scores(fast, data, metric, rng, k):
    queries, items = data.draw(gen.embedding_sets(metric, 14, 1500 if fast.name == "cpu" else 200))
    bias, k = draw_bias(data, rng, len(items)), min(k, len(items))
    skipped = gen.item_lists(rng, len(queries), len(items), data.draw(st.sampled_from([0, 10, len(items)])))
    with started(fast.backend, **data.draw(gen.executions)) as (backend, run):
        for _ in on_each_path(fast):
            scores = ranking.embeddings(backend, run, fast.put(queries), fast.put(items), ("q", "g"), metric, bias)
            wanted = reference.top_k(Matrix(all_true_scores(backend, Run(), scores), "truth"), k, skipped, Run())
            np.testing.assert_array_equal(backend.top_k(scores, k, skipped, run), wanted)


@given(
    gen.rngs,
    gen.number_types,
    gen.layouts,
    gen.troubles,
    st.booleans(),
    st.sampled_from([1, 5, 30, 700]),
    gen.executions,
)
def test_matrix_counts_equal_the_references(
    fast, rng, dtype, layout, trouble, lower_is_better, most_targets, execution
):
    values = gen.vectors(rng, rng.choice([1, 15, 16, 17, 100, 700, 3000]), rng.integers(1, 8), trouble).T
    if "float" in dtype:
        odd = [np.inf, -np.inf, 0.0, -0.0, 1e-42, -1e-42, 2e-42, 1e-7] + [1e300, 1e-310] * (dtype == "float64")
        values = np.where(rng.random(values.shape) < 0.1, rng.choice(odd, values.shape), values)
    values = gen.typed(np.ascontiguousarray(values), dtype)
    if dtype in {"int64", "uint64"}:  # neighbours that float64 would merge, at both ends of the range
        values = values + rng.choice(
            np.array([0, np.iinfo(dtype).max - 100, np.iinfo(dtype).min + 100], dtype), values.shape
        )
    values = gen.laid_out(values, layout)
    with started(fast.backend, **execution) as (backend, run):
        ours, theirs = (Matrix(each, "scores", lower_is_better) for each in (fast.put(values), values))
        assert_counts_match(backend, run, ours, theirs, rng, most_targets)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("memory_limit", [None, 2**12])
def test_the_first_row_with_nan_is_named_even_without_targets(place, dtype, memory_limit):
    values, nothing = np.zeros((9, 300)), ItemLists.empty(9)
    values[4, 299] = values[6, 0] = np.nan
    matrix, how = Matrix(place.put(gen.typed(values, dtype)), "scores"), {"memory_limit": memory_limit, "threads": 2}
    with (
        started(place.backend, **how) as (backend, run),
        pytest.raises(ValueError, match="scores has NaN in row 4"),
    ):
        ranking.count_ahead(backend, run, matrix, nothing, nothing)


def test_more_targets_than_fit_in_fast_memory(fast, rng):
    values = np.rint(50 * rng.standard_normal((2, 9000))).astype(np.float32)
    with started(fast.backend) as (backend, run):
        assert_counts_match(backend, run, Matrix(fast.put(values), "scores"), Matrix(values, "scores"), rng, 9000)


@pytest.mark.kernels
@pytest.mark.parametrize("kinds", [1, 7])
@pytest.mark.parametrize("memory_limit", [None, 2**18])
def test_items_that_repeat_each_other(rng, kinds, memory_limit):
    chosen, run = rng.integers(0, kinds, 3000), Run(2, memory_limit)
    queries, items, bias = rng.standard_normal((40, 20)), rng.standard_normal((kinds, 20))[chosen], chosen % 3 / 5
    scores = ranking.embeddings(cpu, run, queries, items, ("q", "g"), "dot", bias)
    assert len(Repeats.find(scores, run).distinct) == kinds
    truth, skipped = Matrix(all_true_scores(cpu, Run(), scores), "truth"), gen.item_lists(rng, 40, 60, 30)
    assert_counts_match(cpu, run, scores, truth, rng, 9)
    np.testing.assert_array_equal(cpu.top_k(scores, 25, skipped, run), reference.top_k(truth, 25, skipped, Run()))


def test_items_that_only_look_alike_are_not_repeats(rng):
    items = np.tile([1e30, 1.0], (3000, 1))
    items[1234, 1] = 2
    assert Repeats.find(ranking.embeddings(cpu, Run(), np.eye(2), items, ("q", "g"), "dot"), Run()) is None
