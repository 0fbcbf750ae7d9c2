"""The screens' error bounds, against exact arithmetic.

Each bound must hold on awkward input of any kind, and be reached to more than half on input that is built for it. So
halving a bound fails here, and so does one that has become needlessly wide.
"""

import math
from dataclasses import replace
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmetrics.backends import cpu
from fastmetrics.backends.cpu import costs
from fastmetrics.backends.cpu.runtime.instruction_sets import LANES
from fastmetrics.backends.cpu.screens import by_length, int16, listed, raw_products, row_products
from fastmetrics.backends.cpu.screens.centring import Items, padded_width, unit_rows, write_queries
from fastmetrics.backends.cpu.screens.floats import FineFloat32Screen, Float32Screen, Float64Screen
from fastmetrics.backends.cpu.screens.integer_products import HAS_DOT_PRODUCTS, PANEL
from fastmetrics.backends.screening import bounds, centring
from fastmetrics.backends.screening.centring import Centred
from fastmetrics.backends.screening.policy import Room
from fastmetrics.dispatch import ranking
from fastmetrics.primitives.run import Run
from tests import generators as gen
from tests.backends.test_instruction_sets import multiply
from tests.backends.test_ranking import all_true_scores, draw_bias

pytestmark = pytest.mark.kernels
BY_LENGTH = (by_length.Int8ByLength, by_length.Int16ByLength)


def prepared(queries, items, metric="dot", bias=None):
    scores = ranking.embeddings(cpu, Run(), queries, items, ("q", "g"), metric, bias)
    return cpu.prepare(replace(scores, products=None), Run())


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


def scaled(scaling, products, scores):
    addends = Centred.of(scores).items.addends.astype(scaling.gain.dtype)
    screened = products.astype(scaling.gain.dtype) * scaling.gain[:, None] + scaling.mix[:, None] * addends
    return screened, scaling.bound[:, None]


def by_floats(kind, scores, multiply=lambda queries, items: queries @ items.T):
    """Each of these gives a screen's y for every pair, and its bound."""
    rows, count = scores.shape
    queries = write_queries(scores, np.zeros((rows, padded_width(scores.width)), kind.dtype))
    items = Items.of(scores).write(slice(0, count), np.zeros((count, queries.shape[1]), kind.dtype))
    return scaled(kind.scaling(scores), multiply(queries, items), scores)


