"""The error bounds themselves, and each screen alone at sizes that cross tiles."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastmetrics as fm
from fastmetrics.backends import cpu
from fastmetrics.backends.cpu import ranks
from fastmetrics.backends.cpu.screens import int8
from fastmetrics.backends.cpu.screens.centring import Centred
from fastmetrics.backends.cpu.screens.floats import FloatScreen, Int16Screen
from fastmetrics.backends.cpu.screens.integer_products import HAS_INT8, HAS_INT16
from fastmetrics.core import ranking
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.test_ranking import all_true_scores, draw_bias

pytestmark = pytest.mark.kernels
top_k = sys.modules["fastmetrics.backends.cpu.top_k"]


@st.composite
def problems(draw):
    """Centred items and queries, and the true scores in their units."""
    metric, rng = draw(gen.metrics), draw(gen.rngs)
    queries, items = draw(gen.embedding_sets(metric))
    if draw(st.integers(0, 3)) == 0:  # rounding errors that all point one way, in every code width
        steps = draw(st.sampled_from([63, 127, 32767]))
        queries, items = ((rng.integers(steps // 2, steps, (rows, 64)) + 0.499) for rows in (len(queries), len(items)))
        queries[:, 0] = items[:, 0] = steps
        queries[::2], items[::2] = -queries[::2], -items[::2]
    scores = ranking.embeddings(
        cpu, Run(), queries, items, ("q", "g"), metric, draw_bias(draw(st.data()), rng, len(items))
    )
    centred = Centred(scores, Run())
    block = centred.queries(slice(0, len(queries)))
    with np.errstate(over="ignore"):  # where every score is the same, the scale is tiny and the bound infinite
        return centred, block, (all_true_scores(cpu, Run(), scores) - block.offset[:, None]) / block.scale[:, None]


def assert_within_bound(screen, products, centred, truth):
    addends = centred.addends.astype(screen.gain.dtype)
    screened = products.astype(screen.gain.dtype) * screen.gain[:, None] + screen.mix[:, None] * addends
    assert (np.abs(screened - truth) <= screen.bound[:, None]).all()


def unpacked(panels, dtype, count):
    return (
        np.ascontiguousarray(panels.transpose(0, 2, 1))
        .reshape(-1, panels.shape[1])
        .view(dtype)[:count]
        .astype(np.int64)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(problems())
def test_the_float_bound_holds(dtype, problem):
    centred, block, truth = problem
    screen = FloatScreen(centred, block, dtype, truth.shape)
    ((_, products),) = screen.products(slice(0, truth.shape[1]))
    assert_within_bound(screen, products, centred, truth)


@pytest.mark.skipif(not HAS_INT16, reason="needs AVX-512 VNNI")
@given(problems())
def test_the_int16_bound_holds_and_products_fit_int32(problem):
    centred, block, truth = problem
    screen = Int16Screen(centred, block, truth.shape[1])
    items = unpacked(screen.panels(slice(0, truth.shape[1])), np.int16, truth.shape[1])
    products = screen.queries.view(np.int16)[: len(truth), : items.shape[1]].astype(np.int64) @ items.T
    assert np.abs(products).max() < 2**31
    assert_within_bound(screen, products, centred, truth)


@pytest.mark.skipif(not HAS_INT8, reason="needs AVX2")
@given(problems())
def test_the_int8_bound_and_the_stopping_rule_hold(problem):
    centred, block, truth = problem
    codes = int8.Int8Items(centred, Run())
    queries, truth = codes.encode_queries(block), truth[:, codes.order]
    items = unpacked(codes.panels, np.uint8, truth.shape[1])
    products = queries.words.view(np.int8)[:, : items.shape[1]].astype(np.int64) @ items.T - queries.zero[:, None]
    step, length, miss = (np.repeat(term, int8.GROUP)[: len(items)] for term in codes.groups)
    own = int8.Codes(*(term[:, None] for term in queries.codes))
    slack = own.length * miss + own.miss * (length + miss) + queries.noise[:, None]
    assert (np.abs(products * own.step * step - truth) <= slack).all()
    assert (
        np.maximum.accumulate(truth[:, ::-1], axis=1)[:, ::-1] <= own.length * length + queries.noise[:, None]
    ).all()


@pytest.mark.parametrize("trouble", ["none", "duplicates", "offset", "huge factor", "skewed", "collapsed"])
@pytest.mark.parametrize("metric", ["dot", "cosine", "euclidean"])
def test_every_top_k_screen_gives_the_references_lists(monkeypatch, rng, metric, trouble):
    users, items = (gen.vectors(rng, rows, 40, trouble).astype(np.float32) for rows in (50, 9000))
    arguments = {"exclude": rng.integers(0, 9000, (50, 30)), "metric": metric}
    lists = fm.recsys.top_k(users, items, 20, backend="reference", **arguments)[0]
    for screens in [top_k.SCREENS, *([screen] for screen in top_k.SCREENS)]:
        monkeypatch.setattr(top_k, "SCREENS", screens)
        np.testing.assert_array_equal(fm.recsys.top_k(users, items, 20, **arguments)[0], lists)


@pytest.mark.parametrize("identities", [3, 400])
@pytest.mark.parametrize("trouble", ["none", "duplicates", "offset", "collapsed"])
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_every_rank_screen_gives_the_references_ranks(monkeypatch, rng, metric, trouble, identities):
    query, gallery = (gen.vectors(rng, rows, 100, trouble).astype(np.float32) for rows in (40, 9000))
    labels = rng.integers(0, identities, 40), rng.integers(-1, identities, 9000)
    precisions = fm.reid.from_embeddings(query, gallery, *labels, metric=metric, backend="reference").ap
    for screens in [ranks.SCREENS, *([screen] for screen in ranks.SCREENS)]:
        monkeypatch.setattr(ranks, "SCREENS", screens)
        np.testing.assert_array_equal(fm.reid.from_embeddings(query, gallery, *labels, metric=metric).ap, precisions)


@pytest.mark.skipif(not HAS_INT8, reason="needs AVX2")
@pytest.mark.parametrize(
    ("trouble", "switches"),
    [("none", False), ("skewed", False), ("huge factor", False), ("offset", False), ("near ties", True)],
)
def test_int8_gives_way_to_floats_only_when_too_many_pairs_survive(monkeypatch, rng, trouble, switches):
    used, scan = [], top_k._scan_floats
    monkeypatch.setattr(top_k, "_scan_floats", lambda *arguments: used.append(True) or scan(*arguments))
    fm.recsys.top_k(*(gen.vectors(rng, rows, 64, trouble).astype(np.float32) for rows in (30, 60_000)), 10)
    assert bool(used) == switches
