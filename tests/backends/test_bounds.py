"""The screens' error bounds, against exact arithmetic.

Each bound must hold on awkward input of any kind, and be reached to more than half on input that is built for it. So
halving a bound fails here, and so does one that has become needlessly wide.
"""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmetrics.backends import cpu
from fastmetrics.backends.cpu.screens import int8, int16, listed
from fastmetrics.backends.cpu.screens.centring import Items, padded_width, write_queries
from fastmetrics.backends.cpu.screens.floats import Float32Screen, Float64Screen
from fastmetrics.backends.cpu.screens.integer_products import INSTRUCTIONS, PANEL
from fastmetrics.backends.cuda import screens as cuda_screens
from fastmetrics.backends.screening import bounds
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Room
from fastmetrics.core import dispatch, ranking
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.test_ranking import all_true_scores, draw_bias

pytestmark = pytest.mark.kernels


def prepared(queries, items, metric="dot", bias=None):
    return cpu.prepare(ranking.embeddings(cpu, Run(), queries, items, ("q", "g"), metric, bias), Run())


def true_y(scores):
    queries = Centred.of(scores).queries
    with np.errstate(over="ignore"):  # where every score is the same, the scale is tiny and the bound infinite
        return (all_true_scores(cpu, Run(), scores) - queries.offset[:, None]) / queries.scale[:, None]


def exact_dot(a, b):
    """Floats are integers times powers of two. Equal pairs of them are multiplied once."""
    pairs, counts = np.unique(np.asarray(a, np.float64) + 1j * np.asarray(b, np.float64), return_counts=True)
    return sum(
        int(count) * Fraction(pair.real) * Fraction(pair.imag) for pair, count in zip(pairs, counts, strict=True)
    )


def exact_y(scores):
    """Of dot products, rounded once at the end."""
    queries = Centred.of(scores).queries
    return np.array(
        [
            [float((exact_dot(query, item) - Fraction(offset)) / Fraction(scale)) for item in scores.items]
            for query, offset, scale in zip(scores.queries, queries.offset, queries.scale, strict=True)
        ]
    )


def unpacked(panels, dtype, count):
    words = np.ascontiguousarray(panels.transpose(0, 2, 1)).reshape(-1, panels.shape[1])
    return words.view(dtype)[:count].astype(np.int64)


def in_terms(terms, products, scores):
    addends = Centred.of(scores).items.addends.astype(terms.gain.dtype)
    screened = products.astype(terms.gain.dtype) * terms.gain[:, None] + terms.mix[:, None] * addends
    return screened, terms.bound[:, None]


def by_floats(kind, scores, multiply=lambda queries, items: queries @ items.T):
    """Each of these gives a screen's y for every pair, and its bound."""
    rows, count = scores.shape
    queries = write_queries(scores, np.zeros((rows, padded_width(scores.width)), kind.dtype))
    items = Items.of(scores).write(slice(0, count), np.zeros((count, queries.shape[1]), kind.dtype))
    return in_terms(kind.terms(scores), multiply(queries, items), scores)


