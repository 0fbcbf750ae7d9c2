"""Ranking matches by sorting, on each of its paths, against counting with the same true scores."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics.backends import cpu
from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.screens import chains
from fastmetrics.backends.cpu.screens.floats import Float64Screen
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.matching import Labels
from fastmetrics.primitives.ranking import Matrix
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.test_ranking import all_true_scores

pytestmark = pytest.mark.kernels


def labels(rng, rows, items, classes):
    """With junk, and mostly with cameras. The first query has a match and a wrong item."""
    query_ids, gallery_ids = rng.integers(0, classes, rows), rng.integers(-1, classes, items)
    query_cams, gallery_cams = rng.integers(0, 3, rows), rng.integers(0, 3, items)
    gallery_ids[:2], gallery_cams[0] = (query_ids[0], classes), 3
    return (query_ids, gallery_ids) if rng.random() < 0.3 else (query_ids, gallery_ids, query_cams, gallery_cams)


def sorting(path=None):
    choices = {"is_small": path == "small", "raw_products_pay": path == "raw products", "sorting_beats_counting": True}
    return mock.patch.multiple(
        costs, THREAD=1, **{name: mock.Mock(return_value=each) for name, each in choices.items()}
    )


def assert_ranks_are_the_true_scores(queries, items, metric, given, ties, **execution):
    ours = fm.reid.from_embeddings(queries, items, *given, metric=metric, ties=ties, **execution).to_dict()
    truth = all_true_scores(cpu, Run(), ranking.embeddings(cpu, Run(), queries, items, ("q", "g"), metric))
    theirs = fm.reid.from_distances(-truth, *given, ties=ties, backend="reference").to_dict()
    assert ours | {"settings": None} == theirs | {"settings": None}


@pytest.mark.parametrize("path", ["small", "raw products", "any screen", "float32"])
@given(st.data(), gen.metrics, gen.rngs, gen.ties, st.sampled_from([1, 2, 30]), gen.executions)
def test_embeddings(path, data, metric, rng, ties, classes, execution):
    queries, items = data.draw(gen.embedding_sets(metric, most_items=700).filter(lambda sides: len(sides[1]) > 1))
    kinds = chains.KINDS["sorting"][: 2 if path == "float32" else None]
    with sorting(path), mock.patch.dict(chains.KINDS, sorting=kinds):
        given = labels(rng, len(queries), len(items), classes)
        assert_ranks_are_the_true_scores(queries, items, metric, given, ties, **execution)


@given(
    gen.rngs,
    gen.number_types,
    gen.layouts,
    gen.troubles,
    gen.ties,
    st.sampled_from([2, 31, 32, 33, 900]),
    gen.executions,
)
def test_matrices(rng, dtype, layout, trouble, ties, items, execution):
    values = gen.vectors(rng, items, rng.integers(1, 8), trouble).T
    if "float" in dtype:
        odd = [np.inf, -np.inf, 0.0, -0.0, 1e-45, -1e-45, 2e-42, 1e-7] + [1e300, 1e-310] * (dtype == "float64")
        values = np.where(rng.random(values.shape) < 0.1, rng.choice(odd, values.shape), values)
    values = gen.laid_out(gen.typed(np.ascontiguousarray(values), dtype), layout)
    given = labels(rng, *values.shape, 3)
    with sorting():
        ours = fm.reid.from_distances(values, *given, ties=ties, **execution)
    assert ours.to_dict() == fm.reid.from_distances(values, *given, ties=ties, backend="reference").to_dict()


def codes(rng, rows, kind):
    bits = rng.random((rows, 48)) < 0.5
    bits[:, 0] = True
    return {
        "signs": np.where(bits, 1, -1).astype(np.float32),
        "int8": np.where(bits, 1, -1).astype(np.int8),
        "bits": bits,
        "bytes": rng.integers(0, 256, (rows, 48), np.uint8),
        "one fraction": np.where(np.arange(rows)[:, None] == rows - 1, 0.1, bits),
        "too large": rng.integers(4000, 4002, (rows, 48)),
        "collapsed": np.tile(rng.standard_normal(48), (rows, 1)),
        "few kinds": rng.standard_normal((9, 48))[rng.integers(0, 9, rows)],
        "floats": rng.standard_normal((rows, 48), np.float32),
    }[kind]


@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
@pytest.mark.parametrize(
    "kind", ["signs", "int8", "bits", "bytes", "one fraction", "too large", "collapsed", "few kinds", "floats"]
)
def test_sizes_that_cross_chunks_and_blocks(rng, metric, kind):
    queries, items = codes(rng, 70, kind), codes(rng, 5000, kind)
    for classes, ties, limit in ((2, "index", None), (500, "pessimistic", 2**21)):
        given = labels(rng, 70, 5000, classes)
        assert_ranks_are_the_true_scores(queries, items, metric, given, ties, memory_limit=limit, threads=2)


@pytest.mark.parametrize(
    ("kind", "items", "classes", "plan"),
    [
        ("floats", 50, 2, "sort_small"),
        ("floats", 5000, 2, "sort_screened"),
        ("floats", 5000, 500, "count"),
        ("signs", 5000, 500, "sort_integers"),
        ("few kinds", 5000, 500, "sort_repeats"),
        ("float32 matrix", 5000, 2, "sort_matrix"),
        ("float32 matrix", 5000, 500, "count"),
        ("int64 matrix", 50, 2, "count"),
    ],
)
def test_the_plans_of_typical_inputs(rng, kind, items, classes, plan):
    if kind.endswith(" matrix"):
        scores = Matrix(np.zeros((70, items), kind.removesuffix(" matrix")), "scores")
    else:
        scores = ranking.embeddings(cpu, Run(), codes(rng, 70, kind), codes(rng, items, kind), ("q", "g"), "dot")
    given = Labels(np.arange(70) % classes, np.arange(items) % classes, (), np.full(70, items // classes))
    assert cpu.plan_matches(scores, given, Run()).name == plan


def test_the_first_row_with_nan_is_named():
    distances = np.zeros((300, 1000))
    distances[170, 999] = distances[290, 0] = np.nan
    with pytest.raises(ValueError, match="distances has NaN in row 170"):
        fm.reid.from_distances(distances, np.zeros(300), np.arange(1000) % 2)


@pytest.mark.parametrize("path", ["raw products", "any screen"])
def test_a_finer_screen_takes_over_at_the_first_rows_that_need_it(monkeypatch, rng, path):
    monkeypatch.setattr(costs, "float64_over", lambda *_, **__: costs.settling(200 * 1000, 40))  # a third may be open
    queries, items = rng.standard_normal((200, 40)), rng.standard_normal((3000, 40))
    items[:, 20:] *= 1e-9
    queries[120:, :20] = 0  # float32 cannot order the scores of these
    given = labels(rng, 200, 3000, 2)
    with sorting(path), mock.patch.object(Float64Screen, "scaling", wraps=Float64Screen.scaling) as finest:
        assert_ranks_are_the_true_scores(queries, items, "dot", given, "index", threads=1, memory_limit=2**24)
    assert 70 < sum(len(call.args[0].queries) for call in finest.call_args_list) < 120