def by_int16(scores):
    rows, count = scores.shape
    queries, scaling = int16.encode_queries(scores)
    panels = np.zeros((-(-count // PANEL), -(-scores.width // 2), PANEL), np.int32)
    int16.write_panels(Items.of(scores), slice(0, count), panels)
    items = unpacked(panels, np.int16, count)
    products = queries.view(np.int16)[:rows, : items.shape[1]].astype(np.int64) @ items.T
    assert np.abs(products).max() < 2**31
    return scaled(scaling, products, scores)


def by_codes(kind, scores):
    """Also gives the most that a row expects of each item, and of all that follow it."""
    screen = kind(Items.of(scores), Room(2**30), Run())
    (slab,) = screen.slabs()
    queries = screen.encode_queries(scores)
    items = (
        unpacked(screen.panels, np.uint8 if kind.kind.ITEM_ZERO else kind.kind.DTYPE, slab.stop) - kind.kind.ITEM_ZERO
    )
    codes = queries.words.view(kind.kind.DTYPE)[:, : items.shape[1]].astype(np.int64)
    products = codes @ items.T
    assert np.abs(products).max() < by_length.NEVER
    if HAS_DOT_PRODUCTS:  # short sums would show here if they overflowed
        np.testing.assert_array_equal(
            strips(kind, queries.words, screen.panels)[:, : len(items)] - queries.zero[:, None], products
        )
    step, length, miss = (np.repeat(term, by_length.GROUP)[: len(items)] for term in screen.groups)
    own = by_length.Quantisation(*(term[:, None] for term in queries.codes))
    slack = bounds.of_codes(own.length, own.miss, length, miss) + queries.noise[:, None]
    ceiling = own.length * length + queries.noise[:, None]
    assert (np.diff(length) <= 0).all()
    return tuple(each[:, np.argsort(screen.order)] for each in (products * own.step * step, slack, ceiling))


def strips(kind, words, panels):
    products = np.empty((len(words), len(panels) * PANEL), np.int32)
    multiply(kind is by_length.Int8ByLength, words, panels, products)
    return products


def by_raw_products(queries, items, metric="dot", bias=None):
    with mock.patch.object(costs, "raw_products_pay", lambda *_: True):
        scores = cpu.prepare(ranking.embeddings(cpu, Run(), queries, items, ("q", "g"), metric, bias), Run())
    if scores.products is None:
        return None
    scaling = raw_products.RawProductScreen.scaling(scores, scores.products.depth)
    return *scaled(scaling, scores.products.values, scores), true_y(scores)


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
    for screened, bound in (by_floats(Float32Screen, scores), by_floats(Float64Screen, scores), by_int16(scores)):
        assert (np.abs(screened - truth) <= bound).all()
    for kind in BY_LENGTH:
        screened, bound, ceiling = by_codes(kind, scores)
        assert (np.abs(screened - truth) <= bound).all()
        assert (truth <= ceiling).all()
    if found := by_raw_products(*problem):
        screened, bound, truth = found
        assert (np.abs(screened - truth) <= bound).all()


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


@pytest.mark.parametrize(
    ("kind", "width"), [(Float32Screen, 512), (Float32Screen, ranking.MAX_WIDTH), (FineFloat32Screen, 2**14)]
)
def test_the_float32_bound_is_reached(kind, width):
    """The longest chain of sums runs through the first part, and then through one term of each other part."""
    row = np.zeros(width)
    chain = np.union1d(np.arange(kind.part_columns), np.arange(0, width, kind.part_columns))
    row[chain] = rounding_up(len(chain), np.float32)

    def in_parts(queries, items):
        parts = zip(*(np.hsplit(side, width // kind.part_columns) for side in (queries, items)), strict=True)
        return np.cumsum([in_sequence(*part) for part in parts], axis=0, dtype=np.float32)[-1]

    with mock.patch.object(centring, "_common_part", lambda sample: 0 * sample[0]):  # the widest has a sample of one
        scores = prepared(row[None], both_signs(row))
    assert 0.5 < share_reached(*by_floats(kind, scores, in_parts), exact_y(scores)) <= 1


def test_the_fused_kernel_reaches_its_bound():
    row = np.zeros(2**14)
    part = row_products.PART_COLUMNS
    chain = np.union1d(np.arange(0, part, LANES), np.arange(0, len(row), part))  # one lane, then one term of each part
    row[chain] = rounding_up(len(chain), np.float32)
    assert 0.3 < share_reached(*by_raw_products(row[None], row[None].copy())) <= 1


@pytest.mark.parametrize("width", [2, 64, 257, 2**14])
@pytest.mark.parametrize("rows", [1, 4])
def test_the_raw_products_hold_their_bound_where_all_roundings_point_up(width, rows):
    row = rounding_up(width, np.float32)
    screened, bound, truth = by_raw_products(both_signs(*[row] * rows), both_signs(row))
    assert share_reached(screened, bound, truth) <= 1


@pytest.mark.parametrize("width", [2**10, ranking.MAX_WIDTH])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_in_sequence_reaches_the_bound_on_products(width, dtype):
    exact = rounding_up(width, dtype)
    rounded = exact.astype(dtype)[None]
    error = Fraction(float(in_sequence(rounded, rounded)[0, 0])) - exact_dot(exact, exact)
    assert 0.5 < error / bounds.of_floats(width, dtype, 1.0) <= 1


@pytest.mark.parametrize("width", [1, 64, ranking.MAX_WIDTH])
def test_the_noise_covers_three_sums_and_the_single_steps(width):
    """No input reaches this one, since each of our sums has many partial ones. So it is held to its proof."""
    roundoff = Fraction(1, 2**53)
    needed = (3 * width + 30) * roundoff / (1 - width * roundoff)
    assert needed <= bounds.float64_noise(width) < 2.1 * needed


def test_a_screens_bound_has_the_noise():
    scores = prepared(*[both_signs(np.ones(64))] * 2)
    wanted = bounds.of_floats(64, np.float64, 1.0) + bounds.float64_noise(64)
    assert Float64Screen.scaling(scores).bound == pytest.approx([wanted] * 2, rel=1e-6, abs=0)


@pytest.mark.parametrize("width", [64, ranking.MAX_WIDTH])
def test_the_noise_holds_where_float64_loses_most_of_a_score(rng, width):
    queries, items = (1e12 + rng.integers(-9, 9, (rows, width)) / 7 for rows in (2, 3))
    scores = prepared(queries, items)
    noise = Centred.of(scores).queries.noise[:, None]
    screened, bound = by_floats(Float64Screen, scores)
    assert (noise > bound / 2).all()
    assert (np.abs(screened - exact_y(scores)) + np.abs(true_y(scores) - exact_y(scores)) <= bound).all()


@pytest.mark.parametrize("width", [64, int16.MAX_WIDTH])
def test_the_int16_bound_is_reached(width):
    code = math.floor(bounds.INT16_PEAK / math.sqrt(width)) - 1
    longest = np.full(width, bounds.INT16_PEAK / math.sqrt(width))
    items = both_signs(longest, np.full(width, code + 0.499), np.full(width, code + 0.501))
    # A query's codes come from its length, so the number of its entries decides how they round.
    queries = both_signs(*(1.0 * (np.arange(width) < width - fewer) for fewer in range(0, width // 8, width // 64)))
    scores = prepared(queries, items)
    assert 0.6 < share_reached(*by_int16(scores), exact_y(scores)) <= 1


@pytest.mark.parametrize("width", [64, by_length.MAX_WIDTH])
@pytest.mark.parametrize("kind", BY_LENGTH)
def test_both_terms_of_the_bound_on_codes_are_reached(width, kind):
    """Equal entries all round alike, so what is lost points along the other side. One of the signs makes both add."""
    shares, ceilings = [], []
    for fewer in range(4):
        row = 1.0 * (np.arange(width) >= fewer * width // 64)
        for length in (0.9, 0.93, 0.96, 0.99):
            scores = prepared(both_signs(row, row), both_signs(row, length * row))
            screened, bound, ceiling = by_codes(kind, scores)
            shares.append(share_reached(screened, bound, truth := exact_y(scores)))
            ceilings.append((truth / ceiling).max())
    assert 0.8 < max(shares) <= 1
    assert 0.9 < max(ceilings) <= 1


@pytest.mark.parametrize("width", [64, ranking.MAX_WIDTH])
def test_the_bound_on_listed_items_is_reached(width):
    query, item = np.ones((1, width)), np.full((1, width), 0.499)
    item[0, 0] = 127
    scores = ranking.embeddings(cpu, Run(), query, item, ("q", "g"), "cosine")
    screen = listed.ListedScreen(scores, Run())
    step, bound, _ = screen.terms[0]
    screened = in_sequence(unit_rows(query, scores.query_norms, listed.STEP), screen.codes.astype(np.float32)) * step
    cosine = float(exact_dot(query[0], item[0])) / (scores.query_norms * scores.item_norms)
    assert 0.5 < share_reached(screened, bound, cosine) <= 1