def by_int16(scores):
    rows, count = scores.shape
    queries, terms = int16.encode_queries(scores)
    panels = np.zeros((-(-count // PANEL), -(-scores.width // 2), PANEL), np.int32)
    int16.write_panels(Items.of(scores), slice(0, count), panels)
    items = unpacked(panels, np.int16, count)
    products = queries.view(np.int16)[:rows, : items.shape[1]].astype(np.int64) @ items.T
    assert np.abs(products).max() < 2**31
    return in_terms(terms, products, scores)


def by_int8(scores):
    """Also gives the most that a row expects of each item, and of all that follow it."""
    screen = int8.Int8Screen(Items.of(scores), Room(2**30), Run())
    (slab,) = screen.slabs()
    queries = screen.encode_queries(scores)
    items = unpacked(screen.panels, np.uint8 if int8.ITEM_ZERO else np.int8, slab.stop)
    products = queries.words.view(np.int8)[:, : items.shape[1]].astype(np.int64) @ items.T - queries.zero[:, None]
    step, length, miss = (np.repeat(term, int8.GROUP)[: len(items)] for term in screen.groups)
    own = int8.Codes(*(term[:, None] for term in queries.codes))
    slack = bounds.of_int8(own.length, own.miss, length, miss) + queries.noise[:, None]
    ceiling = own.length * length + queries.noise[:, None]
    assert (np.diff(length) <= 0).all()
    return tuple(each[:, np.argsort(screen.order)] for each in (products * own.step * step, slack, ceiling))


def share_reached(screened, bound, truth):
    return (np.abs(screened - truth) / bound).max()


@st.composite
def problems(draw):
    metric, rng = draw(gen.metrics), draw(gen.rngs)
    queries, items = draw(gen.embedding_sets(metric))
    if draw(st.integers(0, 3)) == 0:  # rounding errors that all point one way, in every code width
        steps = draw(st.sampled_from([63, 127, 32767]))
        queries, items = ((rng.integers(steps // 2, steps, (rows, 64)) + 0.499) for rows in (len(queries), len(items)))
        queries[:, 0] = items[:, 0] = steps
        queries[::2], items[::2] = -queries[::2], -items[::2]
    return queries, items, metric, draw_bias(draw(st.data()), rng, len(items))


@given(problems())
def test_every_bound_and_the_stopping_rule_hold(problem):
    scores = prepared(*problem)
    truth = true_y(scores)
    *of_int8, ceiling = by_int8(scores)
    for screened, bound in (
        by_floats(Float32Screen, scores),
        by_floats(Float64Screen, scores),
        by_int16(scores),
        of_int8,
    ):
        assert (np.abs(screened - truth) <= bound).all()
    assert (truth <= ceiling).all()


def in_sequence(queries, items):
    """The order of summation that loses most. BLAS may take it, for a few hundred columns at least."""
    return np.array([[np.cumsum(query * item, dtype=item.dtype)[-1] for item in items] for query in queries])


def rounding_up(width, dtype):
    """A unit vector whose squares, added in sequence, round up at every step: by u / 2 up to 1, and by u from there."""
    roundoff = float(np.finfo(dtype).eps) / 2
    squares = np.full(width, 1.02 * roundoff)
    squares[: 2 * width // 3] /= 2
    squares[0] = 1 - math.fsum(squares[1:])
    return np.sqrt(squares)


def both_signs(*rows):
    """Such rows have no common part to take off."""
    return np.vstack([rows, -np.array(rows)])


@pytest.mark.parametrize("width", [2**10, ranking.MAX_WIDTH])
def test_the_float32_bound_is_reached(width):
    rows = both_signs(rounding_up(width, np.float32))
    scores = prepared(rows, rows)
    assert 0.5 < share_reached(*by_floats(Float32Screen, scores, in_sequence), exact_y(scores)) <= 1


@pytest.mark.parametrize("width", [2**10, ranking.MAX_WIDTH])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_in_sequence_reaches_the_bound_on_products(width, dtype):
    exact = rounding_up(width, dtype)
    rounded = exact.astype(dtype)[None]
    error = Fraction(float(in_sequence(rounded, rounded)[0, 0])) - exact_dot(exact, exact)
    assert 0.5 < error / bounds.of_floats(width, dtype, 1.0) <= 1


@pytest.mark.parametrize("width", [2**10, 2**16])
@pytest.mark.parametrize("kind", [Float32Screen, Float64Screen])
def test_the_devices_bounds_are_the_cpus(gpu, kind, width):
    rows = both_signs(1e3 * rounding_up(width, kind.dtype))
    with dispatch.start("", None, backend=gpu.backend) as (backend, run):
        scores = backend.prepare(ranking.embeddings(backend, run, gpu.put(rows), gpu.put(rows), ("q", "g"), "dot"), run)
        bound = cuda_screens.FloatScreen(backend.device, scores, kind.dtype, Room(0)).bound(scores)
    np.testing.assert_allclose(bound, 1e6 * kind.terms(prepared(rows, rows)).bound, rtol=1e-6)


@pytest.mark.parametrize("width", [1, 64, ranking.MAX_WIDTH])
def test_the_noise_covers_three_sums_and_the_single_steps(width):
    """No input reaches this one, since each of our sums has many partial ones. So it is held to its proof."""
    roundoff = Fraction(1, 2**53)
    needed = (3 * width + 30) * roundoff / (1 - width * roundoff)
    assert needed <= bounds.float64_noise(width) < 2.1 * needed


def test_a_screens_bound_has_the_noise():
    scores = prepared(*[both_signs(np.ones(64))] * 2)
    wanted = bounds.of_floats(64, np.float64, 1.0) + bounds.float64_noise(64)
    assert Float64Screen.terms(scores).bound == pytest.approx([wanted] * 2, rel=1e-6, abs=0)


@pytest.mark.parametrize("width", [64, ranking.MAX_WIDTH])
def test_the_noise_holds_where_float64_loses_most_of_a_score(rng, width):
    queries, items = (1e12 + rng.integers(-9, 9, (rows, width)) / 7 for rows in (2, 3))
    scores = prepared(queries, items)
    noise = Centred.of(scores).queries.noise[:, None]
    screened, bound = by_floats(Float64Screen, scores)
    assert (noise > bound / 2).all()
    assert (np.abs(screened - exact_y(scores)) + np.abs(true_y(scores) - exact_y(scores)) <= bound).all()


def off_by_half(width, peak):
    """Rows whose codes all round down by nearly half a step, or all up. The first entry sets the step."""
    rows = np.full((2, width), peak - 1.5) + np.array([[-0.001], [0.001]])
    rows[:, 0] = peak
    return rows


@pytest.mark.parametrize("width", [64, int16.MAX_WIDTH])
def test_the_int16_bound_is_reached(width):
    code = math.floor(bounds.INT16_PEAK / math.sqrt(width)) - 1
    longest = np.full(width, bounds.INT16_PEAK / math.sqrt(width))
    items = both_signs(longest, np.full(width, code + 0.499), np.full(width, code + 0.501))
    # A query's codes come from its length, so the number of its entries decides how they round.
    queries = both_signs(*(1.0 * (np.arange(width) < width - fewer) for fewer in range(0, width // 8, width // 64)))
    scores = prepared(queries, items)
    assert 0.6 < share_reached(*by_int16(scores), exact_y(scores)) <= 1


@pytest.mark.parametrize("width", [64, int8.MAX_WIDTH])
@pytest.mark.parametrize("rounded", ["queries", "items", "both"])
def test_the_int8_bound_is_reached(width, rounded):
    queries = np.ones((1, width)) if rounded == "items" else off_by_half(width, INSTRUCTIONS.query_int8_peak)
    items = np.ones((1, width)) if rounded == "queries" else off_by_half(width, int8.ITEM_PEAK)
    scores = prepared(both_signs(*queries), both_signs(*items))
    screened, bound, ceiling = by_int8(scores)
    assert 0.9 < share_reached(screened, bound, exact_y(scores)) <= 1
    assert 0.9 < (exact_y(scores) / ceiling).max() <= 1


@pytest.mark.parametrize("width", [64, ranking.MAX_WIDTH])
def test_the_bound_on_listed_items_is_reached(width):
    query, item = np.ones((1, width)), np.full((1, width), 0.499)
    item[0, 0] = 127
    scores = ranking.embeddings(cpu, Run(), query, item, ("q", "g"), "cosine")
    screen = listed.ListedScreen(scores, Run())
    step, bound = screen.terms[0]
    screened = in_sequence(listed.unit_rows(query, scores.query_norms), screen.codes.astype(np.float32)) * step
    cosine = float(exact_dot(query[0], item[0])) / (scores.query_norms * scores.item_norms)
    assert 0.5 < share_reached(screened, bound, cosine) <= 1
